"""A run of chosen tasks or eval files reports on those alone, and not on the rest of the repository."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from caliper_ci.changes.impact import AffectedSuite, Impact
from caliper_ci.errors import Problem
from caliper_ci.model import Suite
from caliper_ci.repo.tree import is_under


def about_these_alone(impact: Impact, chosen: Sequence[AffectedSuite]) -> Impact:
    """The impact with only the `chosen` suites, which may have fewer tasks, and what concerns them."""
    whole = {each.suite.path: each.suite for each in impact.suites}
    pairs = [(each.suite, whole[each.suite.path]) for each in chosen]

    def concerning(problems: Iterable[Problem]) -> tuple[Problem, ...]:
        return tuple(each for each in problems if any(_concerns(each, *pair) for pair in pairs))

    suites = tuple(
        replace(each, suite=replace(each.suite, unused=concerning(each.suite.unused))) for each in chosen
    )
    runs_whole_files = all(len(suite.tasks) == len(whole.tasks) for suite, whole in pairs)
    return Impact(
        suites=suites,
        moved=impact.moved,
        skipped=concerning(impact.skipped) if runs_whole_files else (),
        unused=concerning(impact.unused),
        unknown_tasks=impact.unknown_tasks,
        errors=impact.errors,
        warnings=concerning(impact.warnings),
    )


def _concerns(problem: Problem, suite: Suite, whole: Suite) -> bool:
    if problem.path is None:
        return True
    in_that_file = [task for task in whole.tasks if (task.file or whole.path) == problem.path]
    if not in_that_file:
        is_another_eval_file = problem.path not in whole.answer_key and "eval" in problem.path.lower()
        is_installed = any(is_under(problem.path, folder) for folder in suite.installed)
        return problem.path in whole.answer_key or (is_installed and not is_another_eval_file)
    above = [task for task in in_that_file if (task.line or 0) <= (problem.line or math.inf)]
    if not above or problem.line is None:  # so it is about the whole file
        return any(task in suite.tasks for task in in_that_file)
    nearest = max(task.line or 0 for task in above)
    return any(task in suite.tasks for task in above if (task.line or 0) == nearest)
