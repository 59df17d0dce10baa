"""Which tasks the names in `--task`, `must_pass` and `held_out` stand for."""

from collections.abc import Collection, Iterable

from caliper_ci.changes.impact import AffectedSuite
from caliper_ci.config import Config
from caliper_ci.model import Task
from caliper_ci.specs.skill_settings import is_listed


def is_selected(task: Task, names: Collection[str]) -> bool:
    """For `--task`. Unlike a threshold it can name a derived probe, since a report may show one failing."""
    return task.name in names or task.is_called(names)


def names_of_no_task(names: Iterable[str], tasks: Collection[Task]) -> list[str]:
    return [name for name in names if not any(task.is_called([name]) for task in tasks)]


def is_held_out(task: Task, patterns: list[str] | None) -> bool:
    """A probe that was made from a task's prompt is held out with that task."""
    original = task.made_from or task
    return is_listed(original.name, original.id, patterns)


def held_out_names(affected: AffectedSuite, config: Config) -> frozenset[str]:
    patterns = config.for_skill(affected.configured_as).held_out
    tasks = (*affected.suite.tasks, *affected.removed_tasks)
    return frozenset(task.name for task in tasks if is_held_out(task, patterns))
