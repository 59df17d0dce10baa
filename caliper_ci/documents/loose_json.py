"""Reads JSON that an agent or a provider wrote. A value of the wrong type counts as empty."""

import json
from collections.abc import Iterator
from typing import Any

from caliper_ci.text.decoding import well_formed
from caliper_ci.text.shorten import clip

MAX_TEXT = 200_000


def json_object(source: str | bytes) -> dict[str, Any]:
    try:
        return mapping(json.loads(source))
    except (ValueError, RecursionError):
        return {}


def json_lines(log: bytes) -> Iterator[dict[str, Any]]:
    return (json_object(line.decode(errors="replace")) for line in log.splitlines())


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    """Returns a string, or the text of a list of content blocks, cut to MAX_TEXT."""
    if isinstance(value, list):
        return clip("\n".join(text(block.get("text")) for block in mappings(value)), MAX_TEXT)
    return well_formed(clip(value, MAX_TEXT)) if isinstance(value, str) else ""


def count(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0
