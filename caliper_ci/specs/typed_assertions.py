"""Assertions that need no judge: substrings, patterns, tool calls and files."""

import re
from collections.abc import Mapping
from typing import Any

from caliper_ci.model import Check, CheckKind
from caliper_ci.specs.cases import Unrunnable, as_list, as_text
from caliper_ci.text.patterns import why_unusable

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
ANSWER_KINDS = (CheckKind.CONTAINS_ANY, *AS_PATTERN, *AS_PATTERN.values())


def type_of(item: Mapping[Any, Any]) -> str:
    written = item.get("check") if item.get("type") == "transcript_check" else item.get("type", "untyped")
    return str(written).strip().lower().replace("-", "_")


def statement_of(item: Mapping[Any, Any]) -> str | None:
    texts = filter(None, (as_text(item.get(key)) for key in PROSE_KEYS))
    return next((text for text in texts if text not in TYPES), None)


def typed_check(item: Mapping[Any, Any]) -> Check | None:
    type_name = type_of(item)
    kind = TYPES.get(type_name)
    given = [key for key in (*FILE_KEYS, *OPERAND_KEYS) if item.get(key) is not None]
    key = given[0] if given else ""
    if key in FILE_KEYS and (kind is not CheckKind.FILE_EXISTS or len(given) > 1):
        return None  # it is about a file's content, and not the answer
    operands = tuple(str(value) for value in as_list(item.get(key)) if as_text(value))
    tool = as_text(item.get("tool")) or ""
    if kind is None or not (operands or (tool and kind is CheckKind.TOOL_USE)):
        return None
    kind = AS_PATTERN.get(kind, kind) if key == "pattern" else kind
    for pattern in operands if kind in PATTERN_KINDS else ():
        if flaw := why_unusable(pattern):
            raise Unrunnable(f"its pattern '{pattern}' {flaw}", "Correct the pattern.")
    name = (
        statement_of(item)
        or as_text(item.get("name"))
        or f"{type_name}: {', '.join(filter(None, (tool, *operands)))}"
    )
    if kind is CheckKind.FILE_EXISTS:
        operands = tuple(f"{path}*" if path.endswith("/") else path for path in operands)
    elif kind in ANSWER_KINDS and _ignores_case(item):
        kind, operands = _caseless(kind, operands)
    return Check(name, kind, ("|".join(operands), tool) if kind is CheckKind.TOOL_USE else operands)


def _ignores_case(item: Mapping[Any, Any]) -> bool:
    asked = item.get("ignore_case") or item.get("case_insensitive") or item.get("flags") == "i"
    return bool(asked) or item.get("case_sensitive") is False


def _caseless(kind: CheckKind, operands: tuple[str, ...]) -> tuple[CheckKind, tuple[str, ...]]:
    patterns = operands if kind in PATTERN_KINDS else tuple(map(re.escape, operands))
    if kind is CheckKind.CONTAINS_ANY:
        kind, patterns = CheckKind.MATCHES, ("|".join(patterns),)
    return AS_PATTERN.get(kind, kind), tuple(f"(?i){pattern}" for pattern in patterns)
