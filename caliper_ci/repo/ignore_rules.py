"""Asks git which files on disk it tracks or ignores, each in the repository that it lies in, if any."""

import os
import posixpath
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from caliper_ci.repo.git import as_new_repo, open_repo
from caliper_ci.repo.tree import parents


class IgnoreRules:
    """Git's rules for real, absolute paths. A rule that hides a folder around `named` does not count.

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

    def is_tracked(self, path: str) -> bool:
        top = self._top(os.path.dirname(path))
        return _relative(path, top) in self._tracked_under(top)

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
            self._tops[folder] = folder if _is_repository(folder) else self._top(os.path.dirname(folder))
        return self._tops[folder]

    def _has_rules(self, top: str, paths: Iterable[str]) -> bool:
        """Whether git needs asking. It does not for a plain folder with no .gitignore."""
        folders = {folder for path in paths for folder in parents(path)}
        files = (os.path.join(top, folder, ".gitignore") for folder in folders)
        return _is_repository(top) or any(map(os.path.exists, files))

    def _untracked(self, top: str, place: str, *, ignored: bool) -> frozenset[str]:
        inside = (folder for folder in (self._named, *self._named.parents) if Path(top) in folder.parents)
        around_named = [_relative(str(folder), top) for folder in inside]
        opener = open_repo if _is_repository(top) else as_new_repo
        with opener(Path(top)) as repo:
            return repo.untracked(place, ignored=ignored, despite=around_named)


def _tracked_files(top: str) -> frozenset[str]:
    if not _is_repository(top):
        return frozenset()
    with open_repo(Path(top)) as repo:
        return repo.files()


def _relative(path: str, top: str) -> str:
    return path.removeprefix(top).lstrip("/")


def _is_repository(folder: str) -> bool:
    # In a linked work tree or a submodule, `.git` is a file.
    return os.path.isfile(f"{folder}/.git") or os.path.isfile(f"{folder}/.git/HEAD")
