"""The `--cache` folder: JSON entries by content key. A corrupt entry is a miss, and a failed write a note."""

import functools
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from caliper_ci.store.entries import Baseline, Journal, JudgeTrial, Prices
from caliper_ci.store.safe_writes import make_ignored_folder, write_ignored

FORMAT = 1

Entry = TypeVar("Entry", Journal, Baseline, Prices, JudgeTrial)

# Adapters are slow to build, so none is built until an entry of its kind is used.
_adapter: Callable[[type], TypeAdapter[Any]] = functools.cache(TypeAdapter)


class Cache:
    def __init__(self, path: Path, *, writable: bool = True) -> None:
        self.path = path
        self._writable = writable
        self.write_error: OSError | None = None

    def read(self, store: str, key: str, kind: type[Entry]) -> Entry | None:
        try:
            stored = json.loads((self.path / store / f"{key}.json").read_bytes())
            if stored["format"] != FORMAT or stored["checksum"] != _checksum(key, stored["entry"]):
                return None
            entry: Entry = _adapter(kind).validate_python(stored["entry"])
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None
        return entry

    def write(self, store: str, key: str, entry: Entry) -> None:
        if not self._writable or self.write_error:
            return
        data = _adapter(type(entry)).dump_python(entry, mode="json", exclude_defaults=True)
        text = json.dumps({"format": FORMAT, "checksum": _checksum(key, data), "entry": data})
        try:
            make_ignored_folder(self.path)
            write_ignored(self.path, store, f"{key}.json", text + "\n")
        except OSError as error:
            self.write_error = error


def _checksum(key: str, data: object) -> str:
    return hashlib.sha256(json.dumps([key, data], sort_keys=True).encode()).hexdigest()
