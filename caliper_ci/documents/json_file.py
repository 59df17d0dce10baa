"""Reads JSON and JSON Lines, with the same limits as YAML and no repeated keys."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import count
from typing import Any

from caliper_ci.documents.document import MAX_DEPTH, MAX_VALUES, Document, Keys, decode
from caliper_ci.errors import BadInput, Problem
from caliper_ci.text.decoding import well_formed
from caliper_ci.text.shorten import clip

HOW_TO_MEND = (
    "Look there and just before for a stray or missing comma, quote or bracket. JSON has no comments."
)
SEPARATORS = re.compile(r"[\s,:]*+")
BETWEEN_RECORDS = re.compile(r"(?:[\s,]++|(?:#|//).*+)*+")
BRACE_OR_STRING = re.compile(r'[{}]|(?P<string>"(?:[^"\\]++|\\.)*+")(?P<is_key>\s*+:)?', re.DOTALL)
COMMENT_KEY = re.compile(r"//.*|#|[_$]*comment")
"""JSON has no comments, so people repeat these keys, and nothing is lost."""


def _number(text: str) -> float | str:
    """A number that Python would spell differently, such as 19.90, stays text."""
    return float(text) if repr(float(text)) == text else text


_DECODER = json.JSONDecoder(strict=False, parse_float=_number)  # a line break in a string is plain enough


def load_json(path: str, content: bytes) -> Document:
    text = decode(path, content)
    with _reporting_flaws(path):
        data = _cleaned(path, _DECODER.decode(text))
    _refuse_repeated_keys(path, text, 0, len(text))
    return Document(path, data, partial(_line_finder(text), len(text) - len(text.lstrip())))


def load_settings(path: str, content: bytes) -> Document:
    """Reads another program's file as that program does: the last of a repeated key wins."""
    text = decode(path, content)
    with _reporting_flaws(path):
        data = _cleaned(path, json.loads(text))
    return Document(path, data, partial(_line_finder(text), len(text) - len(text.lstrip())))


def load_json_lines(path: str, content: bytes) -> Document:
    """The data is the list of the file's records. One may take several lines, and comments are skipped."""
    text = decode(path, content)
    starts: list[int] = []
    ends = []
    records: list[Any] = []
    position = _after(BETWEEN_RECORDS, text, 0)
    with _reporting_flaws(path):
        while position < len(text) and len(records) <= MAX_VALUES:
            starts.append(position)
            record, end = _DECODER.raw_decode(text, position)
            records.append(record)
            ends.append(end)
            position = _after(BETWEEN_RECORDS, text, end)
        data = _cleaned(path, records)
    for start, end in zip(starts, ends, strict=True):
        _refuse_repeated_keys(path, text, start, end)
    line_under = _line_finder(text)
    if len(data) == 1 and isinstance(data[0], list):  # plain JSON under this suffix
        return Document(path, data[0], partial(line_under, starts[0]))
    return Document(path, data, lambda keys: line_under(starts[int(keys[0])], keys[1:]) if keys else 1)


@contextmanager
def _reporting_flaws(path: str) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise BadInput(Problem(f"Invalid JSON: {error.msg}.", HOW_TO_MEND, path, error.lineno)) from None
    except RecursionError:
        raise BadInput(Problem(f"Values nest over {MAX_DEPTH} deep.", "Flatten them.", path, 1)) from None
    except ValueError:
        raise BadInput(Problem("A number is too long.", "Put it in quotes.", path, 1)) from None


def _cleaned(path: str, data: Any) -> Any:
    """Returns the data with strings that UTF-8 can store. Raises if it is too large or too deep."""
    values = count(1)

    def clean(value: Any, depth: int) -> Any:
        if next(values) > MAX_VALUES:
            raise BadInput(Problem(f"The file has over {MAX_VALUES:,} values.", "Split it.", path, 1))
        if depth > MAX_DEPTH:
            raise RecursionError
        if isinstance(value, dict):
            return {well_formed(key): clean(inner, depth + 1) for key, inner in value.items()}
        if isinstance(value, list):
            return [clean(inner, depth + 1) for inner in value]
        return well_formed(value) if isinstance(value, str) else value

    return clean(data, 0)


def _refuse_repeated_keys(path: str, text: str, start: int, end: int) -> None:
    """The decoder keeps only the last of two equal keys, so a bad merge would drop a case."""
    open_objects: list[set[str]] = []
    for token in BRACE_OR_STRING.finditer(text, start, end):
        if token[0] == "{":
            open_objects.append(set())
        elif token[0] == "}":
            open_objects.pop()
        elif token["is_key"]:
            key = _DECODER.decode(token["string"])
            if key in open_objects[-1] and not COMMENT_KEY.fullmatch(key):
                cause = f"The key '{clip(well_formed(key), 80)}' is repeated."
                fix = "Keep one of them, or part two cases with `}, {`."
                raise BadInput(Problem(cause, fix, path, text.count("\n", 0, token.start()) + 1))
            open_objects[-1].add(key)


def _line_finder(text: str) -> Callable[[int, Keys], int]:
    """Returns a function that gives the line of what lies under some keys of the value at a position."""
    children = cache(partial(_children, text))
    line_ends = cache(lambda: [end.start() for end in re.finditer("\n", text)])

    def line_under(position: int, keys: Keys) -> int:
        for key in keys:
            position = children(position).get(key, position)
        return bisect_left(line_ends(), position) + 1

    return line_under


def _after(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _children(text: str, start: int) -> dict[str | int, int]:
    """Returns the position of each member of the array or object that begins at `start`."""
    found: dict[str | int, int] = {}
    position = _after(SEPARATORS, text, start + 1)
    while text[start] in "[{" and text[position] not in "]}":
        key: str | int = len(found)
        if text[start] == "{":
            key, position = _DECODER.raw_decode(text, position)
        found[key] = _after(SEPARATORS, text, position)
        position = _after(SEPARATORS, text, _DECODER.raw_decode(text, found[key])[1])
    return found
