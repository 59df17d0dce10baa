"""The files on disk that may reach an agent: all but those that git ignores, and untracked credentials."""

import os
import posixpath
from collections.abc import Iterable
from pathlib import Path

from caliper_ci.repo.credentials import is_credential
from caliper_ci.repo.ignore_rules import IgnoreRules
from caliper_ci.repo.tree import Entry, FolderTree, ListedTree, Withheld


class SharedFolder(FolderTree):
    def __init__(self, root: Path, named: Path) -> None:
        """`named` is the file or folder that the user asked for. It is included even if git ignores it."""
        super().__init__(root)
        self._named = named.resolve()
        self._rules = IgnoreRules(self._named)
        self._real_folders: dict[str, str] = {}
        self._ignored: dict[str, bool] = {}
        self._shared: set[str] = set()
        self.withheld: dict[str, Withheld] = {}
        self.missed: set[str] = set()
        """The withheld files that a caller asked for by name."""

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
        if path not in self._shared and path not in self.withheld:
            if reason := self._why_withheld(path, entry):
                self.withheld[path] = reason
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
        return Withheld.CREDENTIAL if is_credential(path, entry.size, self.read) else None

    def _ask_git(self, paths: Iterable[str]) -> None:
        unknown = {path: self._real(path) for path in paths if path not in self._ignored}
        ignored = self._rules.ignored(unknown.values())
        self._ignored |= {path: real in ignored for path, real in unknown.items()}

    def _real(self, path: str) -> str:
        """The absolute path without linked folders, since git refuses a path that leads through a link."""
        folder, name = posixpath.split(path)
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(self.root / folder)
        return os.path.join(self._real_folders[folder], name)


class ListedFolder(SharedFolder, ListedTree):
    """A shared folder that can be searched. Only `scope` is listed, since `root` may be the whole disk."""

    def __init__(self, root: Path, scope: str, named: Path) -> None:
        super().__init__(root, named)
        self.entries = {path: entry for path in self.under(scope) if (entry := self.entry(path))}
        self.links = [path for path, entry in self.entries.items() if entry.is_link]
