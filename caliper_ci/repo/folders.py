"""The files on disk that may reach an agent: all but those that git ignores, and untracked credentials."""

import os
import posixpath
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from caliper_ci.repo.credentials import is_credential
from caliper_ci.repo.git import as_new_repo, is_repository, open_repo
from caliper_ci.repo.tree import Entry, ListedTree, Withheld, parents
from caliper_ci.repo.whole_checkout import WholeCheckout


class SharedFolder(WholeCheckout):
    def __init__(self, root: Path, named: Path) -> None:
        """`named` is the file or folder that the user asked for. It is included even if git ignores it."""
        super().__init__(root)
        self._rules = _GitRules(named.resolve())
        self._real_folder = cache(os.path.realpath)
        self._checked: set[str] = set()
        self.withheld: dict[str, Withheld] = {}
        self.missed: set[str] = set()
        """The withheld files that a caller asked for by name."""

    def entry(self, path: str) -> Entry | None:
        entry = super().entry(path)
        if entry is None or self._shared({path: entry}):
            return entry
        self.missed.add(path)
        return None

    def _files(self, folder: str) -> dict[str, Entry]:
        return self._shared(super()._files(folder))

    def _shared(self, files: dict[str, Entry]) -> dict[str, Entry]:
        """The files that are not withheld. Git is asked about all the new ones at once."""
        new = {path: self._real(path) for path in files if path not in self._checked}
        untracked = {path: real for path, real in new.items() if not self._rules.is_named_or_tracked(real)}
        ignored = self._rules.ignored(untracked.values())
        for path, real in untracked.items():
            if real in ignored:
                self.withheld[path] = Withheld.IGNORED
            elif is_credential(path, self.size(path), self.read):
                self.withheld[path] = Withheld.CREDENTIAL
        self._checked.update(new)
        return {path: entry for path, entry in files.items() if path not in self.withheld}

    def _real(self, path: str) -> str:
        """The absolute path without linked folders, since git refuses a path that leads through a link."""
        folder, name = posixpath.split(path)
        return os.path.join(self._real_folder(self.root / folder), name)


class ListedFolder(SharedFolder, ListedTree):
    """A shared folder that can be searched. Only `scope` is listed, since `root` may be the whole disk."""

    def __init__(self, root: Path, scope: str, named: Path) -> None:
        super().__init__(root, named)
        self.entries = {path: entry for path in self.under(scope) if (entry := self.entry(path))}


class _GitRules:
    """Asks git which real, absolute paths it tracks or ignores, each in its own repository, if any.

    A rule that hides a folder around `named` does not count.
    A "top" is the folder from which rules apply: a repository's root, a wholly hidden folder, or `/`.
    """

    def __init__(self, named: Path) -> None:
        self._named = named
        self._tops: dict[str, str] = {"/": "/"}
        self._tracked_under = cache(_tracked_files)
        # A rule such as `*` hides each file by itself. Within its reach, only a folder's own rules count.
        if hidden := self._outermost_hidden(named if named.is_dir() else named.parent):
            self._tops = {"/": "/", hidden: hidden}

    def ignored(self, untracked: Iterable[str]) -> set[str]:
        by_top: dict[str, list[str]] = {}
        for path in untracked:
            by_top.setdefault(self._top(os.path.dirname(path)), []).append(path)
        found: set[str] = set()
        for top, own in by_top.items():
            inner = [_relative(path, top) for path in own]
            if self._has_rules(top, inner):
                ignored = self._untracked(top, posixpath.commonpath(inner), ignored=True)
                found.update(path for path in own if _relative(path, top) in ignored)
        return found

    def is_named_or_tracked(self, path: str) -> bool:
        top = self._top(os.path.dirname(path))
        return path == str(self._named) or _relative(path, top) in self._tracked_under(top)

    def _outermost_hidden(self, folder: Path) -> str | None:
        """The outermost folder, from this one up, in which git sees no file at all."""
        top = self._top(str(folder))
        hidden = None
        place = _relative(str(folder), top)
        while place and self._has_rules(top, [f"{place}/file"]):
            has_tracked = any(path.startswith(f"{place}/") for path in self._tracked_under(top))
            if has_tracked or self._untracked(top, place, ignored=False):
                break
            hidden = os.path.join(top, place)
            place = posixpath.dirname(place)
        return hidden

    def _top(self, folder: str) -> str:
        if folder not in self._tops:
            self._tops[folder] = folder if is_repository(folder) else self._top(os.path.dirname(folder))
        return self._tops[folder]

    def _has_rules(self, top: str, paths: Iterable[str]) -> bool:
        """Whether git needs asking. It does not for a plain folder with no .gitignore."""
        folders = {folder for path in paths for folder in parents(path)}
        files = (os.path.join(top, folder, ".gitignore") for folder in folders)
        return is_repository(top) or any(map(os.path.exists, files))

    def _untracked(self, top: str, place: str, *, ignored: bool) -> frozenset[str]:
        inside = (folder for folder in (self._named, *self._named.parents) if Path(top) in folder.parents)
        around_named = [_relative(str(folder), top) for folder in inside]
        opener = open_repo if is_repository(top) else as_new_repo
        with opener(Path(top)) as repo:
            return repo.untracked(place, ignored=ignored, despite=around_named)


def _tracked_files(top: str) -> frozenset[str]:
    if not is_repository(top):
        return frozenset()
    with open_repo(Path(top)) as repo:
        return repo.files()


def _relative(path: str, top: str) -> str:
    return path.removeprefix(top).lstrip("/")
