"""Held-out tasks count like any other, but nothing that a run writes says how any one of them went.

Whoever improves a skill from the reports then cannot fit it to them.
"""

from collections.abc import Sequence, Set
from dataclasses import replace

from caliper_ci.model import Task, TaskEdit
from caliper_ci.report.numbers import plural
from caliper_ci.report.problems import HELD_OUT_TASK, TaskPlace
from caliper_ci.report.task_names import is_only_an_id, shown_name, start_of
from caliper_ci.results.result import Share, Status, Tally, TaskResult, ThresholdResult, ThresholdState
from caliper_ci.stages import PlannedSuite
from caliper_ci.verdict.counts import mean_of_known

WORST_STATE_FIRST = [
    ThresholdState.MISSED,
    ThresholdState.UNMEASURED,
    ThresholdState.WARNED,
    ThresholdState.MET,
]


def place_of(task: Task, planned: PlannedSuite) -> TaskPlace:
    """How a problem may refer to a task."""
    if task.name in planned.held_out:
        return TaskPlace(planned.suite.path)
    return TaskPlace(task.file or planned.suite.path, shown_name(task.name, task.prompt), task.line)


def removed_task_names(planned: PlannedSuite) -> tuple[str, ...]:
    return tuple(HELD_OUT_TASK if t.name in planned.held_out else t.name for t in planned.removed_tasks)


def removed_prompts(planned: PlannedSuite) -> dict[str, str]:
    shown = (task for task in planned.removed_tasks if task.name not in planned.held_out)
    return {task.name: start_of(task.prompt) for task in shown if is_only_an_id(task.name)}


def hide_in_tasks(tasks: Sequence[TaskResult], held_out: Set[str]) -> tuple[TaskResult, ...]:
    """The tasks, with one row of totals in place of those that are held out."""
    shown = tuple(task for task in tasks if task.name not in held_out)
    hidden = [task for task in tasks if task.name in held_out]
    return (*shown, _totals(hidden)) if hidden else shown


def hide_in_thresholds(bars: Sequence[ThresholdResult], held_out: Set[str]) -> tuple[ThresholdResult, ...]:
    """The thresholds, with one in place of every `must_pass` that names a held-out task."""
    hidden = [bar for bar in bars if bar.name == "must_pass" and bar.bar in held_out]
    shown = tuple(bar for bar in bars if bar not in hidden)
    if not hidden:
        return shown
    worst = min(hidden, key=lambda bar: WORST_STATE_FIRST.index(bar.state))
    met = sum(bar.state is ThresholdState.MET for bar in hidden)
    return (*shown, replace(worst, bar="held-out tasks", measured=f"{met}/{len(hidden)}"))


def _totals(tasks: Sequence[TaskResult]) -> TaskResult:
    measured = [task for task in tasks if task.status is not Status.UNMEASURED]
    worst = min(measured or tasks, key=lambda task: list(Status).index(task.status))
    unmeasured = len(tasks) - len(measured)
    bases = [task.base for task in tasks if task.base]
    return TaskResult(
        name=f"Held out: {plural(len(tasks), 'task')}",
        held_out=len(tasks),
        status=worst.status,
        edit=TaskEdit.EDITED if any(task.edit is TaskEdit.EDITED for task in tasks) else None,
        metric=worst.metric,
        lost_checks=(f"a check of {HELD_OUT_TASK}",) if any(task.lost_checks for task in tasks) else (),
        note=f"{unmeasured} unmeasured" if unmeasured else "",
        base=_sum_of_tallies(bases) if bases else None,
        head=_sum_of_tallies([task.head for task in tasks]),
        delta=mean_of_known(task.delta for task in tasks),
        activation_delta=mean_of_known(task.activation_delta for task in tasks),
        checks_delta=mean_of_known(task.checks_delta for task in tasks),
        token_increase=mean_of_known(task.token_increase for task in tasks),
        wall_increase=mean_of_known(task.wall_increase for task in tasks),
    )


def _sum_of_tallies(tallies: Sequence[Tally]) -> Tally:
    return Tally(
        passed=sum(tally.passed for tally in tallies),
        incomplete=sum(tally.incomplete for tally in tallies),
        usable=sum(tally.usable for tally in tallies),
        unusable=sum(tally.unusable for tally in tallies),
        timeouts=sum(tally.timeouts for tally in tallies),
        cached=sum(tally.cached for tally in tallies),
        checks=_sum_of_shares([tally.checks for tally in tallies if tally.checks]),
        activation=_sum_of_shares([tally.activation for tally in tallies if tally.activation]),
        tokens=mean_of_known(tally.tokens for tally in tallies),
        seconds=mean_of_known(tally.seconds for tally in tallies),
    )


def _sum_of_shares(shares: Sequence[Share]) -> Share | None:
    if not shares:
        return None
    return Share(passed=sum(share.passed for share in shares), total=sum(share.total for share in shares))
