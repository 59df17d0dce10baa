"""Runs users' regular expressions with limits on their size and time."""

import math

import regex

from caliper_ci.errors import BadInput, Problem

MATCH_SECONDS = 0.5
MAX_LENGTH = 2000
MAX_UNROLLED_LENGTH = 50_000
COUNTED_REPEAT = regex.compile(r"(?<=([)}\s])?)\{\s*(\d[\d\s]*)")
WITH_SLASHES = regex.compile(r"/((?:[^/\\]|\\.)++)/([gimsu]{1,5})")


def search(pattern: str, text: str) -> str | None:
    """Returns the text of the first match. An empty match gives a space, so that every match is true."""
    try:
        match = regex.search(pattern, text, timeout=MATCH_SECONDS)
    except TimeoutError:
        cause = f"The pattern '{pattern}' took over {MATCH_SECONDS} s on one text."
        fix = "Simplify it: nested repeats such as (a+)+ are the usual cause."
        raise BadInput(Problem(cause, fix)) from None
    if match is None:
        return None
    return match[0] or " "


def _unrolled_length(pattern: str) -> int:
    """Bounds the length with counted repeats written out. Compiling does that, and has no time limit."""
    repeats = [(of_group, int("".join(count.split()))) for of_group, count in COUNTED_REPEAT.findall(pattern)]
    length = len(pattern) + sum(count for of_group, count in repeats if not of_group)
    return length * math.prod(max(1, count) for of_group, count in repeats if of_group)


def why_unusable(pattern: str) -> str | None:
    """Returns the end of a sentence that starts "The pattern", or None if the pattern can be used."""
    if len(pattern) > MAX_LENGTH or _unrolled_length(pattern) > MAX_UNROLLED_LENGTH:
        return "is too large"
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        return f"is not a regular expression ({error})"
    return None


def without_slashes(pattern: str) -> tuple[str, str]:
    """Splits JavaScript's `/a/i` into a pattern and flags. With no flags, the slashes may be a path's."""
    literal = WITH_SLASHES.fullmatch(pattern)
    return (literal[1], literal[2]) if literal else (pattern, "")
