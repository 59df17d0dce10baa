"""The words for the tasks that a change removes. They run once more if their skill or model changed."""

from collections.abc import Iterator

from caliper_ci.errors import Problem
from caliper_ci.report.numbers import plural
from caliper_ci.report.rows import TaskRow, label
from caliper_ci.report.task_names import shown_name
from caliper_ci.results.result import Result, Status, SuiteResult
from caliper_ci.text.shorten import listed

MAX_NAMES = 10


def now_failing(result: Result) -> list[str]:
    """The names of the removed tasks that the change would fail."""
    rows = (TaskRow(suite, task) for suite in _unaccepted(result) for task in suite.tasks)
    return list(dict.fromkeys(shown_name(row.task.name, row.task.prompt) for row in rows if row.is_worse))


def count_not_run(result: Result) -> int:
    """The removed tasks that should have run, and say nothing."""
    return sum(
        suite.total_tasks - sum(task.size for task in suite.tasks if task.status is not Status.UNMEASURED)
        for suite in _unaccepted(result)
    )


def not_run(problem: Problem) -> str:
    return f"The removed tasks were not run, which fails nothing. {problem}"


def removals(result: Result) -> Iterator[str]:
    for suite in result.suites:
        prompts = suite.removed_prompts
        if names := [shown_name(name, prompts.get(name, "")).rstrip(".?!") for name in suite.removed_tasks]:
            count = plural(len(names), "task")
            yield f"{label(result, suite)}: this change removes {count}: {listed(names, MAX_NAMES)}."
    if result.removed_suites:
        yield f"Eval files removed: {listed(result.removed_suites, MAX_NAMES)}."


def _unaccepted(result: Result) -> list[SuiteResult]:
    return [suite for suite in result.suites if suite.removed and not suite.accepted]
