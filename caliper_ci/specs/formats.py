"""The table of eval formats. A file's path decides whether to look at it, and its content which it is."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from caliper_ci.documents.document import DATA_SUFFIXES
from caliper_ci.documents.json_file import load_json
from caliper_ci.documents.yaml_file import load_yaml
from caliper_ci.errors import BadInput, Problem
from caliper_ci.repo.tree import parents
from caliper_ci.specs import agentic_evals, caliper, evals_json, other_tools, trigger_sets
from caliper_ci.specs.base import Context, Format, Reading
from caliper_ci.specs.plugin_eval.discovery import find_cases, has_own_keys, is_part_of_a_case
from caliper_ci.specs.plugin_eval.suites import read_suites
from caliper_ci.specs.plugin_references import with_plugin
from caliper_ci.specs.skill_settings import with_settings
from caliper_ci.specs.skills import CONTENT_FOLDERS, FIXTURE_FOLDERS, NEVER_SEARCHED
from caliper_ci.specs.tool_settings import with_tools
from caliper_ci.text.decoding import to_text
from caliper_ci.text.shorten import listed

FORMATS: tuple[Format, ...] = (agentic_evals, other_tools, trigger_sets, evals_json, caliper)
"""The first format that claims a file reads it."""

EVAL_WORD = re.compile(r"(?<![a-z])eval|trigger|test|(?<![a-z])cases|(?<![a-z])targets/")
EVALS_BY_NAME = re.compile(r"(?<![a-z])evals\.json$|\.eval\.ya?ml$")
RUN_OUTPUT = re.compile(r"iteration-\d+|results?|outputs?|runs|baselines|with(out)?_skill|deferred-cases")
RECORD_WORD = re.compile(r"result|report|schema|summary|baseline")
KEY = r"""\b(%s)["']?[ \t]*:"""
PROMPT_KEY = re.compile(KEY % "prompt|query|question")
GRADING_KEY = re.compile(KEY % "evals|expectations|assertions|expected_output")
DECISIVE_KEY = re.compile(KEY % "should_(not_)?trigger(_prompts)?|entry_skill")


def may_be_eval_file(path: str, context: Context) -> bool:
    """Whether evals are looked for at this path. Most files, such as a skill's own data, are never read."""
    if not path.endswith(DATA_SUFFIXES) or not NEVER_SEARCHED.isdisjoint(path.split("/")):
        return False
    skill = context.enclosing_skill(path)
    if skill is not None and context.skills.is_mock(skill):
        return False
    if path.endswith(caliper.SUFFIXES) or context.config.binds(path):
        return True
    within = path[len(skill or context.root) :].lstrip("/").lower()
    folders = within.split("/")[:-1]
    suspect = [name for name in folders if name in FIXTURE_FOLDERS or RUN_OUTPUT.fullmatch(name)]
    # A skill may itself be called `files` or `results`, and have its evals in a tree keyed by name.
    is_a_skills_name = len(suspect) == 1 and not skill and suspect[0] in context.skills.by_folder_name
    if (suspect and not is_a_skills_name) or ".github/workflows/" in within:
        return False
    if skill is not None and not folders:
        return True
    if skill is not None and folders[0] in CONTENT_FOLDERS:
        return False
    return bool(EVAL_WORD.search(within))


def read_eval_file(path: str, context: Context) -> Reading | None:
    """Reads a file in whichever format claims it. Returns None if it is no eval file."""
    if is_part_of_a_case(path, context):
        return None
    content = context.tree.peek(path)
    load = load_json if path.endswith(".json") else load_yaml
    try:
        document = load(path, content)
    except BadInput as error:
        return _read_broken_file(path, content, error.problems)
    for known in FORMATS:
        if known.claims(document):
            return _completed(known.read(document, context), context)
    if trigger_sets.is_trigger_path(path) and not RECORD_WORD.search(posixpath.basename(path).lower()):
        shape = '[{"query": …, "should_trigger": true}]'
    elif EVALS_BY_NAME.search(path):
        shape = '{"evals": [{"prompt": …, "expectations": […]}]}'
    else:
        return None
    problem = document.problem([], "No cases were found in this file.", f"List them as {shape}.")
    return Reading(path, "unknown", warnings=(problem,))


def read_cases_at(path: str, context: Context) -> list[Reading]:
    """Reads the `claude plugin eval` cases below a folder, or the one case that a path is part of."""
    tree = context.tree
    case = next((folder for folder in (path, *parents(path)) if has_own_keys(folder, context)), path)
    found = find_cases([case, *tree.under(case)], context)
    return [reading for folder, own in found.items() for reading in read_eval_folder(folder, own, context)]


def read_eval_folder(folder: str, case_folders: Sequence[str], context: Context) -> list[Reading]:
    """Reads the `claude plugin eval` cases of one eval folder."""
    return [_completed(reading, context) for reading in read_suites(folder, case_folders, context)]


def _completed(reading: Reading, context: Context) -> Reading:
    """Gives the suite its settings and its plugin, and notes the links among its fixtures that are dead."""
    if reading.suite is None:
        return reading
    try:
        suite = with_tools(with_plugin(with_settings(reading.suite, context), context), context)
    except BadInput as error:
        return replace(reading, suite=None, errors=(*reading.errors, *error.problems))
    if dead := sorted(path for path in suite.fixtures if context.tree.find_file(path) is None):
        note = "these links were left out, since they loop or lead to nothing in the repository"
        suite = replace(suite, notes=(*suite.notes, f"{note}: {listed(dead)}."))
    return replace(reading, suite=suite)


def _read_broken_file(path: str, content: bytes, problems: tuple[Problem, ...]) -> Reading | None:
    """Returns None unless the name or the first keys of a broken or oversized file say that it has evals."""
    text = to_text(content[:100_000])
    if not path.endswith(".json") and (tool := other_tools.tool_of_broken_file(text)):
        return Reading(path, tool, foreign=True)
    has_cases = PROMPT_KEY.search(text) and GRADING_KEY.search(text)
    if not (EVALS_BY_NAME.search(path) or DECISIVE_KEY.search(text) or has_cases):
        return None
    if path.endswith(".json"):
        return Reading(path, evals_json.NAME, errors=problems)
    if path.endswith(caliper.SUFFIXES):
        return Reading(path, caliper.NAME, errors=problems)
    return Reading(path, "unknown", errors=problems)
