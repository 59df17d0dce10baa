"""Specs from Caliper 0.9 and earlier, rewritten in today's spelling."""

from dataclasses import replace
from typing import Any

from caliper_ci.documents.document import Document
from caliper_ci.specs.caliper_schema import SandboxSpec, TaskSpec

TASK_KEYS = {*TaskSpec.model_fields, "assert", "assert_script"} - {"script"}


def is_legacy(document: Document) -> bool:
    data = document.data
    return isinstance(data, dict) and ("skill" in data or "judge" in data) and "skills" not in data


def modernise(document: Document) -> tuple[Document, str, list[str]]:
    """Also returns a note for the author, and the keys that were dropped, as Caliper then dropped them."""
    data = dict(document.data)
    skill, judge = data.pop("skill", None) or {}, data.pop("judge", None)
    path = skill.get("path") if isinstance(skill, dict) else skill
    data["skills"] = [] if path is None else [path]
    note = "this spec has Caliper's old `skill:` form. "
    note += (
        f"Today that is written skills: [{path}], and the agent must then choose the skill."
        if path
        else "Delete it."
    )
    if judge or (isinstance(skill, dict) and skill.keys() & {"backend", "model"}):
        note += " Its backend, model and judge are not used: set `model` and `judge_model` in the config."
    dropped: set[str] = set()

    def only(keys: set[str], mapping: Any) -> Any:
        if not isinstance(mapping, dict):
            return mapping
        dropped.update(str(key) for key in mapping if key not in keys)
        return {key: value for key, value in mapping.items() if key in keys}

    if isinstance(data.get("tasks"), list):
        data["tasks"] = [only(TASK_KEYS, task) for task in data["tasks"]]
    if "sandbox" in data:
        data["sandbox"] = only(set(SandboxSpec.model_fields), data["sandbox"])

    def line_of(keys: Any) -> int:
        return document.line_of(["skill", "path"] if list(keys[:1]) == ["skills"] else keys)

    return replace(document, data=data, line_of=line_of), note, sorted(dropped)
