"""Users' regular expressions, with a time limit."""

import math

import regex

from caliper_ci.errors import BadInput, Problem

MATCH_SECONDS = 0.5
MAX_LENGTH = 2000
MAX_UNROLLED_LENGTH = 50_000
COUNTED_REPEAT = regex.compile(r"(?<=([)}\s])?)\{\s*(\d[\d\s]*)")


def search(pattern: str, text: str) -> str | None:
    """The text of the first match, or a space for an empty one, so that a match is always true."""
    try:
        match = regex.search(pattern, text, timeout=MATCH_SECONDS)
    except TimeoutError:
        cause = f"The pattern '{pattern}' took over {MATCH_SECONDS} s on one text."
        raise BadInput(
            Problem(cause, "Simplify it: nested repeats such as (a+)+ are the usual cause.")
        ) from None
    return (match[0] or " ") if match else None


def _unrolled_length(pattern: str) -> int:
    """At most. Compiling unrolls counted repeats, and has no time limit."""
    repeats = [(of_group, int("".join(count.split()))) for of_group, count in COUNTED_REPEAT.findall(pattern)]
    length = len(pattern) + sum(count for of_group, count in repeats if not of_group)
    return length * math.prod(max(1, count) for of_group, count in repeats if of_group)


def why_unusable(pattern: str) -> str | None:
    """Completes "the pattern …"."""
    if len(pattern) > MAX_LENGTH or _unrolled_length(pattern) > MAX_UNROLLED_LENGTH:
        return "is too large"
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        return f"is not a regular expression ({error})"
    return None
