"""Finds what the agent wrote: every path, and as much of the content as a judge can use."""

import json
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from wcmatch import glob

from caliper_ci.config import matches_exactly
from caliper_ci.model import CheckKind, File, Task
from caliper_ci.sandbox.archive import unpack
from caliper_ci.sandbox.base import PYTHON, TRANSFER_SECONDS, Box, BoxBroken, Command
from caliper_ci.text.decoding import to_text, well_formed
from caliper_ci.text.patterns import search
from caliper_ci.vally_types import CallGrader

SURVEYOR = Path(__file__).with_name("survey_box.py")
EXTRACTOR = Path(__file__).with_name("extract_text.py")
DOCUMENT_SUFFIXES = (".docx", ".xlsx", ".xlsm", ".pptx", ".pdf")
SECONDS_FOR_ONE_DOCUMENT = 30
SECONDS_FOR_ALL_DOCUMENTS = 90
MAX_EXTRACTED_BYTES = 8 * 1024 * 1024
MAX_PATHS = 300_000
MAX_FILES_READ = 200
MAX_TEXT_BYTES = 1024 * 1024
MAX_BYTES_READ = 64 * 1024 * 1024
TOO_MANY_PATHS = 3
FOLDER_IS_GONE = (126, 127)
OUTSIDE = ("~/", "$TMPDIR/")
GLOB_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.MATCHBASE | glob.FORCEUNIX
TOOLS_FOLDERS = frozenset({".git", "node_modules", ".venv", "venv", "__pycache__"})
# What CLIs and package managers keep for themselves outside the working folder.
HOUSEKEEPING = (
    *("~/.*", "~/go/pkg/*", "$TMPDIR/.*", "$TMPDIR/claude-*", "$TMPDIR/cc-*", "$TMPDIR/node-compile-cache/*"),
    *("$TMPDIR/opencode*", "$TMPDIR/hermes*", "$TMPDIR/jiti/*", "$TMPDIR/pytest-of-*", "$TMPDIR/uv-*"),
)

ReadDocuments = Callable[[Sequence[File]], Mapping[str, str]]
"""Returns the text of each document that has any, by path."""


class Entry(NamedTuple):
    """A path in a box. Writing to it changes one of the two times, so the entries differ."""

    is_folder: bool
    size: int
    changed_ns: int
    link_changed_ns: int


@dataclass(frozen=True)
class Listing:
    entries: Mapping[str, Entry]
    is_whole: bool


@dataclass(frozen=True)
class Outputs:
    paths: Sequence[str] = ()
    """Files, links and folders that the agent made or changed."""
    untouched: Sequence[str] = ()
    files: Sequence[File] = ()
    """The written files as text, for a judge."""
    unseen: Sequence[str] = ()
    """The paths whose text is missing from `files`."""
    contents: Mapping[str, str] = field(default_factory=dict)
    """The text of the files that checks are about, by `Check.file`. One that does not exist has no entry."""


def needs_files(task: Task) -> bool:
    if any(isinstance(check.grader, CallGrader) for check in task.checks):  # to tell `create` from `edit`
        return True
    return any(check.file or check.kind in (CheckKind.JUDGED, CheckKind.FILE_EXISTS) for check in task.checks)


def matching(pattern: str, paths: Iterable[str]) -> Iterator[str]:
    """A path outside the working folder, or in one such as .venv, counts only if the pattern names that."""
    pattern = unicodedata.normalize("NFC", _as_listed(pattern))
    unasked = TOOLS_FOLDERS.difference(pattern.split("/"))
    [expression], _ = glob.translate(pattern, flags=GLOB_FLAGS)
    for path in paths:
        if path.startswith(OUTSIDE) == pattern.startswith(OUTSIDE) and unasked.isdisjoint(path.split("/")):
            composed = unicodedata.normalize("NFC", path)
            if composed == pattern or search(expression, composed):
                yield path


def _as_listed(path: str) -> str:
    return re.sub(r"^/tmp/", "$TMPDIR/", re.sub(r"^\$HOME/", "~/", path.removeprefix("./")))


def list_box(box: Box) -> Listing:
    entries = {}

    def take(line: str) -> None:
        path, *facts = json.loads(line)
        entries[path] = Entry(*facts)

    argv = [*box.tool(PYTHON), "-I", "-c", SURVEYOR.read_text(), "list", str(MAX_PATHS)]
    try:
        finished = box.run(Command(argv, TRANSFER_SECONDS, on_line=take))
    except (ValueError, TypeError):  # something that a hook left running wrote in between
        raise BoxBroken("The list of the sandbox's files is garbled.") from None
    if finished.exit_code not in (0, TOO_MANY_PATHS, *FOLDER_IS_GONE):
        raise BoxBroken(f"The sandbox's files could not be listed. {finished.message}")
    return Listing(entries, is_whole=finished.exit_code != TOO_MANY_PATHS)


def find_outputs(
    box: Box,
    before: Listing,
    mentions: str,
    read_documents: ReadDocuments | None,
    checked: Iterable[str] = (),
) -> Outputs:
    """Compares the box with its listing from before the run.

    `mentions` is all that the agent said and was told, and `checked` each `Check.file`. Without
    `read_documents`, no other file is read.
    """
    after = list_box(box)
    changed = {path: entry for path, entry in after.entries.items() if entry != before.entries.get(path)}
    # A folder counts only if it is new.
    written = {path: e for path, e in changed.items() if not (e.is_folder and path in before.entries)}
    paths = [well_formed(path) for path in written]
    untouched = [well_formed(path) for path in after.entries if path not in written]
    unlisted = [] if after.is_whole else [f"paths past the first {MAX_PATHS:,}"]
    checked_texts, cut = read_checked(box, after, checked)
    unlisted += cut
    if read_documents is None:
        return Outputs(paths, untouched, unseen=unlisted, contents=checked_texts)
    sizes = {path: e.size for path, e in written.items() if not e.is_folder and _is_work(path, mentions)}
    contents = read_files(box, sizes)
    documents = read_documents([File(path, data) for path, data in contents.items() if _is_document(path)])
    files = []
    unseen = []
    for path, size in sizes.items():
        if path in documents:
            content = documents[path].encode(errors="replace")
        elif path in contents and not _is_document(path) and b"\0" not in contents[path][:8000]:
            content = contents[path]
        else:
            content = f"({size:,} bytes, not shown)".encode()
            unseen.append(well_formed(path))
        files.append(File(well_formed(path), content))
    return Outputs(paths, untouched, files, [*unseen, *unlisted], checked_texts)


def read_checked(box: Box, listing: Listing, checked: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Returns the text for each path or glob, and the files that were too large to read whole."""
    sizes = {path: entry.size for path, entry in listing.entries.items() if not entry.is_folder}
    found = {}
    for written in filter(None, checked):
        if _as_listed(written) in sizes:
            found[written] = [_as_listed(written)]
        elif "*" in written:
            found[written] = list(matching(written, sizes))
    wanted = {path: sizes[path] for paths in found.values() for path in paths}
    contents = read_files(box, wanted)
    texts = {
        written: "\n".join(to_text(contents.get(path, b"")) for path in paths)
        for written, paths in found.items()
        if paths
    }
    return texts, [well_formed(path) for path, size in wanted.items() if len(contents.get(path, b"")) < size]


def _is_work(path: str, mentions: str) -> bool:
    """Returns whether a file is the agent's work. One among the tools' own files must have been mentioned."""
    if not TOOLS_FOLDERS.isdisjoint(path.split("/")):
        return False
    if any(matches_exactly(pattern, path) for pattern in HOUSEKEEPING):
        folder_and_name = "/".join(path.split("/")[1:][-2:])
        return folder_and_name in mentions and not path.endswith(".output")
    return True


def read_files(box: Box, sizes: Mapping[str, int], most: int = MAX_FILES_READ) -> dict[str, bytes]:
    """Reads as many files as the limits allow: first the working folder's, and the smallest first."""
    wanted = []
    room = MAX_BYTES_READ
    for path in sorted(sizes, key=lambda path: (path.startswith(OUTSIDE), sizes[path]))[:most]:
        limit = sizes[path] if _is_document(path) else min(sizes[path], MAX_TEXT_BYTES)
        if limit <= room:
            wanted.append((path, limit))
            room -= limit
    if not wanted:
        return {}
    argv = [*box.tool(PYTHON), "-I", "-c", SURVEYOR.read_text(), "pack"]
    stdin = json.dumps(wanted).encode()
    finished = box.run(Command(argv, TRANSFER_SECONDS, stdin=stdin, output_limit=2 * MAX_BYTES_READ))
    packed = {file.path: file.content for file in unpack(finished.stdout)}
    return {path: packed[str(number)] for number, (path, _) in enumerate(wanted) if str(number) in packed}


def _is_document(path: str) -> bool:
    return path.lower().endswith(DOCUMENT_SUFFIXES)


def extract_texts(documents: Sequence[File], box: Box, python: Sequence[str]) -> dict[str, str]:
    """Returns each document's text by path, leaving out any that is broken, empty or past the limits.

    Untrusted code made the documents, so this runs in a box. `python` starts our own Python there.
    """
    texts = {}
    seconds_left = float(SECONDS_FOR_ALL_DOCUMENTS)
    for document in documents:
        if seconds_left <= 0:
            break
        suffix = posixpath.splitext(document.path)[1].lower()
        argv = [*python, "-I", "-X", "utf8", "-c", EXTRACTOR.read_text(), suffix]
        seconds = min(SECONDS_FOR_ONE_DOCUMENT, seconds_left)
        finished = box.run(Command(argv, seconds, stdin=document.content, output_limit=MAX_EXTRACTED_BYTES))
        seconds_left -= finished.seconds
        if finished.exit_code == 0 and finished.stdout.strip():
            texts[document.path] = finished.stdout.decode(errors="replace")
    return texts
