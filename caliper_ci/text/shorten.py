"""Shortens long texts and lists, and says how much was left out."""

import re
from collections.abc import Sequence

CUT = re.compile(r"( \[… [\d,]+ characters cut …\] | \[cut\] )")


def clip(text: str, limit: int) -> str:
    """Returns about `limit` characters of `text`: both ends, since errors and conclusions come last."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [… {len(text) - 2 * half:,} characters cut …] {text[-half:]}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """Returns the first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
