"""Applies a skill's `load`, `neighbours` and `skip` settings to a suite of any format."""

from dataclasses import replace
from fnmatch import fnmatchcase

from caliper_ci.errors import Problem
from caliper_ci.model import Skip, Suite, Task
from caliper_ci.specs.base import Context


def with_settings(suite: Suite, context: Context) -> Suite:
    if not suite.skills:
        return suite
    owner = suite.skills[0]
    settings = context.config.for_skill(owner)
    named_only = context.skills[owner].loads_only_when_named
    tasks, skipped = [], list(suite.skipped)
    for task in suite.tasks:
        # A task that wants silence, or another skill, is not about loading this one.
        wants_owner = task.trigger is None or owner in task.trigger.required
        if is_listed(task.name, task.id, settings.skip):
            skipped.append(_skip(suite, task, "the config lists it under `skip`"))
        elif named_only and task.is_probe and (wants_owner or len(suite.skills) == 1):
            skipped.append(_skip(suite, task, "the skill loads only when it is named"))
        elif (named_only or settings.load == "explicit") and wants_owner and not task.is_probe:
            tasks.append(replace(task, names=owner, trigger=None))
        else:
            tasks.append(replace(task, names=None) if settings.load == "auto" else task)
    skills = suite.skills if suite.declares_neighbours else _with_neighbours(suite, context)
    listed = settings.neighbours if isinstance(settings.neighbours, list) else ()
    unknown = [name for name in listed if context.skills.named(name, owner) is None]
    notes = [f"`neighbours` names '{name}', which is no skill of this repository." for name in unknown]
    return replace(
        suite, tasks=tuple(tasks), skipped=tuple(skipped), skills=skills, notes=(*suite.notes, *notes)
    )


def is_listed(name: str, identifier: str, patterns: list[str] | None) -> bool:
    labels = filter(None, (name, identifier))
    return any(
        label == pattern or fnmatchcase(label, pattern) for label in labels for pattern in patterns or ()
    )


def _skip(suite: Suite, task: Task, cause: str) -> Skip:
    problem = Problem(f"Case '{task.name}' is skipped: {cause}.", "", suite.path, task.line)
    return Skip(task.name, cause, problem, is_flaw=False)


def _with_neighbours(suite: Suite, context: Context) -> tuple[str, ...]:
    skills, owner = context.skills, suite.skills[0]
    wanted = context.config.for_skill(owner).neighbours
    if wanted == "all":
        folders = sorted(folder for named in skills.by_name.values() for folder in named)
    else:
        found = (skills.named(name, owner) for name in (wanted if isinstance(wanted, list) else ()))
        folders = [folder for folder in found if folder is not None]
    # Copies of a skill, as for several agents, share a name, and only one can be installed.
    by_name: dict[str, str] = {}
    for folder in (*suite.skills, *folders):
        by_name.setdefault(skills[folder].install_name.lower(), folder)
    return tuple(dict.fromkeys([*suite.skills, *by_name.values()]))
