"""Recognises the eval files of tools that we do not run. Such files are listed, and never fail a change."""

import posixpath
import re

from caliper_ci.documents.document import Document, as_list, as_mapping, first
from caliper_ci.specs.base import Context, Reading
from caliper_ci.specs.spellings import USUAL_PROMPT_KEYS

CASE_KEYS = {
    "tests": "agentv",
    "evalcases": "agentv",
    "trigger_evals": "orchestkit",
    "quality_evals": "orchestkit",
    "agent_evals": "orchestkit",
    "scenarios": "dotnet",
}
WAZA_KEYS = frozenset({"name", "config", "graders", "executor", "metrics"})


def _tool(document: Document) -> str | None:
    data = as_mapping(document.data)
    if document.path.endswith(".json") or isinstance(data.get("evals"), list):
        return None
    if "tasks" in data:
        tasks = as_list(data["tasks"])
        if any("instruction" in as_mapping(task) for task in tasks):
            return "skillgrade"
        are_globs = tasks and all(isinstance(t, str) and t.endswith((".yaml", ".yml")) for t in tasks)
        has_waza_keys = isinstance(data.get("skill"), str) and WAZA_KEYS & data.keys()
        return "waza" if are_globs or has_waza_keys else None
    # A skill's own data may list `tests` or `scenarios` too, and the agent needs that file.
    is_named_as_evals = "eval" in posixpath.basename(document.path).lower()
    for key, tool in CASE_KEYS.items():
        has_prompts = any(as_mapping(case).keys() & USUAL_PROMPT_KEYS for case in as_list(data.get(key)))
        if key in data and (is_named_as_evals or has_prompts):
            return tool
    return "waza" if "id" in data and "prompt" in as_mapping(data.get("inputs")) else None


def claims(document: Document) -> bool:
    return _tool(document) is not None


def read(document: Document, context: Context) -> Reading:
    data = document.data
    count = sum(len(as_list(data.get(key))) for key in (*CASE_KEYS, "tasks"))
    if count == 0 and "inputs" in data:  # waza keeps each task in a file of its own
        count = 1
    return Reading(document.path, _tool(document) or "", count, foreign=True)


def tool_of_broken_file(text: str) -> str | None:
    """Returns the tool that a YAML file which does not parse belongs to, going by its top-level keys."""
    keys = set(re.findall(r"^(\w+):", text, re.MULTILINE))
    if "tasks" in keys:
        return "waza" if keys & {"graders", "executor", "metrics"} else None
    return first(tool for key, tool in CASE_KEYS.items() if key in keys)
