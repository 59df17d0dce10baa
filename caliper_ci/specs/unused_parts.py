"""Names what a reader left over. Any key but a known remark may hold a case, check, fixture or turn."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from caliper_ci.documents.document import Document, as_mapping
from caliper_ci.errors import Problem
from caliper_ci.specs import spellings
from caliper_ci.specs.fields import Fields, Unused, is_nothing
from caliper_ci.specs.key_roles import Role, role_of
from caliper_ci.text.shorten import clip

MAX_NAMED = 100
KEY_CHARACTERS = 60

OWN_KEY = "If it is only a remark, start its name with `_`."
AS_A_CHECK = f"If it holds checks, list them under `expectations`. {OWN_KEY}"
AS_CASES = f"If it holds cases, give each a `prompt` and list them under `evals`. {OWN_KEY}"
AS_A_START_FOLDER = 'To start each case in the folder that it names, set `start_folder`: "PATH/{KEY}".'
AS_A_SETTING = "The case runs without it. See `start_folder` and the other settings."
AS_TURNS = f"Put what the user says in `prompt` and `follow_ups`. {OWN_KEY}"
AS_FIXTURES = f"List the files that a case needs under `files`, or set `start_folder`. {OWN_KEY}"
IN_AN_ASSERTION = f"Say it in the assertion's `text`. {OWN_KEY}"


class Fate(Enum):
    IGNORED = auto()
    NAMED = auto()
    LOST = auto()
    """It is named, and counts as a lost check."""


class Fates(NamedTuple):
    in_a_case: Fate
    around_cases: Fate
    fix: str = AS_A_CHECK


IGNORED, NAMED, LOST = Fate
FATES = {
    Role.REMARK: Fates(IGNORED, IGNORED),
    Role.LABEL: Fates(IGNORED, IGNORED),
    Role.SENTENCES: Fates(NAMED, NAMED),
    Role.CHECK: Fates(LOST, LOST),
    Role.LIKE_A_CHECK: Fates(LOST, NAMED),
    Role.THRESHOLD: Fates(LOST, IGNORED),  # around cases, it is a bar for the author's own runner
    Role.KEYWORDS: Fates(LOST, IGNORED),  # around cases, they describe the file
    Role.FIGURE: Fates(NAMED, IGNORED),
    Role.START_FOLDER: Fates(NAMED, NAMED, AS_A_START_FOLDER),
    Role.SETTING: Fates(NAMED, NAMED, AS_A_SETTING),
    Role.TURN: Fates(NAMED, NAMED, AS_TURNS),
    Role.FIXTURE: Fates(NAMED, NAMED, AS_FIXTURES),
    Role.UNKNOWN_COLLECTION: Fates(LOST, NAMED),
    Role.UNKNOWN_NUMBER: Fates(IGNORED, IGNORED),
    Role.UNKNOWN_TEXT: Fates(NAMED, IGNORED),
}
FIXES_WITHIN = {
    **dict.fromkeys((*spellings.FIXTURE_KEYS, "fixture", "fixtures", "attachments"), AS_FIXTURES),
    **dict.fromkeys(spellings.FOLLOW_UP_KEYS, AS_TURNS),
}
"""Beside checks, the keys that are named even within a label such as `metadata`."""
MAY_BE_A_COUNT = frozenset({*spellings.STATEMENT_KEYS, *spellings.VAGUE_STATEMENT_KEYS})
LABEL_ROLES = (Role.REMARK, Role.LABEL, Role.SENTENCES)
NARROW_AN_ASSERTION = frozenset({"scope", "mode", "source", "test"})
ASSERTION_REMARKS = frozenset({"passed", "message", "grading", "required", "critical"})


def quoted(key: object) -> str:
    return f"`{clip(str(key), KEY_CHARACTERS)}`"


def unused_in(fields: Fields, *, holds_cases: bool = False) -> list[Unused]:
    """What was not used in a case or, with `holds_cases`, in a mapping around cases."""
    found = []
    for part in fields.with_parts():
        found += part.unused
        for key in part.left_over():
            if not part.is_assertion:
                found += _left_over(part, key, holds_cases=holds_cases and part is fields)
            elif bears_on_assertion(part, key):
                what = f"{quoted(part.written[key])} in an assertion"
                found.append(Unused(part.place_of(key), what, IN_AN_ASSERTION, is_check=True))
    return found


def bears_on_assertion(assertion: Fields, key: str) -> bool:
    """Whether a key is more than a label or a remark, and so may change what the assertion asks."""
    value = assertion.peek(key)
    if is_nothing(value) or (key in ASSERTION_REMARKS and not isinstance(value, list | dict)):
        return False
    return key in NARROW_AN_ASSERTION or role_of(key, value) not in LABEL_ROLES


def _left_over(fields: Fields, key: str, *, holds_cases: bool) -> Iterator[Unused]:
    value, written = fields.peek(key), str(fields.written[key])
    if is_nothing(value):
        return
    role = role_of(key, value)
    fates = FATES[role]
    fate = fates.around_cases if holds_cases else fates.in_a_case
    if fate is not IGNORED:
        fix = AS_CASES if holds_cases and role is Role.UNKNOWN_COLLECTION else fates.fix
        yield Unused(fields.place_of(key), quoted(written), fix.replace("KEY", written), fate is LOST)
    if fate is not LOST and role is not Role.REMARK:
        yield from _within(Fields(fields.place_of(key), as_mapping(value)), written)


def _within(mapping: Fields, path: str) -> Iterator[Unused]:
    """Yields the checks, fixtures and turns at any depth of an unused mapping, such as `defaults`."""
    for key, written in mapping.written.items():
        value, place, inner_path = mapping.peek(key), mapping.place_of(key), f"{path}.{written}"
        if is_nothing(value) or (key in MAY_BE_A_COUNT and isinstance(value, int | float)):
            continue
        role = role_of(key, value)
        if role is Role.CHECK:
            yield Unused(place, quoted(inner_path), AS_A_CHECK, is_check=True)
        elif key in FIXES_WITHIN and isinstance(value, str | list | dict):
            yield Unused(place, quoted(inner_path), FIXES_WITHIN[key])
        elif role is not Role.REMARK:
            yield from _within(Fields(place, as_mapping(value)), inner_path)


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
        problems.append(document.problem([], cause, "Fix the others to see them."))
    return tuple(problems)


def _problem(document: Document, parts: list[Unused]) -> Problem:
    what = parts[0].what
    cause = f"{what[0].upper()}{what[1:]} is not used"
    if len(parts) > 1:
        cause += f", here and in {len(parts) - 1:,} more {'place' if len(parts) == 2 else 'places'}"
    if any(part.is_check for part in parts):
        cause += ". It may be a check, so no case that has it counts as passed"
    return document.problem(parts[0].place, f"{cause}.", parts[0].fix)
