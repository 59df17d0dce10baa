"""Reads the keys of an assertion that turn it round, or say how its operands are to be looked for."""

import re
from dataclasses import dataclass

from caliper_ci.documents.document import as_flag, as_list, as_text
from caliper_ci.model import CheckKind
from caliper_ci.specs.assertion_types import MUST_NOT, Meaning, says_not
from caliper_ci.specs.fields import Fields, snake_case
from caliper_ci.specs.key_roles import Role, role_of

ABSENCE_KEYS = {
    **dict.fromkeys(("absent", "forbidden", "must_not", "should_not", "should_not_match"), True),
    **dict.fromkeys(("should_exist", "should_contain", "exists", "present", "found", "called"), False),
}
"""With each key, the answer that asks for an absence. Beside a negated type, that only says it again."""
NEGATING_KEYS = {
    **ABSENCE_KEYS,
    **dict.fromkeys(("negate", "negated", "not", "invert", "inverted", "inverse", "negative"), True),
    **dict.fromkeys(("expect", "should_match", "must_match", "match", "matches"), False),
}
"""With each key, the answer that turns the assertion round."""
NEGATING_OPERAND_KEYS = ("expected", "value", "contains")
"""Beside another operand, a no under one of these turns the assertion round."""
IS_A_PATTERN_KEYS = {
    **dict.fromkeys(("regex", "regexp", "pattern", "is_regex", "use_regex"), True),
    **dict.fromkeys(("literal", "fixed_string"), False),
}
"""With each key, the answer that makes the operand a pattern."""
MODE_KEYS = ("match", "mode", "match_type", "match_mode", "op", "operator", "logic", "condition", "polarity")
TAKES_ANY = {**dict.fromkeys(("any", "any_of", "or"), True), **dict.fromkeys(("all", "all_of", "and"), False)}
IS_A_PATTERN = {"regex": True, "regexp": True, "literal": False, "substring": False}
IDLE_MODES = frozenset({"contains", "includes", "matches", "present", "positive"})
NONE_OF_THEM = ("none", "none_of")
POLARITY_KEYS = (*MODE_KEYS, "expect", "expected", "should", "must", "assert", "presence")
"""A negative word under one of these negates. Under a label, it may only name a topic."""
KIND_KEY = re.compile(r"(.*_)?(kind|type)")
TOPIC_WORDS = frozenset({"missing", "no", "without"})
VAGUE_WORDS = TOPIC_WORDS | {"negative"}
FREE_TEXT_KEYS = ("id", "name", "title", "description", "note", "notes", "comment", "reason", "trap")
MOST_KEYS = ("max", "max_count", "max_calls", "at_most", "count", "times")
LEAST_KEYS = ("min", "min_count", "min_calls", "at_least")
WEIGHT_KEYS = ("weight", "max_score", "points")
FLAG_WORDS = ("true", "false", "yes", "no")


@dataclass
class Unclear(Exception):
    """Raised for an assertion that could be read in two ways."""

    cause: str
    fix: str = "Use one type that says it, such as `not_contains` for none of the texts."


def is_flag_word(value: object) -> bool:
    """Whether it is a yes or a no in words. A 0 or a 1 is as likely a count."""
    return isinstance(value, bool | str) and str(value).strip().lower() in FLAG_WORDS


def is_mode(value: object) -> bool:
    word = _word(value)
    return is_flag_word(value) or word in {*TAKES_ANY, *IS_A_PATTERN, *IDLE_MODES} or says_not(word)


def _word(value: object) -> str:
    return snake_case(as_text(value) or "")


def is_turned_round(item: Fields, *, is_negated: bool, has_operand: bool = False) -> bool:
    """Whether a flag such as `negate` asks for the opposite of its type. Take its operand first."""
    flags = {key: as_flag(item.peek(key)) for key in NEGATING_KEYS}
    for key in NEGATING_OPERAND_KEYS:
        value = item.peek(key)
        if (has_operand and is_flag_word(value)) or (key == "expected" and isinstance(value, bool)):
            flags[key] = as_flag(value)
    said = {key: flag for key, flag in flags.items() if flag is not None and key not in item.used}
    item.used.update(said)
    turning = [key for key, flag in said.items() if flag is NEGATING_KEYS.get(key, False)]
    return any(not (is_negated and key in ABSENCE_KEYS) for key in turning)


def negative_labels(item: Fields) -> dict[str, str]:
    """Returns the keys whose value marks the assertion as unwanted, as in `kind: forbidden`, with that."""
    found = {}
    for key in item.left_over():
        value = item.peek(key)
        is_label = role_of(key, value) in (Role.REMARK, Role.LABEL) and not key.startswith("_")
        if key not in POLARITY_KEYS and (not is_label or key in FREE_TEXT_KEYS):
            continue
        if words := [word for word in map(_word, as_list(value)) if _may_negate(key, word)]:
            found[key] = words[0]
    item.used.update(found)
    penalties = {key: as_text(item.peek(key)) or "" for key in WEIGHT_KEYS}
    return found | {key: weight for key, weight in penalties.items() if weight[:1] == "-" and weight[1:]}


def with_options(item: Fields, meaning: Meaning, operands: int) -> Meaning:
    """Returns the type's meaning as the assertion's other keys change it. Raises Unclear."""
    is_turned = is_turned_round(item, is_negated=meaning.is_negated, has_operand=True)
    if is_turned and meaning.is_negated:
        raise Unclear("it is negated twice")  # that may say the same thing again, or undo it
    meaning = _with_modes(item, meaning)
    labels = negative_labels(item)
    says_absent = _allows_none(item) or any(plainly_negates(key, word) for key, word in labels.items())
    is_negated = meaning.is_negated or is_turned or says_absent
    if labels and not is_negated:
        raise Unclear("its label or weight may negate it")
    takes_all = meaning.takes_all or (is_turned and not meaning.takes_any)
    if is_negated and takes_all and operands > 1:
        raise Unclear('it may mean "none of them" or "not all of them"')
    return meaning._replace(is_negated=is_negated)


def _may_negate(key: str, word: str) -> bool:
    if key in POLARITY_KEYS or KIND_KEY.fullmatch(key):
        return says_not(word) or (key in MODE_KEYS and word in NONE_OF_THEM)
    return says_not(word) and TOPIC_WORDS.isdisjoint(word.split("_"))  # as in `category: missing_file`


def plainly_negates(key: str, word: str) -> bool:
    """Whether a negative label leaves no doubt. `kind: negative` may only say that the input is bad."""
    if KIND_KEY.fullmatch(key):
        return VAGUE_WORDS.isdisjoint(word.split("_"))
    return key in POLARITY_KEYS or bool(MUST_NOT.fullmatch(word))


def _with_modes(item: Fields, meaning: Meaning) -> Meaning:
    is_a_pattern = None
    for key in (key for key in item.left_over() if key in MODE_KEYS or key in IS_A_PATTERN_KEYS):
        word, flag = _word(item.peek(key)), as_flag(item.peek(key))
        if key in IS_A_PATTERN_KEYS and flag is not None:
            is_a_pattern = flag is IS_A_PATTERN_KEYS[key]
        elif key in MODE_KEYS and word in IS_A_PATTERN:
            is_a_pattern = IS_A_PATTERN[word]
        elif key in MODE_KEYS and word in TAKES_ANY:
            meaning = meaning.taking(takes_any=TAKES_ANY[word])
        elif key not in MODE_KEYS or word not in IDLE_MODES:
            continue
        item.used.add(key)
    if is_a_pattern is None:
        return meaning
    if meaning.kind in (CheckKind.CONTAINS, CheckKind.MATCHES):
        return meaning._replace(kind=CheckKind.MATCHES if is_a_pattern else CheckKind.CONTAINS)
    if is_a_pattern is not (meaning.kind is CheckKind.TOOL_USE):
        raise Unclear("its type takes another kind of operand", "Remove the option.")
    return meaning


def _allows_none(item: Fields) -> bool:
    """Reads `max: 0`. Of the other bounds, only `min: 1` is used, since it changes nothing."""
    zeros = [key for key in MOST_KEYS if as_text(item.peek(key)) == "0"]
    idle = "0" if zeros else "1"
    item.used.update(zeros, (key for key in LEAST_KEYS if as_text(item.peek(key)) == idle))
    return bool(zeros)
