"""Files on disk, less those that are the user's alone: what git ignores, and untracked credentials."""

import os
import posixpath
from collections.abc import Iterable
from pathlib import Path

from caliper_ci.credentials import is_credential
from caliper_ci.git import ignored_in_plain_folder, open_repo
from caliper_ci.tree import Entry, FolderTree, ListedTree, Withheld, parents


class _IgnoreRules:
    """Asks git about real, absolute paths, each in the repository that it lies in."""

    def __init__(self, named: Path) -> None:
        self._tops: dict[str, str] = {"/": "/"}
        self._tracked: dict[str, frozenset[str]] = {}
        # The user asked for what is in there, so a rule that hides the whole folder does not count.
        for folder in map(str, reversed([named, *named.parents][:-1])):
            if os.path.isdir(folder) and not _has_git(folder) and self.ignored([folder]):
                self._tops[folder] = folder

    def ignored(self, paths: Iterable[str]) -> set[str]:
        by_top: dict[str, list[str]] = {}
        for path in paths:
            by_top.setdefault(self._top(os.path.dirname(path)), []).append(path)
        return {path for top, own in by_top.items() for path in self._ignored_under(top, own)}

    def is_tracked(self, path: str) -> bool:
        top = self._top(os.path.dirname(path))
        return path.removeprefix(top).lstrip("/") in self._tracked_under(top)

    def _top(self, folder: str) -> str:
        """The folder whose rules apply: a repository's, an ignored one that was asked for, or the root."""
        if folder not in self._tops:
            self._tops[folder] = folder if _has_git(folder) else self._top(os.path.dirname(folder))
        return self._tops[folder]

    def _tracked_under(self, top: str) -> frozenset[str]:
        if top not in self._tracked:
            self._tracked[top] = frozenset()
            if _has_git(top):
                with open_repo(Path(top)) as repo:
                    self._tracked[top] = repo.tracked()
        return self._tracked[top]

    def _ignored_under(self, top: str, paths: list[str]) -> list[str]:
        tracked = self._tracked_under(top)
        untracked = {path.removeprefix(top).lstrip("/"): path for path in paths}
        untracked = {inner: path for inner, path in untracked.items() if inner not in tracked}
        if untracked and _has_git(top):
            with open_repo(Path(top)) as repo:
                if (found := repo.ignored(untracked)) is not None:
                    return [untracked[inner] for inner in found]
        folders = {folder for inner in untracked for folder in parents(inner)}
        if not any(os.path.exists(os.path.join(top, folder, ".gitignore")) for folder in folders):
            return []
        return [untracked[inner] for inner in ignored_in_plain_folder(Path(top), untracked)]


def _has_git(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


class SharedFolder(FolderTree):
    def __init__(self, root: Path, named: Path) -> None:
        """`named` is the file or folder that the user gave. It is there, whatever git makes of it."""
        super().__init__(root)
        self._named = named.resolve()
        self._rules = _IgnoreRules(self._named)
        self._real_folders: dict[str, str] = {}
        self._ignored: dict[str, bool] = {}
        self._shared: set[str] = set()
        self._withheld: dict[str, Withheld] = {}
        self.withheld = self._withheld
        self.missed: set[str] = set()
        """Those of the withheld files that were asked for by name."""

    def entry(self, path: str) -> Entry | None:
        entry = super().entry(path)
        if entry is None or self._is_shared(path, entry):
            return entry
        self.missed.add(path)
        return None

    def _files(self, folder: str) -> list[str]:
        found = {path: entry for path in self._walk(folder) if (entry := FolderTree.entry(self, path))}
        self._ask_git(found)
        return [path for path, entry in found.items() if self._is_shared(path, entry)]

    def _is_shared(self, path: str, entry: Entry) -> bool:
        if path not in self._shared and path not in self._withheld:
            if reason := self._why_withheld(path, entry):
                self._withheld[path] = reason
            else:
                self._shared.add(path)
        return path in self._shared

    def _why_withheld(self, path: str, entry: Entry) -> Withheld | None:
        real = self._real(path)
        if real == str(self._named) or self._rules.is_tracked(real):
            return None
        self._ask_git([path])
        if self._ignored[path]:
            return Withheld.IGNORED
        return Withheld.CREDENTIAL if is_credential(path, entry.size, self._read_if_allowed) else None

    def _ask_git(self, paths: Iterable[str]) -> None:
        unknown = {path: self._real(path) for path in paths if path not in self._ignored}
        ignored = self._rules.ignored(unknown.values())
        self._ignored |= {path: real in ignored for path, real in unknown.items()}

    def _real(self, path: str) -> str:
        """Git refuses a path that leads through a link."""
        folder, name = posixpath.split(path)
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(self.root / folder)
        return os.path.join(self._real_folders[folder], name)

    def _read_if_allowed(self, path: str) -> bytes:
        """A file that cannot be read is reported by whoever needs it."""
        try:
            return self.read(path)
        except OSError:
            return b""


class ListedFolder(SharedFolder, ListedTree):
    """Lists only `scope`, since the root may be the whole disk's."""

    def __init__(self, root: Path, scope: str, named: Path) -> None:
        super().__init__(root, named)
        self.entries = {path: entry for path in self.under(scope) if (entry := self.entry(path))}
        self.links = [path for path, entry in self.entries.items() if entry.is_link]
