"""JSON, with the same limits as YAML."""

import json
import re
from functools import cache
from typing import Any

from caliper_ci.documents.document import MAX_DEPTH, MAX_VALUES, Document, Keys, decode
from caliper_ci.errors import BadInput, Problem
from caliper_ci.text.redact import well_formed

SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder(strict=False)  # a line break typed inside a string is plain enough


def load_json(path: str, content: bytes) -> Document:
    text = decode(path, content)
    too_deep = BadInput(Problem(f"Values nest over {MAX_DEPTH} deep.", "Flatten them.", path, 1))
    try:
        data = _Cleaner(path).clean(_DECODER.decode(text), MAX_DEPTH)
    except json.JSONDecodeError as error:
        fix = (
            "Look there and just before for a stray or missing comma, quote or bracket. JSON has no comments."
        )
        raise BadInput(Problem(f"Invalid JSON: {error.msg}.", fix, path, error.lineno)) from None
    except RecursionError:
        raise too_deep from None
    except ValueError:
        raise BadInput(Problem("A number is too long.", "Put it in quotes.", path, 1)) from None

    @cache
    def children(start: int) -> dict[str | int, int]:
        return _children(text, start)

    def line_of(keys: Keys) -> int:
        position = len(text) - len(text.lstrip())
        for key in keys:
            position = children(position).get(key, position)
        return text.count("\n", 0, position) + 1

    return Document(path, data, line_of)


class _Cleaner:
    """Bounds the value, and makes its strings fit to store."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._values = 0

    def clean(self, value: Any, depth: int) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise BadInput(Problem(f"The file has over {MAX_VALUES:,} values.", "Split it.", self._path, 1))
        if depth < 0:
            raise RecursionError
        if isinstance(value, dict):
            return {well_formed(key): self.clean(inner, depth - 1) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.clean(inner, depth - 1) for inner in value]
        return well_formed(value) if isinstance(value, str) else value


def _children(text: str, start: int) -> dict[str | int, int]:
    """Where each member of the array or object at `start` begins."""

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
