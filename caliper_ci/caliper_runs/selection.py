"""Which of an eval file's tasks `--task` picks, and which notes on the file concern them."""

from collections.abc import Iterator, Sequence

from caliper_ci.caliper_runs.results_file import task_id
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Suite, Task
from caliper_ci.prepare.only_what_is_asked import may_concern
from caliper_ci.prepare.task_names import is_selected
from caliper_ci.text.shorten import listed

EXAMPLE_NAMES = 10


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
    yield from (str(problem) for problem in suite.unused if may_concern(problem, chosen, suite))
    lost: dict[tuple[str, ...], list[str]] = {}
    for task in chosen:
        if task.lost_checks:
            lost.setdefault(task.lost_checks, []).append(f"'{task.name}'")
    for checks, losers in lost.items():
        yield f"Graded without {', '.join(checks)}, and so never counted as passed: {listed(losers)}."
