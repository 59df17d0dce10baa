"""Eval files of tools whose formats we do not run. They are listed, and never fail a pull request."""

import posixpath
import re

from caliper_ci.documents.document import Document
from caliper_ci.specs.base import Context, Reading
from caliper_ci.specs.cases import PROMPT_KEYS, as_list, top_level

CASE_KEYS = {
    "tests": "agentv",
    "evalcases": "agentv",
    "trigger_evals": "orchestkit",
    "quality_evals": "orchestkit",
    "agent_evals": "orchestkit",
    "stimuli": "vally",
    "scenarios": "dotnet",
}
WAZA_KEYS = frozenset({"name", "config", "graders", "executor", "metrics"})


def _tool(document: Document) -> str | None:
    data = top_level(document).data
    if document.path.endswith(".json"):
        return None
    if "tasks" not in data:
        is_waza_task = isinstance(data.get("inputs"), dict) and "prompt" in data["inputs"] and "id" in data
        # A skill's own data may list `tests` or `scenarios` too, and the agent needs that file.
        by_name = "eval" in posixpath.basename(document.path).lower()
        keys = (key for key in CASE_KEYS if key in data and (by_name or _has_prompts(data[key])))
        return next((CASE_KEYS[key] for key in keys), "waza" if is_waza_task else None)
    tasks = as_list(data["tasks"])
    if any(isinstance(task, dict) and "instruction" in task for task in tasks):
        return "skillgrade"
    globs = bool(tasks) and all(isinstance(task, str) and task.endswith((".yaml", ".yml")) for task in tasks)
    return "waza" if globs or (isinstance(data.get("skill"), str) and WAZA_KEYS & data.keys()) else None


def _has_prompts(cases: object) -> bool:
    return any(isinstance(case, dict) and not case.keys().isdisjoint(PROMPT_KEYS) for case in as_list(cases))


def claims(document: Document) -> bool:
    return _tool(document) is not None


def read(document: Document, context: Context) -> Reading:
    data = document.data
    count = sum(len(as_list(data.get(key))) for key in (*CASE_KEYS, "tasks")) or int("inputs" in data)
    return Reading(document.path, _tool(document) or "", count, foreign=True)


def tool_of_broken_file(text: str) -> str | None:
    keys = set(re.findall(r"^(\w+):", text, re.MULTILINE))
    if "tasks" in keys:
        return "waza" if keys & {"graders", "executor", "metrics"} else None
    return next((tool for key, tool in CASE_KEYS.items() if key in keys), None)
