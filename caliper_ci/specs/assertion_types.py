"""Works out what an assertion's type asks for from its words, as in `output_not_contains`."""

import re
from typing import NamedTuple

from caliper_ci.model import CheckKind


class Meaning(NamedTuple):
    kind: CheckKind
    """What has to be found. It is never one of the kinds that ask for an absence."""
    is_negated: bool = False
    is_about_a_file: bool = False
    ignores_case: bool = False
    takes_any: bool = False
    takes_all: bool = False
    """Whether it says "all" in so many words."""

    def taking(self, *, takes_any: bool) -> "Meaning":
        return self._replace(takes_any=takes_any, takes_all=not takes_any)


_TEXT, _PATTERN = CheckKind.CONTAINS, CheckKind.MATCHES
DOCUMENTED = {
    **dict.fromkeys(["contains", "contains_phrase", "content_includes"], Meaning(_TEXT)),
    "contains_all": Meaning(_TEXT, takes_all=True),
    **dict.fromkeys(["must_contain", "response_contains"], Meaning(_TEXT)),
    **dict.fromkeys(["contains_any", "content_includes_any"], Meaning(_TEXT, takes_any=True)),
    **dict.fromkeys(["not_contains", "excludes_any", "must_not_contain"], Meaning(_TEXT, is_negated=True)),
    **dict.fromkeys(["contains_pattern", "content", "regex"], Meaning(_PATTERN)),
    **dict.fromkeys(["not_contains_pattern", "not_content", "not_regex"], Meaning(_PATTERN, is_negated=True)),
    **dict.fromkeys(["tool_use", "tool_invocation_matches"], Meaning(CheckKind.TOOL_USE)),
    "file_exists": Meaning(CheckKind.FILE_EXISTS, is_about_a_file=True),
}

NEGATIONS = frozenset(
    {"not", "no", "never", "doesnt", "without", "forbidden", "negative"}
    | {"prohibited", "banned", "disallowed", "unwanted", "negated", "anti", "absence"}
)
ABSENCES = frozenset({"exclude", "excludes", "lacks", "omits", "absent", "missing"})
FILES = frozenset({"file", "files", "dir", "directory", "folder", "path"})
VERBS = {
    CheckKind.TOOL_USE: {"tool", "tools"},
    CheckKind.MATCHES: {"regex", "regexp", "match", "matches", "pattern"},
    CheckKind.FILE_EXISTS: {"exist", "exists", "created"},
    CheckKind.CONTAINS: {"contain", "contains", "icontains", "include", "includes", "substring", *ABSENCES},
}
"""The first kind with a word in the type is its kind."""
FILLERS = frozenset(
    {"must", "should", "does", "is", "expect", "expected", "required", "assert", "any", "all", "of"}
    | {"output", "response", "answer", "reply", "final", "content", "text", "phrase", "string"}
)
TOOL_FILLERS = frozenset({"use", "used", "call", "called", "invoked"})
LABEL_FILLERS = frozenset(
    {"appear", "present", "found", "happen", "occur", "do", "be", "have", "mention", "patterns"}
    | {"test", "case", "check", "assertion", "behavior", "behaviour"}
)
MUST_NOT = re.compile(r"(must|should|shall|does|do)_?(not|never|avoid)(_.*)?")
BAN = re.compile(rf"{MUST_NOT.pattern}|anti_?patterns?|fail_if|red_flags?|avoid")
PLAIN_TO_A_JUDGE = re.compile(r"(^|_)(equals?|exact|starts|ends|mentions?|have|has|keywords?|words?)(_|$)")
"""Types that we have no check for, and that need no statement beside their operand."""
JUDGED = re.compile("llm|judge|rubric|semantic")


def is_negative(type_name: str) -> bool:
    return bool(BAN.fullmatch(type_name)) or not (NEGATIONS | ABSENCES).isdisjoint(type_name.split("_"))


def says_not(label: str) -> bool:
    """Whether a label is a negation and no more. `missing_data` and `negative_numbers` are topics."""
    known = NEGATIONS.union(FILLERS, TOOL_FILLERS, LABEL_FILLERS, *VERBS.values())
    return bool(BAN.fullmatch(label)) or (is_negative(label) and known.issuperset(label.split("_")))


def meaning_of(type_name: str) -> Meaning | None:
    """Returns None unless every word is known, and they can be read in only one way."""
    if type_name in DOCUMENTED:
        return DOCUMENTED[type_name]
    words = set(type_name.split("_"))
    kind = next((kind for kind, verbs in VERBS.items() if words & verbs), None)
    if kind is None:
        return None
    known = NEGATIONS | FILLERS | VERBS[kind]
    if kind is CheckKind.TOOL_USE:
        known |= TOOL_FILLERS
    elif kind is CheckKind.MATCHES:
        known |= FILES | VERBS[CheckKind.CONTAINS]
    else:
        known |= FILES
    negations = len(words & (NEGATIONS | ABSENCES))
    is_about_a_file = bool(words & FILES)
    if words - known or negations > 1 or (negations and "all" in words):
        return None
    if kind is CheckKind.FILE_EXISTS and not is_about_a_file:
        return None
    return Meaning(
        kind, bool(negations), is_about_a_file, "icontains" in words, "any" in words, "all" in words
    )
