"""The table of eval formats. A file's content decides which it is; its path only whether to look."""

import posixpath
import re
from dataclasses import replace

from caliper_ci.documents.json_file import load_json
from caliper_ci.documents.yaml_file import load_yaml
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Suite
from caliper_ci.specs import agentic_evals, caliper, evals_json, other_tools, trigger_sets
from caliper_ci.specs.base import Context, Format, Reading
from caliper_ci.specs.settings import with_settings
from caliper_ci.specs.skills import CONTENT_FOLDERS, FIXTURE_FOLDERS, NEVER_SEARCHED
from caliper_ci.text.redact import listed

FORMATS: tuple[Format, ...] = (agentic_evals, other_tools, trigger_sets, evals_json, caliper)
"""The first that claims a file reads it."""

SUFFIXES = (".json", ".yaml", ".yml")
EVAL_WORD = re.compile(r"(?<![a-z])eval|trigger|test|(?<![a-z])cases|(?<![a-z])targets/")
EVALS_BY_NAME = re.compile(r"(?<![a-z])evals\.json$|\.eval\.ya?ml$")
RUN_OUTPUT = re.compile(r"iteration-\d+|results?|outputs?|runs|baselines|with(out)?_skill|deferred-cases")
RECORD_WORD = re.compile(r"result|report|schema|summary|baseline")
KEY = r"""\b(%s)["']?[ \t]*:"""
PROMPT_SIGN = re.compile(KEY % "prompt|query|question")
GRADING_SIGN = re.compile(KEY % "evals|expectations|assertions|expected_output")
SURE_SIGN = re.compile(KEY % "should_(not_)?trigger(_prompts)?|entry_skill")


def may_be_eval_file(path: str, context: Context) -> bool:
    """So that a large repository is not read whole, and a skill's own data is not taken for evals."""
    if not path.endswith(SUFFIXES) or not NEVER_SEARCHED.isdisjoint(path.split("/")):
        return False
    skill = None if context.is_external else context.skills.enclosing(path)
    if skill is not None and context.skills.is_mock(skill):
        return False
    if path.endswith(caliper.SUFFIXES) or context.config.binds(path):
        return True
    within = path[len(skill or context.root) :].lstrip("/").lower()
    folders = within.split("/")[:-1]
    suspect = [name for name in folders if name in FIXTURE_FOLDERS or RUN_OUTPUT.fullmatch(name)]
    # A skill may itself be called `files` or `results`, and have its evals in a tree keyed by name.
    if suspect and not (len(suspect) == 1 and not skill and suspect[0] in context.skills.by_folder_name):
        return False
    if ".github/workflows/" in within:
        return False
    if skill is not None and (not folders or folders[0] in CONTENT_FOLDERS):
        return not folders
    return bool(EVAL_WORD.search(within))


def read_eval_file(path: str, context: Context) -> Reading | None:
    """None if the content is of no known format."""
    content = context.tree.read(path)
    try:
        document = load_json(path, content) if path.endswith(".json") else load_yaml(path, content)
    except BadInput as error:
        return _unreadable(path, content, error.problems)
    known = next((known for known in FORMATS if known.claims(document)), None)
    if known is None:
        if (shape := _shape_by_name(path)) is None:
            return None
        problem = document.problem([], "No cases were found in this file.", f"List them as {shape}.")
        return Reading(path, "unknown", warnings=(problem,))
    reading = known.read(document, context)
    if reading.suite is None:
        return reading
    return replace(reading, suite=_naming_dead_links(with_settings(reading.suite, context), context))


def _naming_dead_links(suite: Suite, context: Context) -> Suite:
    dead = sorted(path for path in suite.fixtures if context.tree.find_file(path) is None)
    note = f"these links were left out, since they loop or lead to nothing in the repository: {listed(dead)}."
    return replace(suite, notes=(*suite.notes, note)) if dead else suite


def _shape_by_name(path: str) -> str | None:
    """What a file with this name was meant to hold, so that it is not passed over in silence."""
    if trigger_sets.is_named_as_one(path) and not RECORD_WORD.search(posixpath.basename(path).lower()):
        return '[{"query": …, "should_trigger": true}]'
    return '{"evals": [{"prompt": …, "expectations": […]}]}' if EVALS_BY_NAME.search(path) else None


def _unreadable(path: str, content: bytes, problems: tuple[Problem, ...]) -> Reading | None:
    text = content[:100_000].replace(b"\0", b"").decode(errors="replace")
    if not path.endswith(".json") and (tool := other_tools.tool_of_broken_file(text)):
        return Reading(path, tool, foreign=True)
    has_signs = SURE_SIGN.search(text) or (PROMPT_SIGN.search(text) and GRADING_SIGN.search(text))
    if not (EVALS_BY_NAME.search(path) or has_signs):
        return None
    by_suffix = caliper.NAME if path.endswith(caliper.SUFFIXES) else "unknown"
    return Reading(path, evals_json.NAME if path.endswith(".json") else by_suffix, errors=problems)
