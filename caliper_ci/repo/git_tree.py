"""The files of a commit. In a partial clone, those that are missing are fetched when they are needed."""

import os
from bisect import bisect_left
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Collection, Iterable
from functools import cached_property

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.repo.batches import Batches
from caliper_ci.repo.objects import Objects
from caliper_ci.repo.tree import PEEK_BYTES, Entry, ListedTree

UNSAFE_PARTS = frozenset({"", ".", "..", ".git"})


def read_tree(objects: Objects, tree_id: str, name: str) -> "GitTree":
    """`name` says in an error whose tree it is."""
    listing = ("ls-tree", "-r", "-z", "--full-tree", tree_id)
    finished = objects.git.attempt(*listing)
    records = finished.stdout
    if finished.exit_code != 0:
        if missing := _missing_trees(objects, tree_id):
            objects.fetch_objects(missing, f"the list of files of {name}")
        records = objects.git.run(*listing)
    entries, submodules = {}, {}
    for record in records.split(b"\0")[:-1]:
        facts, _, raw_path = record.partition(b"\t")
        mode, kind, object_id = facts.decode().split()
        path = raw_path.decode(errors="replace")
        # Git refuses to check such paths out, but a hand-made tree object can hold them.
        if kind == "blob" and UNSAFE_PARTS.isdisjoint(path.split("/")):
            entries[path] = Entry(int(mode, 8), object_id)
        elif kind == "commit":
            submodules[path] = object_id
    return GitTree(objects, entries, submodules)


def _missing_trees(objects: Objects, root: str) -> set[str]:
    if objects.missing([root]):
        return {root}
    found = objects.git.run("rev-list", "--objects", "--filter=blob:none", "--missing=print", root, "--")
    return {os.fsdecode(line[1:]) for line in found.splitlines() if line.startswith(b"?")}


class GitTree(ListedTree):
    def __init__(self, objects: Objects, entries: dict[str, Entry], submodules: dict[str, str]) -> None:
        self._objects = objects
        self._paths = sorted(entries)
        self.entries = entries
        self.submodules = submodules

    def changed_since(self, base: "GitTree") -> set[str]:
        """The paths that were added, removed or edited."""
        return {path for path, _ in base.entries.items() ^ self.entries.items()}

    def entry(self, path: str) -> Entry | None:
        return self.entries.get(path)

    def under(self, folder: str) -> list[str]:
        if not folder:
            return self._paths
        # "0" is the character after "/".
        return self._paths[bisect_left(self._paths, folder + "/") : bisect_left(self._paths, folder + "0")]

    def is_folder(self, path: str) -> bool:
        return not path or bool(self.under(path))

    def size(self, path: str) -> int:
        return self._objects.size(self._blob(path)) if path in self.entries else 0

    def read(self, path: str) -> bytes:
        return self._objects.kept_blob(self._blob(path))

    def peek(self, path: str) -> bytes:
        return self._objects.read(self._blob(path), PEEK_BYTES)

    def will_read(self, paths: Iterable[str]) -> None:
        if lacking := self._lacking(paths):
            self._fetch(lacking, lacking[0])

    def mentioning(self, texts: Collection[str], paths: Collection[str]) -> list[str]:
        """The files among `paths` that contain any of the texts, or that git cannot search, being UTF-16."""
        if not (texts and paths):
            return []
        if lacking := self._lacking(paths):
            self._fetch([*lacking, *self._batches.around(lacking[0])], lacking[0])
        # The paths may not fit on a command line, so git searches a tree of just these, named by their ids.
        git = self._objects.git
        ids = {path: self.entries[path].id for path in sorted(paths) if not self.entries[path].is_link}
        listing = "".join(f"100644 blob {each}\t{each}\n" for each in set(ids.values()))
        tree = git.run("mktree", stdin=listing.encode()).decode().strip()
        patterns = [BOM_UTF16_LE, BOM_UTF16_BE, *(text.encode() for text in texts if "\n" not in text)]
        grep = ["grep", "-F", "-l", "--no-color", "-f", "-", tree, "--"]
        finished = git.with_variables(LC_ALL="C").attempt(*grep, stdin=b"\n".join(patterns))
        if finished.exit_code not in (0, 1):
            raise CannotMeasure(Problem(f"`git grep` failed: {finished.message}"))
        found = {line.partition(":")[2] for line in finished.stdout.decode().split()}
        return [path for path, object_id in ids.items() if object_id in found]

    @cached_property
    def _missing(self) -> set[str]:
        return self._objects.missing(entry.id for entry in self.entries.values())

    @cached_property
    def _batches(self) -> Batches:
        return Batches(self)

    def _blob(self, path: str) -> str:
        """The id of a file's blob, which is there once this returns."""
        object_id = self.entries[path].id
        if object_id in self._missing and self._lacking([path]):
            self._fetch(self._batches.around(path), path)
        return object_id

    def _lacking(self, paths: Iterable[str]) -> list[str]:
        doubtful = {path: self.entries[path].id for path in paths if self.entries[path].id in self._missing}
        # Another tree may have fetched them since.
        still_missing = self._objects.missing(doubtful.values())
        self._missing.difference_update(set(doubtful.values()) - still_missing)
        return sorted(path for path, object_id in doubtful.items() if object_id in still_missing)

    def _fetch(self, paths: Iterable[str], needed: str) -> None:
        ids = {self.entries[path].id for path in self._lacking(paths)}
        self._objects.fetch_objects(ids, f"a version of {needed}")
        self._missing.difference_update(ids)
