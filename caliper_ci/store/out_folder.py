"""The `--out` folder: `comment.md`, `result.json` and a transcript of every attempt."""

import contextlib
import dataclasses
import errno
import hashlib
import json
import os
import posixpath
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from caliper_ci.documents.loose_json import json_object, mapping
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Attempt, Suite, Task, Transcript
from caliper_ci.results.report_names import MANIFEST_FILE, MANIFEST_KEYS, REPORTS
from caliper_ci.results.result import FORMAT
from caliper_ci.store.safe_writes import make_ignored_folder, write_atomically, write_ignored
from caliper_ci.text.shorten import listed

TRANSCRIPTS = "transcripts"
DRAFTS = "drafts"

TRANSCRIPT_NAME = re.compile(r"\d{3,}-([A-Za-z0-9._-]|[^\x00-\x7f])+/\d{3,}-[a-z]+\.(json|txt)")
TRANSCRIPT_KEYS = {"format", "spec", "task", "arm", "outcome", "turns"}
SUITE_NAME_BYTES = 200
TASK_NAME_BYTES = 60
PLAIN_TITLE = re.compile(r"[A-Za-z0-9._/:@ -]+")


class SuiteRun(NamedTuple):
    """One suite on one model. A spec can run on several, and also as the base has it."""

    title: str
    """Tells it from all others in the job, and names its folder."""
    key: str
    """With `model`, this matches exactly one `SuiteResult`."""
    model: str


class SavedAttempt(NamedTuple):
    path: str
    run: SuiteRun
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
            reports, other_reports = _earlier_reports(path)
            _remove_with_empty_folders(_earlier_drafts(path), levels=2)
            for report in reports:
                report.unlink()
            self._to_forget, other_transcripts = _earlier_transcripts(path)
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
        _remove_with_empty_folders(self._to_forget, levels=1)
        self._to_forget = []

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
        run: SuiteRun,
        suite: Suite,
        task: Task,
        pair: int,
        arm: str,
        attempt: Attempt,
        transcript: Transcript,
    ) -> None:
        """Write one attempt's transcript."""
        task_folder = f"{suite.tasks.index(task) + 1:03}-{_slug(task.name, TASK_NAME_BYTES)}"
        name = f"{TRANSCRIPTS}/{self.suite_folder(run.title)}/{task_folder}/{pair:03}-{arm}.json"
        turns = [{key: value for key, value in vars(turn).items() if value} for turn in transcript.turns]
        record = {
            "format": FORMAT,
            "spec": suite.path,
            "task": task.name,
            "arm": arm,
            "prompt": task.prompt,
            "lost_checks": task.lost_checks,
            **dataclasses.asdict(attempt),
            "answer": transcript.answer,
            "turns": turns,
        }
        self._write_record(name, record)
        self.attempts.append(SavedAttempt(name, run, task.name, pair, arm))

    def revise_attempt(self, title: str, task: Task, pair: int, arm: str, attempt: Attempt) -> None:
        """Update a saved attempt whose outcome was settled only by the other arm of its pair."""
        for saved in self.attempts:
            if (saved.run.title, saved.task, saved.pair, saved.arm) == (title, task.name, pair, arm):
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

    def save_draft(self, title: str, files: Mapping[str, str]) -> str:
        """Write a skill's drafted evals, and return their folder. Raises FileExistsError, naming the file."""
        folder = self.suite_folder(title)
        by_name = {f"{DRAFTS}/{folder}/{path}": text for path, text in files.items()}
        for name, text in by_name.items():
            if os.path.lexists(self.path / name) and not _has_hash(self.path / name, _hash(text)):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), name)
        for name, text in by_name.items():
            write_ignored(self.path, DRAFTS, name.removeprefix(f"{DRAFTS}/"), text)
            self.hashes[name] = _hash(text)
        return posixpath.commonpath([posixpath.dirname(name) for name in by_name])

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


def _earlier_reports(folder: Path) -> tuple[list[Path], list[Path]]:
    """The reports that the folder's manifest vouches for, and the other files that have a report's name."""
    manifest = _json_object(folder / MANIFEST_FILE)
    vouched_for = set()
    if manifest.keys() >= MANIFEST_KEYS and isinstance(hashes := manifest["artifacts"], dict):
        vouched_for = {name for name in REPORTS if _has_hash(folder / name, hashes.get(name))}
        vouched_for.add(MANIFEST_FILE)
    present = [folder / name for name in REPORTS if os.path.lexists(folder / name)]
    ours = [path for path in present if path.name in vouched_for]
    return ours, [path for path in present if path not in ours]


def _earlier_drafts(folder: Path) -> list[Path]:
    """Those that the manifest vouches for. One that the user has edited since stays."""
    hashes = mapping(_json_object(folder / MANIFEST_FILE).get("artifacts"))
    paths = (path for path in folder.glob(f"{DRAFTS}/*/*/*") if all(map(_is_real_folder, path.parents[:3])))
    return [path for path in paths if _has_hash(path, hashes.get(path.relative_to(folder).as_posix()))]


def _remove_with_empty_folders(files: Iterable[Path], levels: int) -> None:
    for file in files:
        file.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # it is not empty yet
            for folder in file.parents[:levels]:
                folder.rmdir()


def _earlier_transcripts(folder: Path) -> tuple[list[Path], list[Path]]:
    """An earlier run's transcripts, and the other files that are in the way of new ones.

    A killed run leaves no manifest, so a transcript is known by its content.
    """
    top = folder / TRANSCRIPTS
    if os.path.lexists(top) and not _is_real_folder(top):
        return [], [top]
    paths = (path for path in sorted(top.glob("*/*/*")) if all(map(_is_real_folder, path.parents[:2])))
    named = [path for path in paths if TRANSCRIPT_NAME.fullmatch(f"{path.parent.name}/{path.name}")]
    json_files = [path for path in named if path.suffix == ".json"]
    records = {path for path in json_files if _json_object(path).keys() >= TRANSCRIPT_KEYS}
    ours = [path for path in named if path.with_suffix(".json") in records]
    others = [path for path in named if path.with_suffix(".json") not in records]
    # A readable copy is known by its JSON, so it has to be removed first.
    return sorted(ours, key=lambda path: path.suffix != ".txt"), others


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _is_real_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _has_hash(path: Path, expected: object) -> bool:
    if not _is_real_file(path):
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == expected


def _json_object(path: Path) -> dict[str, Any]:
    """The JSON object in a file, or an empty one if the file holds anything else."""
    return json_object(path.read_bytes()) if _is_real_file(path) else {}
