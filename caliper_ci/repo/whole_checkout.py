"""A checkout's files on disk, together with those that a sparse checkout has left out."""

import weakref
from pathlib import Path

from caliper_ci.repo.git import is_repository, open_repo
from caliper_ci.repo.git_tree import GitTree
from caliper_ci.repo.tree import PEEK_BYTES, Entry, FolderTree


class WholeCheckout(FolderTree):
    """For a folder that is not the root of a sparse checkout, this is a plain FolderTree."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._left_out: GitTree | None = None
        if is_repository(root):
            repo = open_repo(root)
            weakref.finalize(self, repo.close)
            self._left_out = repo.left_out if repo.is_sparse else None

    def entry(self, path: str) -> Entry | None:
        tree = self._git_tree_with(path)
        return tree.entry(path) if tree else super().entry(path)

    def size(self, path: str) -> int:
        tree = self._git_tree_with(path)
        return tree.size(path) if tree else super().size(path)

    def read(self, path: str, limit: int | None = None) -> bytes:
        tree = self._git_tree_with(path)
        if tree is None:
            return super().read(path, limit)
        return tree.peek(path) if limit == PEEK_BYTES else tree.read(path)[:limit]

    def is_folder(self, path: str) -> bool:
        return super().is_folder(path) or bool(self._left_out and self._left_out.under(path))

    def _files(self, folder: str) -> dict[str, Entry]:
        on_disk, tree = super()._files(folder), self._left_out
        if tree is None:
            return on_disk
        paths = (path for path in tree.under(folder) if self.SKIPPED.isdisjoint(path.split("/")))
        return {path: tree.entries[path] for path in paths} | on_disk

    def _git_tree_with(self, path: str) -> GitTree | None:
        return self._left_out if self._left_out and self._left_out.entry(path) else None
