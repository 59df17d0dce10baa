"""Reads one assertion. What needs no judge gets none, and the judge gets all that the rest says."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from caliper_ci.documents.document import Keys, as_text
from caliper_ci.model import Check, CheckKind
from caliper_ci.specs.assertion_options import (
    IS_A_PATTERN_KEYS,
    MODE_KEYS,
    NEGATING_KEYS,
    WEIGHT_KEYS,
    Unclear,
    is_flag_word,
    is_mode,
    is_turned_round,
    negative_labels,
    plainly_negates,
)
from caliper_ci.specs.assertion_types import DOCUMENTED, JUDGED, PLAIN_TO_A_JUDGE, is_negative, meaning_of
from caliper_ci.specs.base import Unrunnable
from caliper_ci.specs.fields import Fields, Unused, is_nothing, snake_case
from caliper_ci.specs.typed_checks import (
    CHECKED_FILE_KEYS,
    PATTERN_FLAG_KEYS,
    PATTERN_KEYS,
    TOOL_KEYS,
    VALUE_KEYS,
    BadPattern,
    typed_check,
)
from caliper_ci.specs.unused_parts import bears_on_assertion, quoted
from caliper_ci.text.shorten import clip

WORDING_KEYS = (
    *("text", "description", "check", "rubric", "assertion", "criteria", "criterion", "statement"),
    *("expectation", "behavior", "requirement", "question"),
)
TYPE_KEYS = ("type", "kind", "op", "operator", "match")
MAX_WEIGHT = 1_000_000
OPERAND_KEYS = (*CHECKED_FILE_KEYS, *PATTERN_KEYS, *VALUE_KEYS, *TOOL_KEYS, "min", "max", "count")
OPTION_KEYS = (*MODE_KEYS, *IS_A_PATTERN_KEYS, *PATTERN_FLAG_KEYS, "target")
HOW_TO_VERIFY_KEYS = ("command", "cmd", "script", "run", "check", "verify", "verification", "threshold")
"""These say how the author's own runner grades an assertion, and leave its meaning alone."""
UNTYPED = "untyped"
DESCRIBE_IT = "Describe it in `text`, or use a type that needs no judge."
EITHER_WAY = "What follows says either what has to hold, or what must not be there"
UNWANTED = (
    "That marks it as unwanted. If what follows is worded as a prohibition, it has to hold as written."
    " Otherwise it must not hold"
)
MAYBE_UNWANTED = (
    "That may mark it as unwanted. If what follows describes a fault, it must not hold. If it is worded as"
    " a prohibition, or describes what is right, it has to hold as written"
)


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
    used_so_far, check = set(item.used), None
    try:
        check = _without_judge(item, type_name)
    except BadPattern as error:
        if is_strict and type_name in DOCUMENTED:
            raise Unrunnable(error.cause, "Correct the pattern.") from None
        _lose(item, f"an assertion, as {clip(error.cause, 200)},", "Correct the pattern.")
        if not item.has_text(*WORDING_KEYS):
            item.used.update(item.written)
            return None
    except Unclear as error:
        _lose(item, f"an assertion of type {quoted(type_name)}, as {error.cause},", error.fix)
    if check is None:
        item.used = used_so_far
        check = _for_the_judge(item, type_name)
    if check is None:
        _lose(item, f"an assertion of type {quoted(type_name)}", DESCRIBE_IT)
        item.used.update(item.written)
        return None
    return replace(check, weight=_weight(item))


def _lose(item: Fields, what: str, fix: str) -> None:
    """Counts the assertion as a lost check, for the first reason that is found."""
    if not item.unused:
        item.unused.append(Unused(item.place, what, fix, is_check=True))


def _in_full(item: dict[Any, Any]) -> dict[Any, Any]:
    """Spells out `{contains: x}`, a `config`, and a YAML sentence with a colon, which becomes a mapping."""
    keys = {snake_case(str(key)): key for key in item}
    if "type" in keys and isinstance(item.get("config"), dict):
        return {key: value for key, value in item.items() if key != "config"} | dict(item["config"])
    if "type" in keys:
        return item
    types = [key for name, key in keys.items() if _is_a_type(name, item[key], is_alone=len(item) == 1)]
    if len(types) == 1:
        [key] = types
        rest = {other: value for other, value in item.items() if other != key}
        if isinstance(item[key], dict):
            return {"type": key, **rest, **item[key]}
        if rest and isinstance(item[key], bool):  # {file_exists: false, path: a}
            return {"type": key, "expect": item[key], **rest}
        return {"type": key, **item} if "value" in rest else {"type": key, **rest, "value": item[key]}
    if len(item) == 1 and keys.keys().isdisjoint(("id", "name", *WORDING_KEYS)):
        [(key, value)] = item.items()
        return {"text": f"{key}: {value}"} if as_text(value) else {"type": key}
    return item


def _is_a_type(key: str, value: object, *, is_alone: bool) -> bool:
    """Beside other keys, `regex: true` and `match: any` are options, and `content` is an operand."""
    if key == "pattern" or meaning_of(key) is None:
        return False
    is_flag = is_flag_word(value) and (key in NEGATING_KEYS or key in IS_A_PATTERN_KEYS)
    return is_alone or not (key == "content" or is_flag or (key in MODE_KEYS and is_mode(value)))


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


def _unknown_keys(item: Fields) -> list[str]:
    """The unused keys that may reverse or alter what the assertion asks."""
    keys = (key for key in item.left_over() if key not in (*HOW_TO_VERIFY_KEYS, *WEIGHT_KEYS))
    return [key for key in keys if bears_on_assertion(item, key)]


def _without_judge(item: Fields, type_name: str) -> Check | None:
    """Returns None unless every key that bears on the check is understood."""
    meaning = meaning_of(type_name)
    check = typed_check(item, type_name, meaning) if meaning else None
    if check is None:
        return None
    name = _statement(item) or item.text("name") or check.name
    if _unknown_keys(item) or item.has_text(*(key for key in MODE_KEYS if key not in item.used)):
        return None
    return replace(check, name=name)


def _for_the_judge(item: Fields, type_name: str) -> Check | None:
    """Any key may be all that says "not", so the judge is told every one but the remarks."""
    is_known = meaning_of(type_name) is not None
    is_turned = is_turned_round(item, is_negated=is_negative(type_name))
    statement = _statement(item)
    if not statement and JUDGED.search(type_name):
        statement = item.text("value", "prompt")
    if not statement and type_name == UNTYPED:
        statement = item.text("name")
    operands = _take(item, OPERAND_KEYS)
    if not (statement or (operands and (is_known or PLAIN_TO_A_JUDGE.search(type_name)))):
        return None
    labels = negative_labels(item)
    options = _take(item, OPTION_KEYS) if is_known or operands else []
    unknown = [_told(item, key) for key in _unknown_keys(item)]  # they stay unused, and so are named
    details = [*operands, *options, *unknown, *(f"{key} {word}" for key, word in labels.items())]
    if is_turned and is_negative(type_name):
        _lose(item, f"an assertion of type {quoted(type_name)}, as it is negated twice,", DESCRIBE_IT)
    if not (is_known or details or is_turned or is_negative(type_name)):
        return judged(statement or "")
    rule = f"Assertion of type {type_name}"
    if details:
        rule += f", with {', '.join(details)}"
    if is_turned:
        rule += ", negated"
    if not statement:
        return judged(rule)
    if is_turned and not (operands or is_negative(type_name)):
        rule += ". This must not hold"
    elif is_turned or is_negative(type_name) or (labels and operands):
        rule += f". {EITHER_WAY}"
    elif any(plainly_negates(key, word) for key, word in labels.items()):
        rule += f". {UNWANTED}"
    elif labels:
        rule += f". {MAYBE_UNWANTED}"
    return judged(f"{rule}: {statement}", name=statement)


def _take(item: Fields, keys: Iterable[str]) -> list[str]:
    """Returns the unused ones of these keys with their values, for the judge, and counts them as used."""
    given = [key for key in keys if key not in item.used]
    given = [key for key in given if prose(item.peek(key)) or isinstance(item.peek(key), bool)]
    item.used.update(given)
    return [_told(item, key) for key in given]


def _told(item: Fields, key: str) -> str:
    value = item.peek(key)
    return f"{key} {prose(value) or str(value).lower()}"


def _weight(item: Fields) -> float:
    for key in (key for key in WEIGHT_KEYS if key in item.written):
        with suppress(ValueError):
            weight = float(as_text(item.get(key)) or "")
            if 0 <= weight <= MAX_WEIGHT:
                return weight
        fix = f"Give it a number from 0 to {MAX_WEIGHT:,}. Until then it counts as 1."
        item.unused.append(Unused(item.place_of(key), f"the weight under {quoted(key)}", fix))
    return 1
