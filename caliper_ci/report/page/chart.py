"""The figures of the page's chart: differences in pass rate, each with its interval."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from caliper_ci.gate.pair_outcomes import Metric
from caliper_ci.model import HEAD
from caliper_ci.report.rows import share_on
from caliper_ci.results.result import Result, Status, Tally, TaskResult

Z_95 = 1.959964


class Score(NamedTuple):
    """One arm's passes at a task. With partial credit, `passed` is a sum of shares."""

    passed: float
    attempts: int


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def interval_of(task: TaskResult) -> Interval | None:
    """The interval around a task's change, from the attempts that its row counts."""
    # The change of held-out tasks is a mean over tasks, which their summed counts would not give.
    if task.held_out or task.status is Status.UNMEASURED:
        return None
    return difference(score(task.base, task.metric), score(task.head, task.metric))


def overall_lifts(result: Result) -> Iterator[tuple[str, Interval]]:
    """A lift run's differences over all tasks, each with its label and its bootstrap interval."""
    if result.lift is None:
        return
    for group in result.lift.groups:
        agent = f", on {group.model}" if group.model else ""
        for arm, over in group.over.items():
            if group.task_type is None and over.low is not None and over.high is not None:
                yield f"{HEAD} against {arm}{agent}", Interval(over.lift, over.low, over.high)


def score(tally: Tally | None, metric: str) -> Score | None:
    """An arm's score on a metric, or None if it has no usable attempt."""
    if tally is None or not tally.usable:
        return None
    share = share_on(tally, metric)
    if metric == Metric.CHECKS and tally.weighted_checks is not None:
        return Score(tally.usable * tally.weighted_checks, tally.usable)
    if share and share.total:
        # One attempt's checks rise and fall together, so they count as one observation.
        return Score(tally.usable * share.passed / share.total, tally.usable)
    return Score(tally.passed + tally.incomplete, tally.usable)  # as the task's change counts them


def difference(before: Score | None, after: Score | None) -> Interval | None:
    """Newcombe's hybrid score interval (1998, method 10), which keeps a width at 0/3 and at 3/3."""
    if before is None or after is None:
        return None
    old, new = _wilson(before), _wilson(after)
    delta = new.estimate - old.estimate
    below = math.hypot(new.estimate - new.low, old.high - old.estimate)
    above = math.hypot(new.high - new.estimate, old.estimate - old.low)
    return Interval(delta, delta - below, delta + above)


def _wilson(score: Score) -> Interval:
    rate = score.passed / score.attempts
    pull = Z_95**2 / score.attempts
    centre = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return Interval(rate, centre - reach, centre + reach)
