"""The `--out` folder: `comment.md`, `result.json` and a transcript of every attempt."""

import contextlib
import dataclasses
import hashlib
import json
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Attempt, Suite, Task, Transcript
from caliper_ci.results.result import FORMAT
from caliper_ci.store.earlier_output import MANIFEST_FILE, TRANSCRIPTS, find_reports, find_transcripts
from caliper_ci.store.safe_writes import make_ignored_folder, write_atomically, write_ignored
from caliper_ci.text.shorten import listed

SUITE_NAME_BYTES = 200
TASK_NAME_BYTES = 60
PLAIN_TITLE = re.compile(r"[A-Za-z0-9._/:@ -]+")


class SavedAttempt(NamedTuple):
    path: str
    title: str
    spec: str
    task: str
    pair: int
    arm: str


class OutFolder:
    """An output folder. It lists what it wrote, so that older files are never taken for evidence."""

    def __init__(self, path: Path) -> None:
        """Remove an earlier run's reports at once, so that a run that is killed leaves no stale verdict.

        Raises BadInput if any other file has a name that we write.
        """
        self.path = path
        self.attempts: list[SavedAttempt] = []
        self.hashes: dict[str, str] = {}
        self._title_by_folder: dict[str, str] = {}
        try:
            make_ignored_folder(path)
            reports, other_reports = find_reports(path)
            for report in reports:
                report.unlink()
            self._earlier_transcripts, other_transcripts = find_transcripts(path)
        except OSError as error:
            cause = f"The output folder {path} cannot be used: {error.strerror}."
            raise BadInput(Problem(cause, "Name another with --out.")) from None
        others = [file.relative_to(path).as_posix() for file in other_reports + other_transcripts]
        if others:
            cause = f"The output folder {path} has files that a run would replace, and no run wrote"
            fix = "Name another folder with --out or the input `out`, or move them away."
            raise BadInput(Problem(f"{cause}: {listed(others)}.", fix))

    def forget_earlier_transcripts(self) -> None:
        """Delete an earlier run's transcripts, so that they are not taken for this run's."""
        for file in self._earlier_transcripts:
            file.unlink(missing_ok=True)
            with contextlib.suppress(OSError):  # it is not empty yet
                file.parent.rmdir()
        self._earlier_transcripts = []

    def suite_folder(self, title: str) -> str:
        """The folder for a suite's transcripts. No two titles share one, even on a disk that ignores case.

        A short, plain title is used as it reads, unless another title has claimed that name. Any other gets
        its hash added, after a double hyphen, which no slug has.
        """
        name = _slug(title, SUITE_NAME_BYTES)
        is_plain = len(title) <= SUITE_NAME_BYTES and PLAIN_TITLE.fullmatch(title)
        # Workers call this at the same time, and `setdefault` is atomic.
        if is_plain and self._title_by_folder.setdefault(name.lower(), title) == title:
            return name
        digest = hashlib.sha256(title.encode(errors="surrogatepass")).hexdigest()
        return f"{name}--{digest[:12]}"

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
        """Write one attempt's transcript. `title` tells this run of the suite from all others in the job."""
        task_folder = f"{suite.tasks.index(task) + 1:03}-{_slug(task.name, TASK_NAME_BYTES)}"
        name = f"{TRANSCRIPTS}/{self.suite_folder(title)}/{task_folder}/{pair:03}-{arm}.json"
        turns = [{key: value for key, value in vars(turn).items() if value} for turn in transcript.turns]
        record = {
            "format": FORMAT,
            "spec": suite.path,
            "task": task.name,
            "arm": arm,
            "prompt": task.prompt,
            **dataclasses.asdict(attempt),
            "answer": transcript.answer,
            "turns": turns,
        }
        self._write_record(name, record)
        self.attempts.append(SavedAttempt(name, title, suite.path, task.name, pair, arm))

    def revise_attempt(self, title: str, task: Task, pair: int, arm: str, attempt: Attempt) -> None:
        """Update a saved attempt whose outcome was settled only by the other arm of its pair."""
        for saved in self.attempts:
            if (saved.title, saved.task, saved.pair, saved.arm) == (title, task.name, pair, arm):
                self._write_record(saved.path, self.read_attempt(saved) | dataclasses.asdict(attempt))

    def _write_record(self, name: str, record: Mapping[str, Any]) -> None:
        self.write_transcript(name, json.dumps(record, indent=1, ensure_ascii=False) + "\n")

    def read_attempt(self, saved: SavedAttempt) -> dict[str, Any]:
        return dict(json.loads((self.path / saved.path).read_bytes()))

    def save_reports(self, reports: Mapping[str, str], manifest: Callable[[Mapping[str, str]], str]) -> None:
        """Write the reports after their manifest, which `manifest` renders from our files' hashes."""
        self.hashes |= {name: _hash(text) for name, text in reports.items()}
        for name, text in {MANIFEST_FILE: manifest(self.hashes), **reports}.items():
            write_atomically(self.path, name, text)

    def write_transcript(self, name: str, text: str) -> None:
        top, suite, rest = name.split("/", 2)
        write_ignored(self.path, f"{top}/{suite}", rest, text)
        self.hashes[name] = _hash(text)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _slug(text: str, max_bytes: int) -> str:
    """The end of `text` as a file name. Characters of any script stay, and ASCII symbols become hyphens."""
    encoding = sys.getfilesystemencoding()
    visible = "".join(filter(str.isprintable, " ".join(text.split())))
    storable = visible.encode(encoding, "replace").decode(encoding)
    name = re.sub(r"[^A-Za-z0-9._\x80-\U0010ffff]+", "-", storable).strip("-.")
    # upload-artifact leaves out a name that starts with a dot.
    return name.encode()[-max_bytes:].decode(errors="ignore").lstrip("-.") or "unnamed"
