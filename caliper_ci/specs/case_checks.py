"""Reads all the checks of a case, under whichever keys it has them."""

import re
from collections.abc import Iterator, Sequence

from caliper_ci.documents.document import Keys, as_mapping, as_text
from caliper_ci.model import Check, CheckKind
from caliper_ci.specs import spellings
from caliper_ci.specs.assertion_types import meaning_of
from caliper_ci.specs.assertions import DESCRIBE_IT, WORDING_KEYS, judged, prose, read_assertion
from caliper_ci.specs.fields import Fields, Unused, is_nothing, names_nothing, snake_case
from caliper_ci.specs.typed_checks import ONE_TOKEN
from caliper_ci.specs.unused_parts import quoted

PLAINLY_A_PATTERN = re.compile(r"\\[bsdw]|\(\?[i:]|\.[*+]")
CELL_SEPARATOR = re.compile(r"[;|\n\uff0c\u3001\uff1b]|(?<!\d),|,(?!\d{3}(?!\d))")
"""A comma between thousands parts nothing."""
NULL_WORDS = ("null", "nil")
"""In a cell, these are as likely a text to look for as an export's word for nothing."""
QUOTE_IT = 'To look for the text, write it in quotes, as in ["null"]. Otherwise remove it.'
SEVERAL_IN_A_CELL = "The answer {} this, or {} of these if it is a list"


def is_graded(case: Fields) -> bool:
    """Whether a case says more than which skill should load."""
    values = ((key, case.peek(key)) for key in case.written if spellings.is_check_key(key))
    return any(not is_nothing(value) and not _only_labels(key, value) for key, value in values)


def _only_labels(key: str, value: object) -> bool:
    if isinstance(value, dict):
        return all(snake_case(str(name)) in spellings.TRIGGER_KEYS for name in value)
    if isinstance(value, list):
        return False
    text = str(value).strip()
    if key in spellings.VAGUE_REFERENCE_KEYS and ONE_TOKEN.fullmatch(text):  # a yes, a no or a skill's name
        return True
    return bool(spellings.LOAD_WORD.fullmatch(snake_case(text)))


def shared_checks(group: Fields) -> list[Check]:
    """The checks that a file, or a group in it, asks of every case."""
    return [check for key in spellings.SHARED_CHECK_KEYS for check in _statements(group, key)]


def read_checks(
    case: Fields, shared: Sequence[Check] = (), *, is_row: bool = False
) -> tuple[list[Check], str]:
    """Returns a case's checks and its description of success, which is a check itself if no list has any.

    In a row of a table, a cell may hold several texts. Raises Unrunnable.
    """
    checks = [check for key in spellings.STATEMENT_KEYS for check in _statements(case, key, is_strict=True)]
    for key in spellings.LITERAL_KEYS:
        checks += _literals(case, key, is_strict=True, is_row=is_row)
    for key, lead_in in spellings.LEAD_INS.items():
        checks += [judged(f"{lead_in}: {text}") for text in _texts(case, key, lead_in)]
    has_others = bool(checks)
    for key in spellings.VAGUE_STATEMENT_KEYS:
        # Beside other checks, one word is more likely the name of a rubric than a statement.
        if not (has_others and ONE_TOKEN.fullmatch(as_text(case.peek(key)) or "")):
            checks += _statements(case, key, is_strict=not has_others)
    added = [check for key in case.left_over() for check in _added(case, key, is_row=is_row)]
    if (script := case.text("expected_script")) and not names_nothing(script):
        added.append(Check(f"Uses {script}", CheckKind.RUNS_SCRIPT, (script,)))
    reference = ""
    for key, text in _references(case):
        if is_nothing(text) and (checks or added):
            continue
        # The judge gets a description as background, and only a judged check has any use for that.
        if checks and (key in spellings.REFERENCE_KEYS or _has_a_judge(checks)):
            reference = f"{reference}\n\n{text}".strip()
        else:
            checks.append(judged(f"The outcome fits this description: {text}", name=text))
    return list(dict.fromkeys([*checks, *added, *shared])), reference


def _has_a_judge(checks: Sequence[Check]) -> bool:
    return any(check.kind is CheckKind.JUDGED for check in checks)


def _references(case: Fields) -> Iterator[tuple[str, str]]:
    for key in (*spellings.REFERENCE_KEYS, *spellings.VAGUE_REFERENCE_KEYS):
        if key not in case.used and (text := prose(case.peek(key))):
            case.used.add(key)
            yield key, text


def _added(case: Fields, key: str, *, is_row: bool) -> Iterator[Check]:
    value = case.peek(key)
    if isinstance(value, bool):
        return
    inner_keys = Fields([], as_mapping(value)).written
    if spellings.ADDED_LITERALS.fullmatch(key):
        yield from _literals(case, key, is_row=is_row)
    elif spellings.ADDED_STATEMENTS.fullmatch(key) or (
        key in spellings.VAGUE_REFERENCE_KEYS and any(map(spellings.is_check_key, inner_keys))
    ):
        yield from _statements(case, key)
    for keys, lead_in in spellings.ADDED_LEAD_INS.items():
        if keys.fullmatch(key):
            yield from _led_in(case, key, lead_in)


def _statements(case: Fields, key: str, *, is_strict: bool = False) -> Iterator[Check]:
    if key in case.used:
        return
    value = case.peek(key)
    if isinstance(value, dict) and value.keys().isdisjoint(("type", *WORDING_KEYS)):
        yield from _by_kind(case.part(case.place_of(key), case.get(key)), is_strict=is_strict)
        return
    for place, item in case.items(key):
        if check := read_assertion(case, place, item, is_strict=is_strict):
            yield check


def _by_kind(kinds: Fields, *, is_strict: bool) -> Iterator[Check]:
    """Reads `{contains: [a, b], must_not: [c]}`."""
    kinds.used.update(key for key in kinds.written if key in spellings.TRIGGER_KEYS)  # read as the trigger
    for key in kinds.left_over():
        if meaning_of(key) and key not in spellings.LEAD_INS and not is_nothing(kinds.peek(key)):
            assertion = {"type": key, "value": kinds.get(key)}
            if check := read_assertion(kinds, kinds.place_of(key), assertion, is_strict=is_strict):
                yield check
    checks, reference = read_checks(kinds)
    yield from checks
    if reference:
        yield judged(reference)
    for key in kinds.left_over():
        if not is_nothing(kinds.get(key)):
            kinds.unused.append(Unused(kinds.place_of(key), quoted(key), DESCRIBE_IT, is_check=True))


def _literals(case: Fields, key: str, *, is_strict: bool = False, is_row: bool = False) -> Iterator[Check]:
    """Reads `must_contain: [a, {regex: b}]` as a check for each item. "None" is a text, but for a cell."""
    meaning, value = meaning_of(key), case.peek(key)
    if meaning is None or key in case.used:
        return
    items = list(case.items(key))
    if is_row and isinstance(value, str) and is_nothing(value):
        if value.lower() in NULL_WORDS:
            _lose_null(case, key, case.place_of(key))
        return
    if (
        is_row
        and meaning.kind is CheckKind.CONTAINS
        and isinstance(value, str)
        and CELL_SEPARATOR.search(value)
    ):
        words = ("does not include", "any") if meaning.is_negated else ("includes", "each")
        if meaning.takes_any and not meaning.is_negated:
            words = ("includes", "one")
        yield judged(f"{SEVERAL_IN_A_CELL.format(*words)}: {value}", name=f"{key}: {value}")
        return
    if meaning.takes_any and items:
        items = [(case.place_of(key), value)]
    for place, item in items:
        is_text = not isinstance(item, dict)
        assertion = {"type": key, "value": item} if is_text else {**item, "type": key}
        if not is_text and "type" in item:  # two types would have to be combined
            assertion = {"type": f"{key} {item['type']}"} | {k: v for k, v in item.items() if k != "type"}
        if item is None:
            _lose_null(case, key, place)
        elif item != "" and (
            check := read_assertion(case, place, assertion, is_strict=is_strict and is_text)
        ):
            yield check


def _lose_null(case: Fields, key: str, place: Keys) -> None:
    case.unused.append(Unused(place, f"a null in {quoted(key)}", QUOTE_IT, is_check=True))


def _texts(case: Fields, key: str, lead_in: str) -> Iterator[str]:
    """In a list of things to mention, "None" beside other items is a text, and a null may be meant as one."""
    if key in case.used:
        return
    items = list(case.items(key))
    lists_mentions = lead_in != spellings.NOT_DONE and isinstance(case.peek(key), list)
    for place, item in items:
        if lists_mentions and item is None:
            _lose_null(case, key, place)
        elif is_nothing(item) and not (lists_mentions and prose(item) and (items[1:] or item in NULL_WORDS)):
            continue
        elif text := prose(item):
            yield text
        else:
            case.unused.append(Unused(place, quoted(key), DESCRIBE_IT, is_check=True))


def _led_in(case: Fields, key: str, lead_in: str) -> Iterator[Check]:
    """An item of `must_have` may be a word or a description, so the judge decides, unless it is a pattern."""
    for text in _texts(case, key, lead_in):
        if lead_in == spellings.NOT_DONE:
            yield judged(f"{lead_in}: {text}")
        elif PLAINLY_A_PATTERN.search(text):
            kind = "regex" if lead_in == spellings.INCLUDED else "not_regex"
            assertion = {"type": kind, "pattern": text}
            if check := read_assertion(case, case.place_of(key), assertion, is_strict=False):
                yield check
        else:
            shown = text if '"' in text else f'"{text}"'
            yield judged(f"{lead_in}, in these or other words: {shown}", name=f"{key}: {text}")
