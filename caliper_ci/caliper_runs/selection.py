"""Which of an eval file's tasks `--task` picks, and which notes on the file concern them."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from caliper_ci.caliper_runs.results_file import task_id
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Suite, Task
from caliper_ci.prepare.task_names import is_selected
from caliper_ci.repo.tree import is_under
from caliper_ci.report.numbers import plural
from caliper_ci.text.shorten import listed

EXAMPLE_NAMES = 10
SEVERAL_PLACES = re.compile(r"more places?\.$")
"""The end of a problem that does not say which tasks have the part. One about a check goes on."""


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
    lost: dict[tuple[str, ...], list[str]] = {}
    for task in chosen:
        if task.lost_checks:
            lost.setdefault(task.lost_checks, []).append(f"'{task.name}'")
    is_whole = len(chosen) == len(suite.tasks)
    shown = [problem for problem in suite.unused if is_whole or _concerns(problem, chosen, suite)]
    yield from map(str, shown)
    for checks, names in lost.items():
        yield f"Graded without {', '.join(checks)}, and so never counted as passed: {listed(names)}."
    if hidden := len(suite.unused) - len(shown):
        yield f"Other tasks have {plural(hidden, 'unused part')}; `caliper-ci validate` names them."


def _concerns(problem: Problem, chosen: Sequence[Task], suite: Suite) -> bool:
    """One problem may stand for the same part of several tasks, at the line of the first."""
    lost = (what for task in chosen for what in task.lost_checks)
    if any(problem.cause.lower().startswith(what.lower()) for what in lost):
        return True
    if SEVERAL_PLACES.search(problem.cause):
        return True
    owner = _task_around(problem, suite)
    return owner is None or any(task.name == owner.name for task in chosen)


def _task_around(problem: Problem, suite: Suite) -> Task | None:
    """The task in whose lines, or in whose own folder, the problem lies."""
    in_the_file = [task for task in suite.tasks if (task.file or suite.path) == problem.path]
    above = [task for task in in_the_file if (task.line or 0) <= (problem.line or 0)]
    if in_the_file:
        return max(above, key=lambda task: task.line or 0, default=None)
    with_a_file = (task for task in suite.tasks if task.file)
    owners = [task for task in with_a_file if is_under(problem.path or "", posixpath.dirname(task.file))]
    return owners[0] if len(owners) == 1 else None
