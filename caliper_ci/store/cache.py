"""The `--cache` folder: JSON entries by content key. A corrupt entry is a miss, and a failed write a note."""

import hashlib
import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from caliper_ci.store.entries import Baseline, Journal, JudgeTrial, Prices
from caliper_ci.store.files import make_ignored_folder, write_ignored

FORMAT = 1

Entry = TypeVar("Entry", Journal, Baseline, Prices, JudgeTrial)
_ADAPTERS: dict[type, TypeAdapter[Any]] = {
    kind: TypeAdapter(kind) for kind in (Journal, Baseline, Prices, JudgeTrial)
}


class Cache:
    def __init__(self, path: Path, *, writable: bool = True) -> None:
        self.path, self._writable = path, writable
        self.write_error: OSError | None = None

    def read(self, store: str, key: str, kind: type[Entry]) -> Entry | None:
        try:
            stored = json.loads((self.path / store / f"{key}.json").read_bytes())
            if stored["format"] != FORMAT or stored["checksum"] != _checksum(key, stored["entry"]):
                return None
            entry: Entry = _ADAPTERS[kind].validate_python(stored["entry"])
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None
        return entry

    def write(self, store: str, key: str, entry: Journal | Baseline | Prices | JudgeTrial) -> None:
        if not self._writable or self.write_error:
            return
        data = _ADAPTERS[type(entry)].dump_python(entry, mode="json", exclude_defaults=True)
        text = json.dumps({"format": FORMAT, "checksum": _checksum(key, data), "entry": data})
        try:
            make_ignored_folder(self.path)
            write_ignored(self.path, store, f"{key}.json", text + "\n")
        except OSError as error:
            self.write_error = error


def _checksum(key: str, data: object) -> str:
    return hashlib.sha256(json.dumps([key, data], sort_keys=True).encode()).hexdigest()
