"""A read-only view of a repository's files, in which no path or symlink leads outside."""

import os
import posixpath
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from caliper_ci.documents.document import MAX_BYTES
from caliper_ci.model import File

MAX_SYMLINK_HOPS = 32
MAX_LINKED_FOLDERS = 100
"""The limit for one walk. Folders that link to each other can spell out more paths than fit in memory."""
PEEK_BYTES = MAX_BYTES + 1
"""Enough for the whole of any document that we parse, or else to show that the file is too large."""
ENV_TEMPLATES = (".example", ".sample", ".template")


class Entry(NamedTuple):
    mode: int
    id: str
    """The blob's id in a git tree, and the path in a folder on disk."""

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def executable(self) -> bool:
        return bool(self.mode & stat.S_IXUSR)


class Withheld(Enum):
    """Why a file on the user's disk is not in a tree."""

    IGNORED = auto()
    CREDENTIAL = auto()


def is_under(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies in it. The root folder is the empty string."""
    return not folder or path == folder or path.startswith(folder + "/")


def relative_to(path: str, folder: str) -> str:
    return path[len(folder) + 1 :] if folder else path


def parents(path: str) -> Iterator[str]:
    """The folders around `path`, nearest first, ending with the root."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def is_secret(path: str) -> bool:
    name = posixpath.basename(path)
    return (name == ".env" or name.startswith(".env.")) and not name.endswith(ENV_TEMPLATES)


class Tree(ABC):
    submodules: Mapping[str, str] = MappingProxyType({})
    """The commit id of each submodule, by path. A submodule's files are not in the tree."""
    withheld: Mapping[str, Withheld] = MappingProxyType({})
    in_out_folder: frozenset[str] = frozenset()
    """The untracked files in the folder that this run writes its output to."""

    @abstractmethod
    def entry(self, path: str) -> Entry | None:
        """The file or symlink at exactly this path."""

    @abstractmethod
    def under(self, folder: str) -> list[str]:
        """Every file and symlink below a folder, sorted."""

    @abstractmethod
    def read(self, path: str) -> bytes:
        """A file's content, or a symlink's target."""

    @abstractmethod
    def size(self, path: str) -> int:
        """In bytes, or 0 if there is no such file. A partial clone has to fetch the file to tell."""

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    def exists(self, path: str) -> bool:
        """Whether a file, a symlink or a folder is at exactly this path."""
        return self.entry(path) is not None or self.is_folder(path)

    def peek(self, path: str) -> bytes:
        """The first PEEK_BYTES of a file. Use it for a file that may be huge, or turn out to be of no use."""
        return self.read(path)[:PEEK_BYTES]

    def will_read(self, paths: Iterable[str]) -> None:  # noqa: B027
        """Lets a partial clone fetch these files together."""

    def resolve(self, folder: str, path: str = "") -> str | None:
        """The real path of `path` as seen from `folder`, existing or not, or None if it leaves the tree."""
        if path.startswith("/") or "\0" in path:
            return None
        pending = posixpath.join(folder, path).split("/")[::-1]
        real: list[str] = []
        hops = 0
        while pending:
            part = pending.pop()
            if part == "..":
                if not real:
                    return None
                real.pop()
            elif part not in ("", "."):
                candidate = "/".join([*real, part])
                entry = self.entry(candidate)
                if entry is None or not entry.is_link:
                    real.append(part)
                    continue
                target = os.fsdecode(self.read(candidate))
                hops += 1
                if hops > MAX_SYMLINK_HOPS or target.startswith("/"):
                    return None
                pending += target.split("/")[::-1]
        return None if ".git" in real else "/".join(real)

    def find_file(self, folder: str, path: str = "") -> str | None:
        """The real path of an existing file."""
        real = self.resolve(folder, path)
        return real if real is not None and self.entry(real) else None

    def walk(self, folder: str) -> Iterator[tuple[str, str | None]]:
        """Yields the relative and the real path of every file below a real folder, following links.

        The real path is None for a link that leads nowhere, out of the tree, or back to a folder around it.
        """
        pending: list[tuple[str, str, tuple[str, ...]]] = [("", folder, ())]
        followed = 0
        while pending:
            prefix, real_folder, links_above = pending.pop()
            for path in self.under(real_folder):
                relative = posixpath.join(prefix, relative_to(path, real_folder))
                entry = self.entry(path)
                real = self.resolve(path) if entry and entry.is_link else path
                if real is None or self.entry(real):
                    yield relative, real
                    continue
                is_loop = any(is_under(link, real) for link in (*links_above, path))
                if self.is_folder(real) and not is_loop and followed < MAX_LINKED_FOLDERS:
                    followed += 1
                    pending.append((relative, real, (*links_above, path)))
                else:
                    yield relative, None

    def file(self, path: str, as_path: str) -> File | None:
        real = self.find_file(path)
        if real and (entry := self.entry(real)):
            return File(as_path, self.read(real), entry.executable)
        return None


class ListedTree(Tree):
    """A tree that knows all of its files, so that evals can be looked for in it."""

    entries: Mapping[str, Entry]

    @cached_property
    def links(self) -> list[str]:
        return [path for path, entry in self.entries.items() if entry.is_link]


class FolderTree(Tree):
    """All the files in a folder on disk. `SharedFolder` leaves out ignored ones and credentials."""

    SKIPPED = frozenset({".git", ".caliper", "node_modules", ".venv", "__pycache__"})

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[str, list[str]] = {}

    def entry(self, path: str) -> Entry | None:
        try:
            status = os.lstat(f"{self.root}/{path}")
        except (OSError, ValueError):
            return None
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            return Entry(status.st_mode, path)
        return None

    def size(self, path: str) -> int:
        return os.lstat(f"{self.root}/{path}").st_size if FolderTree.entry(self, path) else 0

    def under(self, folder: str) -> list[str]:
        if folder not in self._listings:
            self._listings[folder] = sorted(self._files(folder))
        return self._listings[folder]

    def _files(self, folder: str) -> dict[str, Entry]:
        paths = []
        for parent, folders, files in os.walk(self.root / folder):
            folders[:] = [name for name in folders if name not in self.SKIPPED]
            prefix = "".join(f"{part}/" for part in Path(parent).relative_to(self.root).parts)
            paths += [prefix + name for name in (*files, *folders)]
        return {path: entry for path in paths if (entry := FolderTree.entry(self, path))}

    def read(self, path: str, limit: int | None = None) -> bytes:
        place = self.root / path
        if place.is_symlink():
            return os.fsencode(os.readlink(place))
        with place.open("rb") as file:
            return file.read(limit)

    def peek(self, path: str) -> bytes:
        return self.read(path, PEEK_BYTES)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self.root / path)
