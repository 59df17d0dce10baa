"""Which of an eval file's tasks `--task` picks, and which notes on the file concern them."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from caliper_ci.caliper_runs.results_file import task_id
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Suite, Task
from caliper_ci.prepare.task_names import is_selected
from caliper_ci.repo.tree import is_under
from caliper_ci.text.shorten import listed

EXAMPLE_NAMES = 10
SEVERAL_PLACES = re.compile(r"here and in [\d,]+ more")
"""Such a problem has the line of only the first task that has the part."""


def tasks_called(names: Sequence[str], suite: Suite) -> tuple[Task, ...]:
    """The tasks with these names, ids or saved ids, in the suite's order. With no name, every task."""
    if not names:
        return suite.tasks
    positions = set()
    for name in names:
        by_name = [index for index, task in enumerate(suite.tasks) if is_selected(task, [name])]
        by_saved_id = [index for index in range(len(suite.tasks)) if task_id(index) == name]
        if not (by_name or by_saved_id):
            raise BadInput(_no_such_task(name, suite))
        positions.update(by_name or by_saved_id)
    return tuple(suite.tasks[index] for index in sorted(positions))


def _no_such_task(name: str, suite: Suite) -> Problem:
    for skip in suite.skipped:
        if skip.name == name:
            return skip.problem
    names = listed([f"'{task.name}'" for task in suite.tasks], EXAMPLE_NAMES)
    return Problem(f"No task that can run is called '{name}'.", f"Name one of: {names}.", suite.path)


def notes_on(chosen: Sequence[Task], suite: Suite) -> Iterator[str]:
    """What the `chosen` tasks of the suite run without."""
    names = {task.name for task in chosen}
    for problem in suite.unused:
        owners = _tasks_with(problem, suite)
        if not owners or any(task.name in names for task in owners):
            yield str(problem)
    lost: dict[tuple[str, ...], list[str]] = {}
    for task in chosen:
        if task.lost_checks:
            lost.setdefault(task.lost_checks, []).append(f"'{task.name}'")
    for checks, losers in lost.items():
        yield f"Graded without {', '.join(checks)}, and so never counted as passed: {listed(losers)}."


def _tasks_with(problem: Problem, suite: Suite) -> list[Task]:
    """The tasks that have an unused part. None if that is not certain, as for a part of the whole file."""
    cause = problem.cause.lower()
    if losers := [t for t in suite.tasks if any(cause.startswith(what.lower()) for what in t.lost_checks)]:
        return losers
    if SEVERAL_PLACES.search(problem.cause):
        return []
    if in_the_file := [task for task in suite.tasks if (task.file or suite.path) == problem.path]:
        if len(in_the_file) == 1 and in_the_file[0].file:
            return in_the_file
        above = [task for task in in_the_file if (task.line or 0) <= (problem.line or 0)]
        # A line below the last task's first may be that task's, or the file's.
        return above[-1:] if len(above) < len(in_the_file) else []
    with_a_file = (task for task in suite.tasks if task.file)
    return [task for task in with_a_file if is_under(problem.path or "", posixpath.dirname(task.file))]
