"""Decides where in the working folder a case's files go, so that they are where its prompt says."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from caliper_ci.repo.tree import is_under, parents, relative_to

MAX_PATH_LENGTH = 1024
PATH = re.compile(r"[\w.+~/-]+", re.ASCII)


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


def is_named(path: str, prompt: str) -> bool:
    """Whether the prompt has the path, and not merely as the end of a longer one."""
    return path in prompt and bool(re.search(rf"(?<![\w/-])(\./)?{re.escape(path)}", prompt, re.ASCII))


def destinations(sources: Mapping[str, Source], prompt: str, homes: Collection[str]) -> dict[str, str]:
    """Maps each path as written to its path in the working folder.

    `homes` are the folders around the skill and the eval file. To name one says nothing about a fixture.
    """
    usual = _by_base_name(sources, prompt)
    mentioned = paths_in(prompt)
    said = {}
    for written, source in sources.items():
        if is_named(_plain(written), prompt):
            continue
        path = _by_its_own_path(source.path, mentioned, homes)
        if path is None and not is_named(usual[written], prompt):
            path = _by_another_path(source, mentioned)
        if path is not None and path != usual[written]:
            said[written] = path
    # The files of one project stay together, also those that the prompt leaves out.
    moved = ((sources[written].path, path) for written, path in said.items() if path)
    roots = {source.removesuffix(path) for source, path in moved if source.endswith(f"/{path}")}
    for written, source in sources.items():
        root = next((f"{folder}/" for folder in parents(source.path) if f"{folder}/" in roots), None)
        if root and written not in said and not is_named(usual[written], prompt):
            said[written] = source.path.removeprefix(root)
    placed = usual | said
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


def _by_another_path(source: Source, mentioned: Collection[str]) -> str | None:
    """A file goes to the one path that ends in its name. A folder is the working folder if its files are."""
    if source.inside:
        return "" if any(path in mentioned for path in source.inside if "." in path) else None
    name = posixpath.basename(source.path)
    paths = [path for path in mentioned if path.endswith(f"/{name}")]
    return paths[0] if len(paths) == 1 and name not in mentioned else None
