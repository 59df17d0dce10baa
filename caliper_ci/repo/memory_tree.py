"""Files that are in no repository and on no disk, such as drafted evals."""

import stat
from collections.abc import Mapping

from caliper_ci.repo.tree import Entry, ListedTree, is_under


class MemoryTree(ListedTree):
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._contents = {path: text.encode() for path, text in texts.items()}
        self.entries = {path: Entry(stat.S_IFREG | 0o644, path) for path in sorted(texts)}

    def entry(self, path: str) -> Entry | None:
        return self.entries.get(path)

    def under(self, folder: str) -> list[str]:
        return [path for path in self.entries if path != folder and is_under(path, folder)]

    def read(self, path: str) -> bytes:
        return self._contents[path]

    def size(self, path: str) -> int:
        return len(self._contents.get(path, b""))

    def is_folder(self, path: str) -> bool:
        return not path or bool(self.under(path))
