"""Reads JSON, with the same limits as YAML."""

import json
import re
from functools import cache, partial
from itertools import count
from typing import Any

from caliper_ci.documents.document import MAX_DEPTH, MAX_VALUES, Document, Keys, decode
from caliper_ci.errors import BadInput, Problem
from caliper_ci.text.decoding import well_formed

HOW_TO_MEND = (
    "Look there and just before for a stray or missing comma, quote or bracket. JSON has no comments."
)
SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder(strict=False)  # a line break typed inside a string is plain enough


def load_json(path: str, content: bytes) -> Document:
    text = decode(path, content)
    try:
        data = _cleaned(path, _DECODER.decode(text))
    except json.JSONDecodeError as error:
        raise BadInput(Problem(f"Invalid JSON: {error.msg}.", HOW_TO_MEND, path, error.lineno)) from None
    except RecursionError:
        raise BadInput(Problem(f"Values nest over {MAX_DEPTH} deep.", "Flatten them.", path, 1)) from None
    except ValueError:
        raise BadInput(Problem("A number is too long.", "Put it in quotes.", path, 1)) from None
    children = cache(partial(_children, text))

    def line_of(keys: Keys) -> int:
        position = len(text) - len(text.lstrip())
        for key in keys:
            position = children(position).get(key, position)
        return text.count("\n", 0, position) + 1

    return Document(path, data, line_of)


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


def _children(text: str, start: int) -> dict[str | int, int]:
    """Returns the position of each member of the array or object that begins at `start`."""

    def skip(position: int) -> int:
        match = SEPARATORS.match(text, position)
        return match.end() if match else position

    found: dict[str | int, int] = {}
    position = skip(start + 1)
    while text[start] in "[{" and text[position] not in "]}":
        key: str | int = len(found)
        if text[start] == "{":
            key, position = _DECODER.raw_decode(text, position)
        found[key] = skip(position)
        position = skip(_DECODER.raw_decode(text, found[key])[1])
    return found
