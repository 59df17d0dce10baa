"""The attempts of each task's last run, in `.caliper/attempts/FILE/TASK/`, from which a regrade works.

A task's `index.json` names its other files. Later releases read them, so a new field needs a default.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from caliper_ci.caliper_runs.conditions import Conditions
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Attempt, CheckResult
from caliper_ci.results.json_form import to_json_data
from caliper_ci.runner.keeping import Gaps, Kept
from caliper_ci.runner.work import Work
from caliper_ci.store.safe_writes import make_own_folder, write_atomically
from caliper_ci.system.ownership import create_file
from caliper_ci.text.decoding import to_text

FORMAT = 1
FOLDER = "attempts"
INDEX = "index.json"
OUR_NAME = re.compile(r"[0-9a-f]{16}(-[0-9a-f]{8}\.(json|tar))?")
Stored = TypeVar("Stored")
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)  # they are slow to build


@dataclass(frozen=True)
class KeptFiles:
    work: str
    snapshot: str | None = None
    gaps: Gaps = field(default_factory=Gaps)


@dataclass(frozen=True)
class KeptAttempt:
    number: int
    attempt: Attempt
    """As its run graded it."""
    files: KeptFiles
    can_be_graded: bool
    """False if it ended before its checks, as by a timeout or a cheat."""
    retries: int = 0
    verdicts: Mapping[str, CheckResult] = field(default_factory=dict)
    """Of every check that has graded it, by that check's key."""


@dataclass(frozen=True)
class KeptTask:
    started: datetime
    k: int
    isolation: str
    conditions: Conditions
    checks_key: str
    """Of the checks that last graded it."""
    attempts: tuple[KeptAttempt, ...]
    format: int = FORMAT


class KeptAttempts:
    """Those of one eval file. Its methods raise OSError if they cannot write."""

    def __init__(self, results_folder: Path, eval_file: Path) -> None:
        self._top = results_folder.parent
        self.folder = self._top / FOLDER
        self._relative = f"{FOLDER}/{_short_hash(os.path.relpath(eval_file, self._top))}"

    def add(self, task_name: str, kept: Kept) -> KeptFiles:
        """Stores an attempt's large parts. They count once `save` has an index that names them."""
        work = self._write(task_name, ".json", _as_json(kept.work).encode())
        snapshot = None if kept.snapshot is None else self._write(task_name, ".tar", kept.snapshot)
        return KeptFiles(work, snapshot, kept.gaps)

    def load(self, task_name: str, files: KeptFiles) -> Kept:
        try:
            work = _from_json(Work, self._read(task_name, files.work))
            snapshot = None if files.snapshot is None else self._read(task_name, files.snapshot)
        except (OSError, ValueError):
            cause = f"A kept attempt of '{task_name}' is missing or damaged."
            fix = "Run the task again, without --regrade."
            raise BadInput(Problem(cause, fix, str(self._folder(task_name)))) from None
        return Kept(work, snapshot, files.gaps)

    def save(self, task_name: str, task: KeptTask) -> None:
        self._open_folder(task_name)
        text = _as_json(task, with_defaults=True)
        write_atomically(self._top, f"{self._relative}/{_short_hash(task_name)}/{INDEX}", text)

    def find(self, task_name: str) -> KeptTask | None:
        """None if the task has none that this release can read."""
        with contextlib.suppress(OSError, ValueError):
            task = _from_json(KeptTask, (self._folder(task_name) / INDEX).read_bytes())
            if task.format == FORMAT:
                return task
        return None

    def tidy(self, ran: Collection[str], existing: Collection[str]) -> None:
        """Deletes what the tasks that `ran` no longer use, and all of each task that no longer exists."""
        with_a_folder = [name for name in ran if self._folder(name).exists()]
        for name in with_a_folder:
            folder, task = self._open_folder(name), self.find(name)
            used = [attempt.files for attempt in task.attempts] if task else []
            for path in _ours_in(folder, but=[file for each in used for file in (each.work, each.snapshot)]):
                path.unlink()
        if with_a_folder:  # opening one has made sure that no link leads here
            for path in _ours_in(self._top / self._relative, but=set(map(_short_hash, existing))):
                shutil.rmtree(path)

    def _folder(self, task_name: str) -> Path:
        return self._top / self._relative / _short_hash(task_name)

    def _open_folder(self, task_name: str) -> Path:
        """Makes the task's folder, with no link on the way to it, out of git's and other users' sight."""
        make_own_folder(self._top)
        write_atomically(self._top, f"{self._relative}/{_short_hash(task_name)}/.gitignore", "*\n")
        self.folder.chmod(0o700)
        return self._folder(task_name)

    def _write(self, task_name: str, suffix: str, content: bytes) -> str:
        """The name is a checksum. The random part keeps apart the files of attempts that are alike."""
        name = f"{_checksum(content)}-{os.urandom(4).hex()}{suffix}"
        with create_file(self._open_folder(task_name) / name) as file:
            file.write(content)
        return name

    def _read(self, task_name: str, name: str) -> bytes:
        if OUR_NAME.fullmatch(name):
            content = (self._folder(task_name) / name).read_bytes()
            if name.startswith(_checksum(content)):
                return content
        raise ValueError(name)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _short_hash(text: str) -> str:
    return _checksum(text.encode(errors="replace"))


def _ours_in(folder: Path, *, but: Collection[str | None]) -> Iterator[Path]:
    return (path for path in list(folder.iterdir()) if OUR_NAME.fullmatch(path.name) and path.name not in but)


def _as_json(value: object, *, with_defaults: bool = False) -> str:
    """Pydantic's own writer would refuse the half characters that a transcript or a path can hold.

    The only bytes are those of the files that a judge is shown, which it gets as text in any case.
    """

    def plain(inner: datetime | bytes | frozenset[str]) -> object:
        if isinstance(inner, datetime):
            return inner.isoformat()
        return to_text(inner) if isinstance(inner, bytes) else sorted(inner)

    return json.dumps(to_json_data(value, with_defaults=with_defaults), default=plain)


def _from_json(kind: type[Stored], content: bytes) -> Stored:
    value: Stored = _adapter(kind).validate_python(json.loads(content))
    return value
