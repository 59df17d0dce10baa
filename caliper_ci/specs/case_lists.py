"""Finds the cases of a loosely written eval file, in however many lists and groups it keeps them."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from caliper_ci.documents.document import Document, Keys, as_mapping
from caliper_ci.specs import caliper, spellings
from caliper_ci.specs.fields import Case, Fields, Unused, snake_case
from caliper_ci.specs.unused_parts import AS_CASES, quoted

LOADING_KEYS = frozenset(
    {*spellings.TRIGGER_KEYS, *spellings.MORE_TRIGGER_KEYS, spellings.EXPECTED_SKILL_KEY}
)
KEYS_WITH_PROMPTS = frozenset(
    {
        *spellings.PROMPT_KEYS,
        *spellings.PROMPT_FILE_KEYS,
        *spellings.PROMPT_HOLDERS,
        *spellings.CONVERSATION_KEYS,
    }
    | LOADING_KEYS
)
ONLY_CASES_HAVE = frozenset(
    {*spellings.TRIGGER_KEYS, "expectations", "assertions", "expected_behavior", "expected_output"}
)
PLAINLY_A_CASE = LOADING_KEYS | {"prompt", "query", *spellings.PROMPT_FILE_KEYS, *spellings.CONVERSATION_KEYS}
TO_RUN_THEM = "Its name says that its cases should not run. To run them, move them to `evals`."


@dataclass(frozen=True)
class CaseList:
    top: Fields
    cases: list[Case]


def is_trigger_path(path: str) -> bool:
    """Returns whether a path has both `trigger` and `eval`. Databases and workflows have triggers too."""
    folder, name = posixpath.split(path.lower())
    return "trigger" in name and bool(re.search(r"(?<![a-z])evals?(?![a-z])", f"{folder}/{name}"))


def is_header(cells: Sequence[str]) -> bool:
    """Whether a row of a table names the columns of cases."""
    columns = Fields([], dict.fromkeys(map(snake_case, cells), "a cell"))
    return has_prompt(columns) or not ONLY_CASES_HAVE.isdisjoint(columns.written)


def holds_a_chat(fields: Fields) -> bool:
    turns = fields.peek(spellings.CHAT_KEY)
    return isinstance(turns, list) and any("role" in as_mapping(turn) for turn in turns)


def has_prompt(fields: Fields) -> bool:
    if KEYS_WITH_PROMPTS.isdisjoint(fields.written):  # as for most data, which is searched too
        return False
    if fields.has_text(*spellings.PROMPT_KEYS, *spellings.PROMPT_FILE_KEYS):
        return True
    if fields.has_text(*spellings.PROBE_TEXT_KEYS) and not LOADING_KEYS.isdisjoint(fields.written):
        return True
    if holds_a_chat(fields):
        return True
    holders = (Fields([], as_mapping(fields.peek(key))) for key in spellings.PROMPT_HOLDERS)
    turns = (fields.peek(key) for key in spellings.CONVERSATION_KEYS)
    return any(holder.has_text(*spellings.PROMPT_KEYS) for holder in holders) or any(
        isinstance(t, list) for t in turns
    )


def find_case_list(document: Document) -> CaseList | None:
    """Returns None if the file has neither a case nor an empty list of them."""
    search = _Search(document)
    top = Fields([], as_mapping(document.data))
    if isinstance(document.data, list):
        return CaseList(top, list(search.in_list([], document.data, (top,), is_listed=True)))
    usual = next((key for key in spellings.CASE_LISTS if isinstance(top.peek(key), list)), None)
    if usual is not None:
        cases = list(search.in_list(top.place_of(usual), top.get(usual), (top,), is_listed=True))
        return CaseList(top, [*cases, *search.in_group((top,))])
    says_what_it_wants = any(key in LOADING_KEYS or spellings.is_check_key(key) for key in top.written)
    has_trigger_list = any(isinstance(top.peek(key), list) for key in search.trigger_lists)
    is_one_case = has_prompt(top) and says_what_it_wants
    if not is_one_case and (has_trigger_list or not caliper.claims(document)):
        cases = list(search.in_group((top,)))
        if cases or has_trigger_list:
            return CaseList(top, cases)
    if has_prompt(top):
        only = Case([], top.data)
        return CaseList(only, [only])
    return None


def _nests(values: Iterable[object]) -> bool:
    return any(isinstance(value, dict | list) for value in values)


def _says_it_is_a_case(case: Case) -> bool:
    """A changelog's entries may have a `task`, and other data an `input`."""
    keys = case.written
    return case.should_load is not None or any(
        key in PLAINLY_A_CASE or spellings.is_check_key(key) for key in keys
    )


class _Search:
    def __init__(self, document: Document) -> None:
        self.trigger_lists = dict(spellings.TRIGGER_LISTS)
        if is_trigger_path(document.path):
            self.trigger_lists |= spellings.VAGUE_TRIGGER_LISTS

    def in_group(self, groups: tuple[Fields, ...]) -> Iterator[Case]:
        """Yields the cases under the unused keys of the innermost group, and counts those keys as used."""
        group = groups[-1]
        for key, should_load in self.trigger_lists.items():
            if isinstance(group.peek(key), list):
                for place, item in group.items(key):
                    data = item if isinstance(item, dict) else {"query": item}
                    yield Case(
                        place, data, groups=groups, should_load=should_load, is_listed=len(groups) == 1
                    )
        found = {key: cases for key in group.left_over() if (cases := self.under(key, groups))}
        has_usual_list = any(key in found or key in group.used for key in spellings.CASE_LISTS)
        has_others = has_usual_list or not all(map(spellings.NOT_CASES.fullmatch, found))
        for key, cases in found.items():
            is_beside_usual_list = has_usual_list and key not in spellings.CASE_LISTS
            is_list = isinstance(group.peek(key), list)
            says_so = any(map(_says_it_is_a_case, cases))
            if has_others and spellings.NOT_CASES.fullmatch(key) and not (is_list and says_so):
                continue  # it stays unused, and is named unless it is a remark
            if is_beside_usual_list and is_list and not says_so:
                continue
            group.used.add(key)
            place, what = group.place_of(key), quoted(group.written[key])
            is_lone_mapping = cases[0].place == place
            if spellings.RESTING_LIST.search(key):
                group.unused.append(Unused(place, what, TO_RUN_THEM))
            elif is_beside_usual_list and (is_lone_mapping or spellings.NOT_CASES.fullmatch(key)):
                group.unused.append(Unused(place, what, AS_CASES))
            else:
                yield from cases

    def under(self, key: str, groups: tuple[Fields, ...]) -> list[Case]:
        """Returns what looks like cases under a key of the innermost group."""
        group = groups[-1]
        if not isinstance(group.peek(key), dict | list) or key.startswith("_"):
            return []
        if spellings.is_check_key(key) or key in spellings.SHARED_CHECK_KEYS:
            return []
        return list(self.in_value(group.place_of(key), group.peek(key), groups))

    def in_value(self, place: Keys, value: object, groups: tuple[Fields, ...]) -> Iterator[Case]:
        if isinstance(value, list) and _nests(value):
            cases = list(self.in_list(place, value, groups, is_listed=False))
            if any(case.should_load is not None or has_prompt(case) for case in cases):
                yield from cases
        elif isinstance(value, dict):
            case = Case(place, value, groups=groups, is_listed=False)
            if has_prompt(case):
                yield case
            elif _nests(value.values()):
                yield from self.in_group((*groups, Fields(place, value)))

    def in_list(
        self, place: Keys, items: list[object], groups: tuple[Fields, ...], *, is_listed: bool
    ) -> Iterator[Case]:
        """An item that is neither a case nor a group of them is a case with a flaw, and so gets named."""
        for index, item in enumerate(items):
            case = Case([*place, index], as_mapping(item), groups=groups, is_listed=is_listed)
            is_case = not (isinstance(item, list) or _nests(case.data.values())) or has_prompt(case)
            inner = [] if is_case else list(self.in_value(case.place, item, groups))
            yield from inner or [case]
