"""The `--out` folder: `comment.md`, `result.json` and a transcript of every attempt."""

import contextlib
import dataclasses
import hashlib
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Attempt, Suite, Task, Transcript
from caliper_ci.results.result import FORMAT
from caliper_ci.store.earlier_output import MANIFEST_FILE, TRANSCRIPTS, find_reports, find_transcripts
from caliper_ci.store.files import make_ignored_folder, write_atomically, write_ignored
from caliper_ci.text.redact import listed


class SavedAttempt(NamedTuple):
    path: str
    title: str
    spec: str
    task: str
    pair: int
    arm: str


class OutFolder:
    """Remembers what it wrote, so that a file which was already there is never taken for evidence."""

    def __init__(self, path: Path) -> None:
        """Removes an earlier run's reports at once, so that a run that is killed leaves no stale verdict.

        Raises BadInput if any other file has a name that we write.
        """
        self.path = path
        self.attempts: list[SavedAttempt] = []
        self.hashes: dict[str, str] = {}
        try:
            make_ignored_folder(path)
            reports, other_reports = find_reports(path)
            for report in reports:
                report.unlink()
            self._earlier_transcripts, other_transcripts = find_transcripts(path)
        except OSError as error:
            cause = f"The output folder {path} cannot be used: {error.strerror}."
            raise BadInput(Problem(cause, "Name another with --out.")) from None
        if others := [file.relative_to(path).as_posix() for file in (*other_reports, *other_transcripts)]:
            cause = f"The output folder {path} has files that a run would replace, and no run wrote"
            fix = "Name another folder with --out or the input `out`, or move them away."
            raise BadInput(Problem(f"{cause}: {listed(others)}.", fix))

    def forget_earlier_transcripts(self) -> None:
        """So that they are not taken for this run's."""
        for file in self._earlier_transcripts:
            file.unlink(missing_ok=True)
            with contextlib.suppress(OSError):  # it is not empty yet
                file.parent.rmdir()
        self._earlier_transcripts = []

    def save_attempt(
        self,
        title: str,
        suite: Suite,
        task: Task,
        pair: int,
        arm: str,
        attempt: Attempt,
        transcript: Transcript,
    ) -> None:
        number = suite.tasks.index(task) + 1
        name = f"{TRANSCRIPTS}/{_slug(title, 200)}/{number:03}-{_slug(task.name, 60)}/{pair:03}-{arm}.json"
        record = {
            "format": FORMAT,
            "spec": suite.path,
            "task": task.name,
            "arm": arm,
            "prompt": task.prompt,
            **dataclasses.asdict(attempt),
            "answer": transcript.answer,
            "turns": [{k: v for k, v in vars(turn).items() if v} for turn in transcript.turns],
        }
        self._write_record(name, record)
        self.attempts.append(SavedAttempt(name, title, suite.path, task.name, pair, arm))

    def revise_attempt(self, title: str, task: Task, pair: int, arm: str, attempt: Attempt) -> None:
        """For one whose outcome was settled only by the other arm of its pair."""
        for saved in self.attempts:
            if (saved.title, saved.task, saved.pair, saved.arm) == (title, task.name, pair, arm):
                self._write_record(saved.path, self.read_attempt(saved) | dataclasses.asdict(attempt))

    def _write_record(self, name: str, record: Mapping[str, Any]) -> None:
        self.write_transcript(name, json.dumps(record, indent=1, ensure_ascii=False) + "\n")

    def read_attempt(self, saved: SavedAttempt) -> dict[str, Any]:
        return dict(json.loads((self.path / saved.path).read_bytes()))

    def save_reports(self, reports: Mapping[str, str], manifest: Callable[[Mapping[str, str]], str]) -> None:
        """`manifest` renders the hashes of our files. It goes first, so that no report is ever without it."""
        self.hashes |= {name: _hash(text) for name, text in reports.items()}
        for name, text in {MANIFEST_FILE: manifest(self.hashes), **reports}.items():
            write_atomically(self.path, name, text)

    def write_transcript(self, name: str, text: str) -> None:
        top, suite, rest = name.split("/", 2)
        write_ignored(self.path, f"{top}/{suite}", rest, text)
        self.hashes[name] = _hash(text)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _slug(text: str, length: int) -> str:
    return re.sub(r"[^A-Za-z0-9._]+", "-", text).strip("-.")[-length:] or "unnamed"
