"""Says what a key that no reader used may hold, going by its words and the shape of its value."""

import re
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from caliper_ci.documents.document import as_flag, as_list
from caliper_ci.specs import spellings


class Role(Enum):
    REMARK = auto()
    LABEL = auto()
    """Unlike a remark, a label may have checks within it, as `metadata` may."""
    SENTENCES = auto()
    CHECK = auto()
    LIKE_A_CHECK = auto()
    THRESHOLD = auto()
    KEYWORDS = auto()
    FIGURE = auto()
    START_FOLDER = auto()
    SETTING = auto()
    TURN = auto()
    FIXTURE = auto()
    UNKNOWN_COLLECTION = auto()
    UNKNOWN_NUMBER = auto()
    UNKNOWN_TEXT = auto()


def _named(shape: str, words: str) -> Callable[[str], object]:
    return re.compile(shape.format("|".join(words.split()))).search


def _exactly(words: str) -> Callable[[str], object]:
    return _named("^({})$", words)


def _starts(words: str) -> Callable[[str], object]:
    return _named("^({})", words)


def _ends(words: str) -> Callable[[str], object]:
    return _named("(^|_)({})s?$", words)


def _has(words: str) -> Callable[[str], object]:
    return _named(r"(^|_)({})s?\d*(_|$)", words)


def _anything(value: object) -> bool:
    return True


def _a_list(value: object) -> bool:
    return isinstance(value, list)


def _a_collection(value: object) -> bool:
    return isinstance(value, list | dict)


def _a_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _a_number_or_flag(value: object) -> bool:
    return isinstance(value, int | float)


def _no_flag(value: object) -> bool:
    return as_flag(value) is None


def _no_statement(value: object) -> bool:
    return not (_a_list(value) or (isinstance(value, str) and " " in value))


def _sentences(value: object) -> bool:
    return _a_list(value) and any(" " in str(item) for item in as_list(value))


class _Rule(NamedTuple):
    role: Role
    key: Callable[[str], object]
    value: Callable[[object], bool] = _anything


_OWN = _starts(r"_ \$ # // x_ why_")
_DEMAND = _starts("must should forbid banned prohibited disallowed unexpected")
_WISH = _starts("expect required must should forbid")
_REMARK = _ends(
    "id type version tag note comment reason rationale description desc explanation remark changelog schema"
)
_CHECK = _has(
    "expect expected expectation assert assertion check must should criteria criterion rubric forbid"
    " forbidden banned prohibited disallowed required requirement grader judge verify validation contain"
    " regex match fail pass max min not never avoid"
)
_RESULT = _ends(
    "answer gold golden solution stdout stderr (exit|return|status)_?code exit_status"
    " (word|char|character|line|sentence|length)_limit"
)
_LABEL = _ends(
    "name title slug label summary why purpose intent goal category categories kind group family area topic"
    " domain service theme focus scope dimension suite split tier level difficulty complexity priority"
    " severity risk confidence status author owner source origin issue url link date created"
    " updated at by license language lang locale model metadata meta paired_with scenario capability"
    " trap test mode evidence keyword persona platform cover"
)
_FIGURE = _ends("output result response value total sum length row line word (row|line|word|item)_count")

RULES = (
    # Names that leave no doubt.
    _Rule(Role.REMARK, _OWN),
    _Rule(Role.SETTING, _exactly("max_turns max_tokens max_attempts max_retries max_budget_usd")),
    _Rule(Role.LABEL, _exactly("judge_model grader_model metric")),
    _Rule(Role.FIGURE, _exactly("pass_threshold"), _a_number),
    _Rule(Role.LIKE_A_CHECK, _exactly("judge graders"), _no_statement),  # a model's name, or its settings
    _Rule(Role.CHECK, spellings.is_check_key),
    _Rule(Role.CHECK, _exactly(" ".join([*spellings.SHARED_CHECK_KEYS, spellings.EXPECTED_SKILL_KEY]))),
    # The first word outweighs the last: `banned_tags` is a check, and `check_type` a remark.
    _Rule(Role.CHECK, _DEMAND, _no_flag),
    _Rule(Role.CHECK, _WISH, _a_list),
    _Rule(Role.THRESHOLD, _WISH, _a_number_or_flag),
    _Rule(Role.LIKE_A_CHECK, _WISH),
    _Rule(Role.REMARK, _REMARK),
    # Any word may say what a key is for.
    _Rule(Role.CHECK, _CHECK, _a_list),
    _Rule(Role.THRESHOLD, _CHECK, _a_number_or_flag),
    _Rule(Role.LIKE_A_CHECK, _CHECK),
    _Rule(Role.LIKE_A_CHECK, _RESULT),
    _Rule(Role.START_FOLDER, _has("scaffold template starter project app cwd workdir")),
    _Rule(Role.SETTING, _has("setup teardown cleanup config setting option timeout allowed tool")),
    _Rule(
        Role.TURN, _has("turn follow followup reply replies message conversation history prompt user system")
    ),
    _Rule(
        Role.FIXTURE,
        _has("file fixture input attachment data workspace repo dir folder path context env mock"),
    ),
    # A label is one only while it holds no more than a label does.
    _Rule(Role.KEYWORDS, _ends("keyword"), _a_list),
    _Rule(Role.UNKNOWN_COLLECTION, _ends("test"), _a_list),
    _Rule(Role.SENTENCES, _LABEL, _sentences),
    _Rule(Role.LABEL, _LABEL),
    _Rule(Role.FIGURE, _FIGURE, _a_number),
    _Rule(Role.UNKNOWN_COLLECTION, _anything, _a_collection),
    _Rule(Role.UNKNOWN_NUMBER, _anything, _a_number),
    _Rule(Role.UNKNOWN_TEXT, _anything),
)
"""The first rule that fits both the key and its value gives the role."""


def role_of(key: str, value: object) -> Role:
    return next(rule.role for rule in RULES if rule.value(value) and rule.key(key))
