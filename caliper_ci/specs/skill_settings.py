"""Applies a skill's `load`, `neighbours` and `skip` settings to a suite of any format."""

from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import product

from caliper_ci.model import Suite, Task
from caliper_ci.specs.base import Context, Unrunnable

LISTED_UNDER_SKIP = "the config lists it under `skip`"
LOADS_ONLY_WHEN_NAMED = "the skill loads only when it is named"


def with_settings(suite: Suite, context: Context) -> Suite:
    if not suite.skills:
        return suite
    owner = suite.skills[0]
    settings = context.config.for_skill(owner)
    named_only = context.skills[owner].loads_only_when_named
    tasks = []
    skipped = list(suite.skipped)

    def skip(task: Task, cause: str) -> None:
        skipped.append(Unrunnable(cause, is_flaw=False).as_skip_of(task, suite))

    for task in suite.tasks:
        # A task that wants silence, or another skill, is not about loading this one.
        wants_owner = task.trigger is None or owner in task.trigger.required
        if is_listed(task.name, task.id, settings.skip):
            skip(task, LISTED_UNDER_SKIP)
        elif task.rules:  # its graders say what should load, so its prompt goes as written
            tasks.append(task)
        elif named_only and task.is_probe and (wants_owner or len(suite.skills) == 1):
            skip(task, LOADS_ONLY_WHEN_NAMED)
        elif (named_only or settings.load == "explicit") and wants_owner and not task.is_probe:
            tasks.append(replace(task, names=owner, trigger=None))
        elif settings.load == "auto":
            tasks.append(replace(task, names=None))
        else:
            tasks.append(task)
    return _with_neighbours(replace(suite, tasks=tuple(tasks), skipped=tuple(skipped)), context)


def is_listed(name: str, identifier: str, patterns: list[str] | None) -> bool:
    """Whether a task's name or id matches one of the patterns. These are not paths."""
    pairs = product(filter(None, (name, identifier)), patterns or ())
    return any(label == pattern or fnmatchcase(label, pattern) for label, pattern in pairs)


def _with_neighbours(suite: Suite, context: Context) -> Suite:
    skills = context.skills
    owner = suite.skills[0]
    wanted = context.config.for_skill(owner).neighbours
    # Copies of a skill, as for several agents, share a name, and only one can be installed.
    by_name: dict[str, str] = {}
    notes = list(suite.notes)
    if isinstance(wanted, list):
        for name in wanted:
            folder = skills.named(name, owner)
            if folder is None:
                notes.append(f"`neighbours` names '{name}', which is no skill of this repository.")
            else:
                by_name.setdefault(skills[folder].install_name.lower(), folder)
    if suite.declares_neighbours:
        return replace(suite, notes=tuple(notes))
    if wanted == "all":
        by_name = skills.first_by_name.copy()
    for folder in suite.skills:
        by_name.pop(skills[folder].install_name.lower(), None)
    return replace(suite, skills=(*suite.skills, *by_name.values()), notes=tuple(notes))
