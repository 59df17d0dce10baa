"""Looks for a substring or a pattern in texts."""

from collections.abc import Sequence

from caliper_ci.text.js_patterns import Search, count_matches
from caliper_ci.vally_types import Needle, Pattern


def found_in(needle: Needle, texts: Sequence[str]) -> list[bool]:
    """Whether each text has it. Raises BadInput for a pattern that is too slow."""
    if isinstance(needle, Pattern):
        return list(map(bool, count_matches([Search(needle.source, needle.flags, text) for text in texts])))
    if needle.ignores_case:
        return [needle.text.lower() in text.lower() for text in texts]
    return [needle.text in text for text in texts]


def flaw_in(texts: Sequence[str], needle: Needle, place: str, *, wanted: bool) -> str:
    """Returns nothing if all is well. `place` says where the texts are from, as in "the answer"."""
    if any(found_in(needle, texts)) == wanted:
        return ""
    return f"Nothing in {place} matches {needle}" if wanted else f"Something in {place} matches {needle}"
