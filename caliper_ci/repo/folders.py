"""The files on disk that may reach an agent: all but those that git ignores, and untracked credentials."""

import os
import posixpath
from functools import cache
from pathlib import Path

from caliper_ci.repo.credentials import is_credential
from caliper_ci.repo.ignore_rules import IgnoreRules
from caliper_ci.repo.tree import Entry, FolderTree, ListedTree, Withheld


class SharedFolder(FolderTree):
    def __init__(self, root: Path, named: Path) -> None:
        """`named` is the file or folder that the user asked for. It is included even if git ignores it."""
        super().__init__(root)
        self._named = os.path.realpath(named)
        self._rules = IgnoreRules(Path(self._named))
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
        trusted = {real for real in new.values() if real == self._named or self._rules.is_tracked(real)}
        untracked = {path: real for path, real in new.items() if real not in trusted}
        ignored = self._rules.ignored(untracked.values())
        for path, real in untracked.items():
            if real in ignored:
                self.withheld[path] = Withheld.IGNORED
            elif is_credential(path, files[path].size, self.read):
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
