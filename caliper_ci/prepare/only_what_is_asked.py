"""A run of chosen tasks or eval files reports on those alone, and not on the rest of the repository."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from caliper_ci.changes.impact import AffectedSuite, Impact
from caliper_ci.errors import Problem
from caliper_ci.model import Suite
from caliper_ci.repo.tree import is_under


def about_these_alone(impact: Impact, chosen: Sequence[AffectedSuite]) -> Impact:
    """The impact with only the `chosen` suites, which may have fewer tasks, and what concerns them."""
    whole = {each.suite.path: each.suite for each in reversed(impact.suites)}
    pairs = [(each.suite, whole[each.suite.path]) for each in chosen]
    own_files = {path for suite, _ in pairs for path in suite.answer_key}
    other_files = {path for suite in whole.values() for path in suite.answer_key} - own_files

    def concerning(problems: Iterable[Problem]) -> tuple[Problem, ...]:
        candidates = (each for each in problems if each.path not in other_files)
        return tuple(each for each in candidates if any(_concerns(each, *pair) for pair in pairs))

    suites = (
        replace(each, suite=replace(each.suite, unused=concerning(each.suite.unused))) for each in chosen
    )
    runs_whole_files = all(len(suite.tasks) == len(all_of_it.tasks) for suite, all_of_it in pairs)
    return Impact(
        suites=tuple(suites),
        moved=impact.moved,
        skipped=concerning(impact.skipped) if runs_whole_files else (),
        unused=concerning(impact.unused),
        unknown_tasks=impact.unknown_tasks,
        errors=impact.errors,
        warnings=concerning(impact.warnings),
    )


def _concerns(problem: Problem, suite: Suite, whole: Suite) -> bool:
    """Whether it is about one of the suite's tasks, a file of theirs as a whole, or the suite's own skill."""
    if problem.path is None:
        return True
    tasks = [task for task in whole.tasks if (task.file or whole.path) == problem.path]
    if not tasks:
        return problem.path in whole.answer_key or any(
            is_under(problem.path, own) for own in suite.skills[:1]
        )
    # A task reaches from its first line to that of the next.
    starts = [task.line for task in tasks if task.line and problem.line and task.line <= problem.line]
    if nearest := max(starts, default=None):
        tasks = [task for task in tasks if task.line == nearest]
    return not {task.name for task in tasks}.isdisjoint(task.name for task in suite.tasks)
