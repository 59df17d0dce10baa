"""A run of chosen tasks or eval files reports on those alone, and not on the rest of the repository."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from caliper_ci.changes.impact import AffectedSuite, Impact
from caliper_ci.errors import Problem
from caliper_ci.model import Suite, Task
from caliper_ci.repo.tree import is_under

SEVERAL_PLACES = re.compile(r"here and in [\d,]+ more")
"""Such a problem has the line of only the first task that has the part."""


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
    eval_files = {whole.path, *whole.answer_key, *(task.file for task in whole.tasks)}
    if problem.path in eval_files:
        return may_concern(problem, suite.tasks, whole)
    return any(is_under(problem.path, own) for own in suite.skills[:1])


def may_concern(problem: Problem, chosen: Sequence[Task], suite: Suite) -> bool:
    """Whether a problem of the suite's files may be about one of the `chosen` tasks."""
    owners = {task.name for task in _tasks_with(problem, suite)}
    return not owners or any(task.name in owners for task in chosen)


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
