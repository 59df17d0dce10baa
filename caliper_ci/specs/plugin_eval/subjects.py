"""Which of a plugin's skills a case is about."""

import posixpath
import re
from dataclasses import replace

from caliper_ci.model import Suite, Task
from caliper_ci.plugin_types import ToolUsedGrader
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.specs.skills import Skills


def skills_of(suite: Suite) -> list[str]:
    """The skills that a suite's cases may be about."""
    if is_plugin(suite.skills[0]):
        return [folder for folder in suite.plugin_parts if not is_plugin(folder)]
    return list(suite.skills[:1])


def graders_of_skill_calls(task: Task) -> list[ToolUsedGrader]:
    graders = (check.grader for check in task.checks)
    return [each for each in graders if isinstance(each, ToolUsedGrader) and each.call.tool == "Skill"]


def is_named_by(grader: ToolUsedGrader, folder: str, skills: Skills) -> bool:
    names = re.findall(r"[\w-]+", grader.call.input_match)
    return skills[folder].name in names or posixpath.basename(folder) in names


def as_a_skills_own(suite: Suite, folder: str, skills: Skills) -> Suite | None:
    """A plugin's suite for one skill: all of it if that is the only one, else the cases that name it."""
    candidates = skills_of(suite)
    tasks = [
        task
        for task in suite.tasks
        if candidates == [folder]
        or any(is_named_by(each, folder, skills) for each in graders_of_skill_calls(task))
    ]
    return replace(suite, skills=(folder,), tasks=tuple(tasks)) if tasks and folder in candidates else None
