"""A parsed file that can say on which line a value stands, and lenient readers for its values."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from caliper_ci.errors import BadInput, Problem
from caliper_ci.text.decoding import to_text

TABLE_SUFFIXES = (".csv", ".tsv")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
DATA_SUFFIXES = (".json", ".yaml", ".yml", *JSON_LINES_SUFFIXES, *TABLE_SUFFIXES)
MAX_BYTES = 2 * 1024 * 1024
MAX_DEPTH = 64
MAX_VALUES = 100_000
LFS_POINTER = b"version https://git-lfs.github.com/spec/"

FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "on", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0", "0.0"), False),
}

Keys = Sequence[str | int]
T = TypeVar("T")


@dataclass(frozen=True)
class Document:
    path: str
    data: Any
    line_of: Callable[[Keys], int]
    """Returns the line of the value under these keys, or of the nearest one around it that exists."""
    verbatim: Callable[[], Any] | None = None
    """Builds the data again with each scalar as it is written, if `data` may have lost that."""
    hints: str = ""
    """The words of its path that may say what it is for. A skill's own name says nothing."""
    is_blank: Callable[[Keys], bool] = lambda keys: False
    """Whether nothing at all is written after a key, which YAML reads as it reads `null`."""

    def as_written(self) -> "Document":
        """The same document, in which a value such as YAML's `12:30` or `no` is text."""
        return replace(self, data=self.verbatim(), verbatim=None) if self.verbatim else self

    def part(self, keys: Keys, data: Any) -> "Document":
        """A document of `data`, which stands under these keys, with the lines that it has here."""
        return Document(self.path, data, lambda more: self.line_of([*keys, *more]))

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


def first(values: Iterable[T | None]) -> T | None:
    """Returns the first value that is not None."""
    return next((value for value in values if value is not None), None)


def as_text(value: object) -> str | None:
    """Returns a string or a number as stripped text, and None for a blank or any other value."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    if isinstance(value, float) and value.is_integer():  # a spreadsheet exports the id 7 as 7.0
        value = int(value)
    return str(value).strip() or None


def as_flag(value: object) -> bool | None:
    """Returns a yes or a no however it is spelled, and None for any other value."""
    return FLAGS.get(str(value).strip().lower()) if isinstance(value, str | int | float) else None


def as_list(value: object) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def as_mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}
