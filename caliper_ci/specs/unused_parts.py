"""Names what a reader left over. Any key but a known remark may hold a case, check, fixture or turn."""

import re
from collections.abc import Iterable, Iterator

from caliper_ci.documents.document import Document
from caliper_ci.errors import Problem
from caliper_ci.specs.fields import Fields, Unused, is_nothing, snake_case
from caliper_ci.text.shorten import clip

MAX_NAMED = 100
KEY_CHARACTERS = 60


def _any_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(^|_)({'|'.join(words.split())})s?\d*(_|$)")


def _last_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(.*_)?({'|'.join(words.split())})s?")


OWN_PREFIXES = ("_", "$", "#", "//", "x_")
REMARK = _last_word(
    "id type version tag note comment reason rationale description desc explanation remark changelog"
)
"""Such a key holds nothing to run, whatever else its name says, unless it starts like a check."""
STARTS_LIKE_A_CHECK = ("expect", "must", "should", "required", "forbid")
LABEL = _last_word(
    "name title slug label summary why purpose intent goal category categories kind group family area topic"
    " domain service theme focus scope dimension suite split tier level difficulty complexity priority"
    " severity risk confidence status author owner source origin issue url link date created"
    " updated at by license language lang locale model metadata meta paired_with scenario capability"
    " trap test mode evidence keyword"
)
"""Such a key holds nothing to run, unless another word in it says so, or it lists sentences."""
CHECK = _any_word(
    "expect expected expectation assert assertion check must should criteria criterion rubric forbid"
    " forbidden required requirement grader judge verify validation contain regex match fail pass max min not"
    " never avoid"
)
FIXTURE = _any_word("file fixture input attachment data workspace repo dir folder path context env mock")
START_FOLDER = _any_word("scaffold template starter project app cwd workdir")
TURN = _any_word("turn follow followup reply replies message conversation history prompt user system")
SETTING = _any_word("setup teardown cleanup config setting option timeout allowed tool max")
LIMITS = frozenset({"max_turns", "max_tokens", "max_attempts", "max_retries", "max_budget_usd"})
NARROW_AN_ASSERTION = frozenset({"scope", "mode", "source", "test"})
ASSERTION_REMARKS = frozenset({"passed", "message", "grading", "required", "critical"})

OWN_KEY = "If it is only a remark, start its name with `_`."
FIXES = {
    START_FOLDER: 'To start each case in the folder that it names, set `start_folder`: "PATH/{KEY}".',
    SETTING: "The case runs without it. See `start_folder` and the other settings.",
    TURN: f"Put what the user says in `prompt` and `follow_ups`. {OWN_KEY}",
    FIXTURE: f"List the files that a case needs under `files`, or set `start_folder`. {OWN_KEY}",
}
AS_A_CHECK = f"If it holds checks, list them under `expectations`. {OWN_KEY}"
AS_CASES = f"If it holds cases, give each a `prompt` and list them under `evals`. {OWN_KEY}"
IN_AN_ASSERTION = f"Say it in the assertion's `text`. {OWN_KEY}"


def quoted(key: object) -> str:
    return f"`{clip(str(key), KEY_CHARACTERS)}`"


def unused_in(fields: Fields, *, holds_cases: bool = False) -> list[Unused]:
    """What was not used in a case or, with `holds_cases`, in a mapping around cases."""
    found = []
    for part in fields.with_parts():
        found += part.unused
        for key in part.left_over():
            found += _left_over(part, key, holds_cases=holds_cases and part is fields)
    return found


def _left_over(fields: Fields, key: str, *, holds_cases: bool) -> Iterator[Unused]:
    value, place, what = fields.peek(key), fields.place_of(key), quoted(fields.written[key])
    is_remark = REMARK.fullmatch(key) and not key.startswith(STARTS_LIKE_A_CHECK)
    if is_nothing(value) or is_remark or key.startswith(OWN_PREFIXES):
        return
    is_check = bool(CHECK.search(key)) and key not in LIMITS
    is_collection = isinstance(value, list | dict)
    if fields.is_assertion:
        is_label = LABEL.fullmatch(key) and key not in NARROW_AN_ASSERTION and not is_check
        if not is_label and (is_collection or key not in ASSERTION_REMARKS):
            yield Unused(place, f"{what} in an assertion", IN_AN_ASSERTION, is_check=True)
    elif is_check and holds_cases:  # a number here is the author's own threshold
        if isinstance(value, str | list | dict):
            yield Unused(place, what, AS_A_CHECK, is_check=isinstance(value, list))
    elif is_check:
        yield Unused(place, what, AS_A_CHECK, is_check=True)
    elif fix := next((fix for words, fix in FIXES.items() if words.search(key)), None):
        yield Unused(place, what, fix.replace("KEY", str(fields.written[key])))
    elif LABEL.fullmatch(key):
        yield from _checks_among_metadata(fields, key)
        if isinstance(value, list) and any(" " in str(item) for item in value):
            yield Unused(place, what, AS_A_CHECK)
    elif holds_cases and is_collection:
        yield Unused(place, what, AS_CASES)
    elif not holds_cases and isinstance(value, str | bool | list | dict):
        yield Unused(place, what, AS_A_CHECK, is_check=is_collection)


def _checks_among_metadata(fields: Fields, key: str) -> Iterator[Unused]:
    value = fields.peek(key)
    if not isinstance(value, dict):
        return
    for name, inner in value.items():
        if inner and isinstance(inner, list) and CHECK.search(snake_case(str(name))):
            place = [*fields.place_of(key), str(name)]
            yield Unused(place, quoted(f"{key}.{name}"), AS_A_CHECK, is_check=True)


def lost_checks(unused: Iterable[Unused]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.what for part in unused if part.is_check))[:MAX_NAMED]


def as_problems(document: Document, unused: Iterable[Unused]) -> tuple[Problem, ...]:
    """One problem for all the parts that are called the same, at the line of the first."""
    groups: dict[str, list[Unused]] = {}
    for part in unused:
        groups.setdefault(part.what, []).append(part)
    problems = [_problem(document, parts) for parts in list(groups.values())[:MAX_NAMED]]
    problems.sort(key=lambda problem: problem.line or 0)
    if len(groups) > MAX_NAMED:
        cause = f"{len(groups) - MAX_NAMED:,} more parts of this file are not used."
        problems.append(document.problem([], cause, "Mend the others to see them."))
    return tuple(problems)


def _problem(document: Document, parts: list[Unused]) -> Problem:
    what = parts[0].what
    cause = f"{what[0].upper()}{what[1:]} is not used"
    if len(parts) > 1:
        cause += f", here and in {len(parts) - 1:,} more {'place' if len(parts) == 2 else 'places'}"
    if any(part.is_check for part in parts):
        cause += ". It may be a check, so no case that has it counts as passed"
    return document.problem(parts[0].place, f"{cause}.", parts[0].fix)
