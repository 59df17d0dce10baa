"""A parsed file that can say on which line a value stands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from caliper_ci.errors import BadInput, Problem
from caliper_ci.text.decoding import to_text

MAX_BYTES = 2 * 1024 * 1024
MAX_DEPTH = 64
MAX_VALUES = 100_000
LFS_POINTER = b"version https://git-lfs.github.com/spec/"

Keys = Sequence[str | int]


@dataclass(frozen=True)
class Document:
    path: str
    data: Any
    line_of: Callable[[Keys], int]
    """Returns the line of the value under these keys, or of the nearest one around it that exists."""

    def problem(self, keys: Keys, cause: str, fix: str) -> Problem:
        return Problem(cause, fix, self.path, self.line_of(keys))


def decode(path: str, content: bytes) -> str:
    """Returns a file's text with Unix line ends. Raises BadInput if it is too large, in LFS or no text."""
    if len(content) > MAX_BYTES:
        cause = f"The file is over {MAX_BYTES // 2**20} MiB."
        raise BadInput(Problem(cause, "Split it, or move long texts to files of their own.", path, 1))
    if content.startswith(LFS_POINTER):
        raise BadInput(Problem("The file is stored in Git LFS.", "Commit it as a plain file.", path, 1))
    try:
        text = to_text(content, errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(Problem("The file is not valid UTF-8.", "Save it as UTF-8.", path, line)) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
