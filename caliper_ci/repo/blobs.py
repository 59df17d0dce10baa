"""Reads git's blobs through one `git cat-file --batch`, since a process costs more than a hundred reads."""

import contextlib
import sys
from collections.abc import Callable

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.system import process


class BlobReader:
    """Starts its process when it is first needed. It is for one thread at a time."""

    def __init__(self, start: Callable[[], process.Process]) -> None:
        self._start = start
        self._git: process.Process | None = None
        self._kept: dict[str, bytes] = {}

    def read(self, object_id: str) -> bytes:
        """A whole blob. It is kept, so that all the suites and arms that use it share one copy."""
        if object_id not in self._kept:
            self._kept[object_id] = self.read_start(object_id, sys.maxsize)
        return self._kept[object_id]

    def read_start(self, object_id: str, limit: int) -> bytes:
        """The first `limit` bytes of a blob. They are not kept, and the rest is never transferred."""
        git = self._git = self._git or self._start()
        assert git.stdin
        assert git.stdout
        with contextlib.suppress(BrokenPipeError, IndexError):  # git has ended, or lacks the blob
            git.stdin.write(f"{object_id}\n".encode())
            git.stdin.flush()
            size = int(git.stdout.readline().split()[2])
            content = git.stdout.read(min(size, limit))
            if len(content) == size and git.stdout.read(1) == b"\n":
                return content
            if len(content) == limit:
                self.close()
                return content
        self.close()
        raise CannotMeasure(Problem(f"`git cat-file` could not read {object_id}.", "Run `git fsck`."))

    def close(self) -> None:
        if self._git:
            process.end(self._git)
            self._git = None
