"""Reads one assertion. What needs no judge gets none, and the judge gets all that the rest says."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from caliper_ci.documents.document import Keys, as_text
from caliper_ci.model import Check, CheckKind
from caliper_ci.specs.assertion_types import DOCUMENTED, JUDGED, PLAIN_TO_A_JUDGE, is_negative, meaning_of
from caliper_ci.specs.base import Unrunnable
from caliper_ci.specs.fields import Fields, Unused, is_nothing, snake_case
from caliper_ci.specs.typed_checks import (
    CHECKED_FILE_KEYS,
    PATTERN_KEYS,
    TOOL_KEYS,
    VALUE_KEYS,
    BadPattern,
    is_turned_round,
    typed_check,
)
from caliper_ci.specs.unused_parts import quoted
from caliper_ci.text.shorten import clip

WORDING_KEYS = (
    *("text", "description", "check", "rubric", "assertion", "criteria", "criterion", "statement"),
    *("expectation", "behavior", "requirement", "question"),
)
TYPE_KEYS = ("type", "kind", "op", "operator")
WEIGHT_KEYS = ("weight", "max_score", "points")
MAX_WEIGHT = 1_000_000
OPERAND_KEYS = (*CHECKED_FILE_KEYS, *PATTERN_KEYS, *VALUE_KEYS, *TOOL_KEYS, "min", "max", "count")
UNTYPED = "untyped"
DESCRIBE_IT = "Describe it in `text`, or use a type that needs no judge."
EITHER_WAY = "What follows says either what has to hold, or what must not be there"


def judged(statement: str, name: str | None = None) -> Check:
    return Check(name or statement, CheckKind.JUDGED, (statement,))


def prose(value: object) -> str | None:
    if value and isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    return as_text(value)


def read_assertion(case: Fields, place: Keys, value: object, *, is_strict: bool = True) -> Check | None:
    """Returns None for one that is blank, or that cannot be graded, which is then among the case's unused.

    If `is_strict`, a broken pattern under a documented type raises Unrunnable.
    """
    if is_nothing(value):
        return None
    if not isinstance(value, dict):
        text = as_text(value)
        if text is None:
            case.unused.append(Unused(place, "an assertion that is no text", DESCRIBE_IT, is_check=True))
            return None
        # `file_exists: a.txt` has a type. A plain word before the colon only starts a sentence.
        kind, _, operand = text.partition(":")
        if "_" not in kind or not operand.strip() or not meaning_of(snake_case(kind)):
            return judged(text)
        value = {"type": kind, "value": operand.strip()}
    item = case.part(place, _in_full(value), is_assertion=True)
    type_name = _type_of(item)
    try:
        check = _without_judge(item, type_name) or _for_the_judge(item, type_name)
    except BadPattern as error:
        if is_strict and type_name in DOCUMENTED:
            raise Unrunnable(error.cause, "Correct the pattern.") from None
        return _lose(item, f"an assertion, as {clip(error.cause, 200)},", "Correct the pattern.")
    if check is None:
        return _lose(item, f"an assertion of type {quoted(type_name)}", DESCRIBE_IT)
    return replace(check, weight=_weight(item))


def _lose(item: Fields, what: str, fix: str) -> Check | None:
    item.used.update(item.written)
    item.unused.append(Unused(item.place, what, fix, is_check=True))
    return None


def _in_full(item: dict[Any, Any]) -> dict[Any, Any]:
    """Spells out `{contains: x}`, a `config`, and a YAML sentence with a colon, which becomes a mapping."""
    keys = {snake_case(str(key)): key for key in item}
    if "type" in keys and isinstance(item.get("config"), dict):
        return {key: value for key, value in item.items() if key != "config"} | dict(item["config"])
    if "type" in keys:
        return item
    types = [key for name, key in keys.items() if meaning_of(name) and name not in ("pattern", "content")]
    if len(types) == 1 or (len(item) == 1 and "content" in keys):
        [key] = types or item
        rest = {other: value for other, value in item.items() if other != key}
        operand = item[key]
        return {"type": key, **rest, **(operand if isinstance(operand, dict) else {"value": operand})}
    if len(item) == 1 and keys.keys().isdisjoint(("id", "name", *WORDING_KEYS)):
        [(key, value)] = item.items()
        return {"text": f"{key}: {value}"} if as_text(value) else {"type": key}
    return item


def _type_of(item: Fields) -> str:
    """Another key than `type` counts only if it holds a type that we know."""
    written = snake_case(item.text("type") or UNTYPED)
    if written == "transcript_check" and item.has_text("check"):
        written = UNTYPED
    for key in (*TYPE_KEYS, "check"):
        if written == UNTYPED and meaning_of(snake_case(as_text(item.peek(key)) or "")):
            written = snake_case(item.text(key) or "")
    return written


def _statement(item: Fields) -> str | None:
    return item.text(*(key for key in WORDING_KEYS if key not in item.used))


def _without_judge(item: Fields, type_name: str) -> Check | None:
    meaning = meaning_of(type_name)
    used_so_far = set(item.used)
    check = typed_check(item, type_name, meaning) if meaning else None
    if check is None:
        item.used = used_so_far
        return None
    return replace(check, name=_statement(item) or item.text("name") or check.name)


def _for_the_judge(item: Fields, type_name: str) -> Check | None:
    """The type or a flag may be all that says "not", so the judge is told those, and every operand."""
    is_known = meaning_of(type_name) is not None
    is_turned = is_turned_round(item)
    statement = _statement(item)
    if not statement and JUDGED.search(type_name):
        statement = item.text("value", "prompt")
    if not statement and type_name == UNTYPED:
        statement = item.text("name")
    given = [key for key in OPERAND_KEYS if key not in item.used and prose(item.peek(key))]
    operands = ", ".join(f"{key} {prose(item.get(key))}" for key in given)
    if not (statement or (operands and (is_known or PLAIN_TO_A_JUDGE.search(type_name)))) or (
        is_turned and is_negative(type_name)
    ):
        return None
    if not (is_known or operands or is_turned or is_negative(type_name)):
        return judged(statement or "")
    rule = f"Assertion of type {type_name}"
    if operands:
        rule += f", with {operands}"
    if is_turned:
        rule += ", negated"
    if statement and is_turned and not operands:
        rule += ". This must not hold"
    elif statement and (is_turned or is_negative(type_name)):
        rule += f". {EITHER_WAY}"
    return judged(f"{rule}: {statement}" if statement else rule, name=statement)


def _weight(item: Fields) -> float:
    for key in (key for key in WEIGHT_KEYS if key in item.written):
        with suppress(ValueError):
            weight = float(as_text(item.get(key)) or "")
            if 0 <= weight <= MAX_WEIGHT:
                return weight
        fix = f"Give it a number from 0 to {MAX_WEIGHT:,}. Until then it counts as 1."
        item.unused.append(Unused(item.place_of(key), f"the weight under {quoted(key)}", fix))
    return 1
