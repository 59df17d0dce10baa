"""Decides where in the working folder a case's files go, so that they are where its prompt says."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from caliper_ci.model import Check, CheckKind
from caliper_ci.repo.tree import is_under, parents, relative_to

MAX_PATH_LENGTH = 1024
PATH = re.compile(r"[\w.+~/-]+", re.ASCII)
_MAKE = r"\b(save|write|output|create|generate|produce|emit)\b"
_SEND = rf"({_MAKE}|\b(export|store|put|place|dump|copy|move|convert|render)\b)"
_SAME_SENTENCE = r"([^.!?\n]|\.\w)*"
_NO_DIRECTION = r"(?<!according)(?<!similar)(?<!refer)(?<!changes)(?<!such)(?<!same)"
OUTPUT_LEADS = (
    _MAKE,  # create out/a.csv
    rf"{_SEND}{_SAME_SENTENCE}{_NO_DIRECTION} (to|into|as)",  # export the table to
    rf"\b(save|store|put|place)\b{_SAME_SENTENCE} (in|at|under)",
    rf"{_MAKE} (it|them|(an?|the|your) [\w -]{{1,30}}) (at|under)",
    rf"{_MAKE} (it|them|the results?|the output) in",
    r"\b(it|them|outputs?|results?)( (should|must|goes|go|be|saved|written|stored))+ (in|to|at|as)",
    r"\b(outputs?|results?|destination)( file| path)?(:| is)",
    "->|→",
)
"""The words that come before a path to write to."""
BEFORE_AN_OUTPUT = re.compile(
    rf"({'|'.join(OUTPUT_LEADS)})( (an?|the|new|file|folder|directory|called|named|path))*[\s:`'\"*(]*$",
    re.IGNORECASE,
)
LEAD_CHARACTERS = 100
OUTPUT_FOLDERS = frozenset({"out", "output", "outputs", "result", "results", "build", "dist"})


class Source(NamedTuple):
    path: str
    """Its path in the repository. For inline content, the path as written."""
    inside: Collection[str] = ()
    """For a folder, the paths of its files from there."""


def paths_in(prompt: str) -> set[str]:
    """The words of a prompt that could be relative paths. A folder's may end in a slash."""
    words = (
        word.removeprefix("./").rstrip(".") for word in PATH.findall(prompt) if len(word) <= MAX_PATH_LENGTH
    )
    return {
        word
        for word in words
        if word and word[0] not in "/~" and {"", ".", ".."}.isdisjoint(word.rstrip("/").split("/"))
    }


def inputs_in(prompt: str) -> set[str]:
    """The paths of a prompt, without those that it first gives as a place to write to."""
    is_input: dict[str, bool] = {}
    for word in PATH.finditer(prompt):
        for path in paths_in(word[0]) - is_input.keys():
            lead = prompt[max(0, word.start() - LEAD_CHARACTERS) : word.start()]
            is_input[path] = not (("/" in path or "." in path) and BEFORE_AN_OUTPUT.search(lead))
    return {path for path in is_input if is_input[path]}


def is_named(path: str, prompt: str) -> bool:
    """Whether the prompt has the path, and not merely as the end of a longer one."""
    return path in prompt and bool(re.search(rf"(?<![\w/-])(\./)?{re.escape(path)}", prompt, re.ASCII))


def destinations(
    sources: Mapping[str, Source], prompt: str, homes: Collection[str], checks: Collection[Check] = ()
) -> dict[str, str]:
    """Maps each path as written to its path in the working folder.

    `homes` are the folders around the skill and the eval file. To name one says nothing about a fixture.
    """
    if not sources:
        return {}
    usual = _by_base_name(sources, prompt)
    # A fixture in the place of an output could pass a check for the agent.
    mentioned = inputs_in(prompt)
    outputs = paths_in(prompt) - mentioned
    outputs.update(
        path.removeprefix("./")
        for check in checks
        if check.kind is CheckKind.FILE_EXISTS and not check.negated
        for path in check.operands
    )
    mentioned -= outputs
    checked = {check.file.removeprefix("./") for check in checks}
    said = {}
    for written, source in sources.items():
        if is_named(_plain(written), prompt):
            continue
        path = _by_its_own_path(source.path, mentioned, homes)
        if path is None and not is_named(usual[written], prompt):
            path = _by_another_path(source, mentioned, checked)
        if path is not None and path != usual[written]:
            said[written] = path
    # The files of one project stay together, also those that the prompt leaves out.
    moved = ((sources[written].path, path) for written, path in said.items() if path)
    roots = {source.removesuffix(path) for source, path in moved if source.endswith(f"/{path}")}
    for written, source in sources.items():
        root = next((f"{folder}/" for folder in parents(source.path) if f"{folder}/" in roots), None)
        if root and written not in said and not is_named(usual[written], prompt):
            said[written] = source.path.removeprefix(root)
    placed = usual | {written: path for written, path in said.items() if path not in outputs}
    return placed if len(set(placed.values())) == len(placed) else usual


def _plain(written: str) -> str:
    return "/".join(part for part in written.split("/") if part not in ("", ".", ".."))


def _by_base_name(written: Iterable[str], prompt: str) -> dict[str, str]:
    """If the prompt calls a file by its base name, the paths that it leaves out lose their common folder."""
    paths = {path: _plain(path) for path in written}
    unnamed = {key: path for key, path in paths.items() if path not in prompt}
    if not any(posixpath.basename(path) in prompt for path in unnamed.values()):
        return paths
    common = posixpath.commonpath([posixpath.dirname(path) for path in unnamed.values()])
    return paths | {key: relative_to(path, common) for key, path in unnamed.items()}


def _by_its_own_path(source: str, mentioned: Collection[str], homes: Collection[str]) -> str | None:
    """Goes by the longest end of its path, or of a folder's around it, that the prompt has."""
    found = []
    for place in (source, *parents(source)):
        if any(is_under(home, place) for home in homes):
            break
        parts = place.split("/")
        for start in range(len(parts)):
            end = "/".join(parts[start:])
            if f"{end}/" in mentioned or ("/" in end and end in mentioned):
                found.append((len(parts) - start, end + source.removeprefix(place)))
    return max(found)[1] if found else None


def _by_another_path(source: Source, mentioned: Collection[str], checked: Collection[str]) -> str | None:
    """A file goes to the one path that ends in its name. A folder is the working folder if its files are."""
    if source.inside:
        return "" if any(path in mentioned for path in source.inside if "." in path) else None
    name = posixpath.basename(source.path)
    paths = [path for path in mentioned if path.endswith(f"/{name}")]
    if len(paths) != 1 or name in mentioned:
        return None
    # Only the name ties the two together, so any sign of an output outweighs it.
    is_output = paths[0] in checked or not OUTPUT_FOLDERS.isdisjoint(paths[0].split("/"))
    return None if is_output else paths[0]
