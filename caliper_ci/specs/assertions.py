"""Reads the checks of an evals.json case. There is no standard, so this follows what people write."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from caliper_ci.documents.document import as_list, as_text, first
from caliper_ci.model import Check, CheckKind
from caliper_ci.specs.base import Unrunnable
from caliper_ci.specs.cases import Case
from caliper_ci.text.patterns import why_unusable

LIST_KEYS = ("expectations", "assertions", "expected_behavior", "expected_behaviors")
HOME_MADE_KEYS = ("expected_chat_output", "expected_repo_state", "must_contain", "must_not_contain")
LEAD_INS = {
    "forbidden_behaviors": "The agent does not do this",
    "must_include": "The answer includes this",
    "must_not_include": "The answer does not include this",
}
REFERENCE_KEYS = ("expected_output", "ground_truth")
GRADING_KEYS = (*LIST_KEYS, *HOME_MADE_KEYS, *LEAD_INS, *REFERENCE_KEYS)
# These keys are too common to tell an eval file by, so they are read only where a case has nothing else.
SPARE_LIST_KEYS = (
    *("checks", "criteria", "success_criteria", "rubric"),
    *("expectation", "expected_outputs", "expected_actions"),
)
SPARE_REFERENCE_KEYS = ("expected", "expected_outcome", "expected_result", "expected_answer")
JUDGE_TYPE = re.compile("llm|judge|rubric|semantic")

PROSE_KEYS = ("text", "description", "check", "rubric", "assertion", "criteria", "criterion", "statement")
OPERAND_KEYS = ("pattern", "phrase", "value", "values")
FILE_KEYS = ("path", "file")
TYPES = {
    **dict.fromkeys(["contains", "contains_all", "contains_phrase", "content_includes"], CheckKind.CONTAINS),
    **dict.fromkeys(["must_contain", "response_contains"], CheckKind.CONTAINS),
    **dict.fromkeys(["contains_any", "content_includes_any"], CheckKind.CONTAINS_ANY),
    **dict.fromkeys(["not_contains", "excludes_any", "must_not_contain"], CheckKind.LACKS),
    **dict.fromkeys(["contains_pattern", "content", "regex"], CheckKind.MATCHES),
    **dict.fromkeys(["not_contains_pattern", "not_content", "not_regex"], CheckKind.NEVER_MATCHES),
    **dict.fromkeys(["tool_use", "tool_invocation_matches"], CheckKind.TOOL_USE),
    "file_exists": CheckKind.FILE_EXISTS,
}
AS_PATTERN = {CheckKind.CONTAINS: CheckKind.MATCHES, CheckKind.LACKS: CheckKind.NEVER_MATCHES}
PATTERN_KINDS = (CheckKind.MATCHES, CheckKind.NEVER_MATCHES, CheckKind.TOOL_USE)

Unsupported = str
"""The type of an assertion that we cannot grade."""


def read_checks(case: Case, common: object) -> tuple[list[Check], list[Unsupported], str]:
    """Returns a case's checks, the types that cannot be graded, and its description of success.

    `common` is the file's `common_assertions`. If there is no other check, the description becomes one.
    """
    found = [item for key in (*LIST_KEYS, *HOME_MADE_KEYS) for item in _read_key(key, case.get(key))]
    for key, lead_in in LEAD_INS.items():
        found += [judged(f"{lead_in}: {text}") for text in map(_prose, as_list(case.get(key))) if text]
    if not found:
        found = [item for key in SPARE_LIST_KEYS for item in _read_key(key, case.get(key))]
    reference = first(_prose(case.get(key)) for key in REFERENCE_KEYS)
    if not found and not reference:
        reference = first(_prose(case.get(key)) for key in SPARE_REFERENCE_KEYS)
    if reference and not any(isinstance(item, Check) for item in found):
        found.append(judged(f"The outcome fits this description: {reference}", name=reference))
        reference = None
    if script := case.text("expected_script"):
        found.append(Check(f"Uses {script}", CheckKind.RUNS_SCRIPT, (script,)))
    found += _read_key("assertions", common)
    checks = list(dict.fromkeys(item for item in found if isinstance(item, Check)))
    return checks, [item for item in found if isinstance(item, Unsupported)], reference or ""


def _prose(value: object) -> str | None:
    if value and isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return as_text(value)


def judged(statement: str, name: str | None = None) -> Check:
    return Check(name or statement, CheckKind.JUDGED, (statement,))


def _read_key(key: str, value: object) -> Iterator[Check | Unsupported]:
    if key in TYPES:  # must_contain: [a, b]
        for operand in as_list(value):
            yield _typed_check({"type": key, "value": operand}) or key
    elif isinstance(value, dict) and value.keys().isdisjoint(("type", *PROSE_KEYS)):
        for kind, operand in value.items():  # {contains: a, regex: b}
            yield _typed_check({"type": kind, "value": operand}) or str(kind)
    else:
        for item in as_list(value):
            if isinstance(item, dict):
                yield _from_mapping(item)
            elif text := as_text(item):
                yield _from_text(text)
            elif item not in (None, ""):
                yield "untyped"


def _from_text(text: str) -> Check:
    """Reads `file_exists: a.txt` as a typed check. A plain word before the colon only starts a sentence."""
    kind, _, operand = text.partition(":")
    if "_" in kind and (check := _typed_check({"type": kind, "value": operand})):
        return check
    return judged(text)


def _from_mapping(item: Mapping[Any, Any]) -> Check | Unsupported:
    """Reads one assertion. One of an unknown type is judged by its prose, and never executed."""
    if len(item) == 1 and item.keys().isdisjoint(("type", "id", "name", *PROSE_KEYS)):
        [(key, value)] = item.items()  # {"contains": "x"}, or a YAML sentence with a colon
        if check := _typed_check({"type": key, "value": value}):
            return check
        return judged(f"{key}: {value}") if as_text(value) else str(key)
    if check := _typed_check(item):
        return check
    type_name = _type_of(item)
    prose = _statement_of(item)
    operands = ", ".join(f"{key} {_prose(item[key])}" for key in (*FILE_KEYS, *OPERAND_KEYS) if item.get(key))
    if type_name in TYPES and (prose or operands):
        # The type may be all that says "not", and only the judge sees inside the agent's files.
        rule = f"Assertion of type {type_name}"
        if operands:
            rule += f", with {operands}"
        return judged(f"{rule}: {prose}" if prose else rule, name=prose)
    if not prose and JUDGE_TYPE.search(type_name):
        prose = as_text(item.get("value")) or as_text(item.get("prompt"))
    if not prose and "type" not in item:
        prose = as_text(item.get("name"))
    return judged(prose) if prose else type_name


def _type_of(item: Mapping[Any, Any]) -> str:
    written = item.get("type", "untyped")
    if written == "transcript_check":
        written = item.get("check")
    return str(written).strip().lower().replace("-", "_")


def _statement_of(item: Mapping[Any, Any]) -> str | None:
    texts = (as_text(item.get(key)) for key in PROSE_KEYS)
    return first(text for text in texts if text not in TYPES)


def _typed_check(item: Mapping[Any, Any]) -> Check | None:
    """Returns a check that needs no judge, or None if the assertion cannot be one."""
    type_name = _type_of(item)
    kind = TYPES.get(type_name)
    given = [key for key in (*FILE_KEYS, *OPERAND_KEYS) if item.get(key) is not None]
    key = first(given) or ""
    if key in FILE_KEYS and (kind is not CheckKind.FILE_EXISTS or len(given) > 1):
        return None  # the assertion is about a file's content, and not the answer
    operands = tuple(str(value) for value in as_list(item.get(key)) if as_text(value))
    tool = as_text(item.get("tool")) or ""
    if kind is None or not (operands or (tool and kind is CheckKind.TOOL_USE)):
        return None
    if key == "pattern":
        kind = AS_PATTERN.get(kind, kind)
    for operand in operands:
        if kind in PATTERN_KINDS and (flaw := why_unusable(operand)):
            raise Unrunnable(f"its pattern '{operand}' {flaw}", "Correct the pattern.")
    default_name = f"{type_name}: {', '.join(filter(None, (tool, *operands)))}"
    if kind is CheckKind.TOOL_USE:
        operands = ("|".join(operands), tool)
    elif kind is CheckKind.FILE_EXISTS:
        operands = tuple(f"{path}*" if path.endswith("/") else path for path in operands)
    elif _ignores_case(item):
        kind, operands = _caseless(kind, operands)
    return Check(_statement_of(item) or as_text(item.get("name")) or default_name, kind, operands)


def _ignores_case(item: Mapping[Any, Any]) -> bool:
    asked = item.get("ignore_case") or item.get("case_insensitive") or item.get("flags") == "i"
    return bool(asked) or item.get("case_sensitive") is False


def _caseless(kind: CheckKind, operands: tuple[str, ...]) -> tuple[CheckKind, tuple[str, ...]]:
    """Turns a check on the answer into one by patterns that ignore case."""
    if kind not in PATTERN_KINDS:
        operands = tuple(map(re.escape, operands))
    if kind is CheckKind.CONTAINS_ANY:
        return CheckKind.MATCHES, (f"(?i){'|'.join(operands)}",)
    return AS_PATTERN.get(kind, kind), tuple(f"(?i){pattern}" for pattern in operands)
