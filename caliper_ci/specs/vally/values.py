"""Reads single values as Vally does, and says what is wrong with one."""

import math
import re

from caliper_ci.documents.document import Keys, as_flag
from caliper_ci.specs.fields import Fields
from caliper_ci.specs.unused_parts import quoted
from caliper_ci.text.js_patterns import why_unusable
from caliper_ci.vally_types import Pattern

LEADING_FLAGS = re.compile(r"\(\?([ims]+)\)")
DURATION = re.compile(r"(?:\s*\d{1,12}(?:\.\d{0,12})?\s*(?:ms|s|m|h|d)){1,5}\s*")
DURATION_PART = re.compile(r"([\d.]+)\s*(ms|s|m|h|d)")
UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}


class BadValue(Exception):
    """A value that Vally would refuse too."""

    def __init__(self, place: Keys, cause: str, fix: str) -> None:
        self.place, self.cause, self.fix = place, cause, fix


class NotRun(Exception):
    """A grader that we cannot grade as Vally does."""

    def __init__(self, what: str, fix: str) -> None:
        """`what` follows the grader's type, as in "with `scope`"."""
        self.what, self.fix = what, fix


def bad_value(fields: Fields, key: str, flaw: str, fix: str) -> BadValue:
    return BadValue(fields.place_of(key), f"{quoted(fields.written.get(key, key))} {flaw}", fix)


def exact_text(value: object, place: Keys) -> str:
    """A text with the space around it, which counts in a substring or a pattern."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float) or value == "" or "\0" in str(value):
        key = next(key for key in reversed(place) if isinstance(key, str))
        raise BadValue(place, f"{quoted(key)} needs a text", "Give it one, in quotes.")
    return str(value)


def text(fields: Fields, key: str) -> str:
    return exact_text(fields.get(key), fields.place_of(key))


def texts(fields: Fields, key: str) -> list[str]:
    return [exact_text(item, place) for place, item in fields.items(key)]


def mapping(fields: Fields, key: str) -> Fields:
    """The mapping under a key, which may be left out."""
    value = fields.get(key)
    if not isinstance(value, dict | None):
        raise bad_value(fields, key, "is no mapping", "Write it as `key: value` lines.")
    return Fields(fields.place_of(key), value or {})


def variables(fields: Fields, key: str) -> dict[str, str]:
    found = mapping(fields, key)
    if any(not name or {"=", "\0"} & set(str(name)) for name in found.data):
        raise bad_value(fields, key, "has a name that no variable can have", "Correct it.")
    return {
        str(name): "" if value == "" else exact_text(value, [*found.place, str(name)])
        for name, value in found.data.items()
    }


def flag(fields: Fields, key: str, *, default: bool) -> bool:
    value = fields.get(key)
    found = default if value is None else as_flag(value)
    if found is None:
        raise bad_value(fields, key, "is neither true nor false", "Write one of them.")
    return found


def number(fields: Fields, key: str, *, most: float = 1e12) -> float | None:
    value = fields.get(key)
    if value is None:
        return None
    try:
        found = float(str(value))
    except ValueError:
        found = math.nan
    if not 0 <= found <= most:
        raise bad_value(fields, key, f"is no number from 0 to {most:,.0f}", "Correct it.")
    return found


def seconds(fields: Fields, key: str) -> float | None:
    value = fields.get(key)
    if value is None:
        return None
    parts = DURATION_PART.findall(str(value)) if DURATION.fullmatch(str(value)) else []
    total = sum(float(amount) * UNIT_SECONDS[unit] for amount, unit in parts)
    if not total:
        raise bad_value(fields, key, "is no length of time", "Write it with a unit, as in 90s or 5m.")
    return total


def as_pattern(value: object, place: Keys) -> Pattern:
    written = exact_text(value, place)
    flags = LEADING_FLAGS.match(written)
    found = Pattern(written[flags.end() :], flags[1]) if flags else Pattern(written)
    if flaw := why_unusable(found.source, found.flags):
        raise BadValue(place, f"the pattern {flaw}", "Correct it. Flags such as (?i) can only lead it.")
    return found


def pattern(fields: Fields, key: str) -> Pattern:
    return as_pattern(fields.get(key), fields.place_of(key))


def refuse_other_keys(fields: Fields) -> None:
    """Any key of a grader may change what it asks, so one that was not read keeps it from running."""
    for key in fields.left_over():
        written = str(fields.written[key])
        if not written.startswith("_") and fields.peek(key) is not None:
            raise NotRun(f"with {quoted(written)}", "Remove that key, or put it in a grader of its own.")
