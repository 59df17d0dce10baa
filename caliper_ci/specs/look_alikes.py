"""What to say of a file that no format reads, or that does not parse. It may hold evals, or be any data."""

import posixpath
import re

from caliper_ci.documents.csv_file import find_header
from caliper_ci.documents.document import (
    JSON_LINES_SUFFIXES,
    TABLE_SUFFIXES,
    Document,
    Keys,
    as_list,
    as_mapping,
    as_text,
)
from caliper_ci.errors import Problem
from caliper_ci.specs import caliper, evals_json, other_tools, records, spellings
from caliper_ci.specs.base import Reading
from caliper_ci.specs.case_lists import ONLY_CASES_HAVE, find_case_list, is_header, is_trigger_path
from caliper_ci.specs.fields import Fields, snake_case
from caliper_ci.specs.vally import suites as vally
from caliper_ci.text.decoding import to_text

UNKNOWN = "unknown"
EVALS_BY_NAME = re.compile(r"(?<![a-z])evals\.(jsonl?|csv)$|\.eval\.ya?ml$")
KEY = re.compile(r"""(?<![\w-])([\w-]{1,60})["']?[ \t]*:""")
COLUMN = re.compile(r"\w[\w -]{0,60}")
DECISIVE_KEYS = frozenset({*spellings.TRIGGER_LISTS, "entry_skill"})
PROSE_SUFFIXES = (".md", ".txt")
PROMPT_FILE = re.compile(r"(^|/)(prompt|query|task)s?\.(md|txt)$")
PROMPT_LABEL = re.compile(
    r"^[#*> -]{0,12}(user |test |eval )?(prompt|query)[ \d*]{0,8}(:|$)", re.IGNORECASE | re.MULTILINE
)
LIST_OF_PROMPTS = re.compile(r"prompts|queries|questions", re.IGNORECASE)
TRIGGER_SHAPE = '[{"query": …, "should_trigger": true}]'
EVALS_SHAPE = '{"evals": [{"prompt": …, "expectations": […]}]}'


def read_unclaimed(document: Document) -> Reading | None:
    """Returns a warning if the file's name or its prompts say that it was meant to run."""
    path = document.path
    if records.is_named_as_one(path) and not (EVALS_BY_NAME.search(path) or _case_without_a_prompt(document)):
        return None
    found = find_case_list(document)
    prompted = (
        [case for case in found.cases if evals_json.may_be_an_eval(case, document.hints)] if found else []
    )
    if prompted:
        cause = "This file has prompts, and no check under a key that we know, so it does not run."
        problem = document.problem(prompted[0].place, cause, "Give each `expectations` or `should_trigger`.")
    elif place := _case_without_a_prompt(document):
        cause = "This file has checks, and no prompt under a key that we know, so it does not run."
        problem = document.problem(place, cause, "Give each case a `prompt`.")
    elif (
        is_trigger_path(path)
        or _lists_bare_prompts(document)
        or _has_no_rows(document)
        or EVALS_BY_NAME.search(path)
    ):
        shape = TRIGGER_SHAPE if is_trigger_path(path) else EVALS_SHAPE
        problem = document.problem([], "No cases were found in this file.", f"List them as {shape}.")
    else:
        return None
    return Reading(path, UNKNOWN, warnings=(problem,))


def _case_without_a_prompt(document: Document) -> Keys | None:
    """The place of the first item of a top-level list that has a key which only cases have."""
    if not evals_json.SAYS_EVAL.search(document.hints):
        return None
    lists: list[tuple[Keys, object]] = [
        ([str(key)], value) for key, value in as_mapping(document.data).items()
    ]
    for place, items in lists or [([], document.data)]:
        for index, item in enumerate(as_list(items)):
            case = Fields([], as_mapping(item))
            if not ONLY_CASES_HAVE.isdisjoint(case.written) and not records.is_a_result(case):
                return [*place, index]
    return None


def _has_no_rows(document: Document) -> bool:
    has_rows = document.path.endswith((*TABLE_SUFFIXES, *JSON_LINES_SUFFIXES))
    return has_rows and document.data == [] and bool(evals_json.SAYS_EVAL.search(document.hints))


def _lists_bare_prompts(document: Document) -> bool:
    lists = (items for key, items in as_mapping(document.data).items() if LIST_OF_PROMPTS.search(str(key)))
    has_texts = any(isinstance(items, list) and any(map(as_text, items)) for items in lists)
    return has_texts and bool(evals_json.SAYS_EVAL.search(document.hints))


def read_prose(path: str, content: bytes) -> Reading | None:
    """Returns a warning for a page among evals that is a prompt, or has one under a heading or a label."""
    text = to_text(content).replace("\r\n", "\n")
    label = PROMPT_LABEL.search(text)
    if posixpath.basename(path).lower() == "readme.md" or not (label or PROMPT_FILE.search(path)):
        return None
    line = text.count("\n", 0, label.start()) + 1 if label else 1
    cause = "This file seems to hold a case in prose, which does not run."
    return Reading(path, UNKNOWN, warnings=(Problem(cause, f"List it as {EVALS_SHAPE}.", path, line),))


def read_broken(path: str, hints: str, content: bytes, problems: tuple[Problem, ...]) -> Reading | None:
    """Returns None unless the name or the first keys of a broken or oversized file say that it has evals."""
    text = to_text(content[:100_000])
    is_yaml = not path.endswith((".json", *JSON_LINES_SUFFIXES, *TABLE_SUFFIXES))
    if is_yaml and vally.claims_broken(path, text):
        return Reading(path, vally.NAME, errors=problems)
    if is_yaml and (tool := other_tools.tool_of_broken_file(text)):
        return Reading(path, tool, foreign=True)
    if path.endswith(caliper.SUFFIXES):
        return Reading(path, caliper.NAME, errors=problems)
    name = UNKNOWN if is_yaml else evals_json.NAME
    if EVALS_BY_NAME.search(path):
        return Reading(path, name, errors=problems)
    keys = _keys_in(path, text)
    if records.is_named_as_one(path) and keys & records.ONLY_RESULTS_HAVE:
        # It is probably a run's results, whose flaws block no change.
        return Reading(path, UNKNOWN, warnings=problems) if keys >= {"evals", "prompt"} else None
    return Reading(path, name, errors=problems) if _has_cases(path, hints, text, keys) else None


def _keys_in(path: str, text: str) -> set[str]:
    """What looks like keys in a text that does not parse. A table has them in its first line."""
    is_table = path.endswith(TABLE_SUFFIXES)
    found = COLUMN.findall(text.partition("\n")[0]) if is_table else KEY.findall(text)
    return set(map(snake_case, found))


def _has_cases(path: str, hints: str, text: str, keys: set[str]) -> bool:
    if path.endswith(TABLE_SUFFIXES):
        return find_header(text.replace("\r\n", "\n").replace("\r", "\n"), is_header) is not None
    if keys & DECISIVE_KEYS:
        return True
    if keys & {"prompt", "query", "question"} and keys & {"evals", *spellings.TELLING_KEYS}:
        return True
    is_named_as_evals = evals_json.SAYS_EVAL.search(hints) or "prompt" in posixpath.basename(path)
    return bool(
        is_named_as_evals
        and keys.intersection(spellings.PROMPT_KEYS)
        and any(map(spellings.is_check_key, keys))
    )
