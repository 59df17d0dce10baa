"""Picks out the words by which two texts differ, so that a reader need not hunt for them."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Marked(NamedTuple):
    """A text in three parts."""

    before: str
    changed: str = ""
    after: str = ""


def mark_changes(one: str, other: str, gist: Callable[[str], str] = str) -> tuple[Marked, Marked]:
    """Marks all from the first word whose `gist` differs to the last."""
    words = [re.findall(r"\s+|\S+", text) for text in (one, other)]
    first, second = (list(map(gist, each)) for each in words)
    start = _shared_start(first, second)
    end = _shared_start(first[start:][::-1], second[start:][::-1])

    def marked(own: Sequence[str]) -> Marked:
        stop = len(own) - end
        return Marked("".join(own[:start]), "".join(own[start:stop]), "".join(own[stop:]))

    return marked(words[0]), marked(words[1])


def _shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    shorter = min(len(one), len(other))
    return next((place for place in range(shorter) if one[place] != other[place]), shorter)
