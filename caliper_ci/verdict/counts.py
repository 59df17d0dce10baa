"""Counts and rates, from the attempts that a gate holds."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from caliper_ci.gate.pair_outcomes import Metric
from caliper_ci.gate.task_log import TaskLog
from caliper_ci.gate.trends import increase, seconds, tokens
from caliper_ci.model import BASE, HEAD, Attempt, Outcome, Task
from caliper_ci.results.result import Rates, Share, Tally
from caliper_ci.stages import MeasuredSuite


class SuiteFigures(NamedTuple):
    """A suite's figures. Its rates leave out the attempts that were chosen because of bad news."""

    base: Rates | None
    head: Rates
    delta: float | None
    lift: float | None
    token_increase: float | None
    wall_increase: float | None


def suite_figures(measured: MeasuredSuite) -> SuiteFigures:
    planned, gate = measured
    # Our own probes count only in a suite that has nothing else.
    logs = [log for log in gate.logs if not log.task.derived] or gate.logs
    head = sampled_rates(logs, HEAD, planned.folder)
    base = delta = None
    if gate.rules.compared:
        with_head, with_base = ([log for log in logs if log.sample(arm)] for arm in (HEAD, BASE))
        # Suspects get a base first, so a few tasks that have one do not stand for the suite.
        if 2 * len(with_base) < len(with_head):
            with_base = []
        base = sampled_rates(with_base, BASE, planned.folder)
        delta = difference(base.success, sampled_rates(with_base, HEAD, planned.folder).success)
    # A probe may be cut short, so its tokens and time say little.
    graded = [log for log in gate.logs if log.task.checks]
    lift = None
    if arm := planned.arm_without_skill:
        lift = mean_of_known(difference(_passed(log, arm), _passed(log, HEAD)) for log in graded)
    pairs = [log.cost_pairs for log in graded]
    return SuiteFigures(base, head, delta, lift, increase(pairs, tokens), increase(pairs, seconds))


def _passed(log: TaskLog, arm: str) -> float | None:
    return mean_of_known(attempt.passed for attempt in log.sample(arm))


def sampled_rates(logs: Sequence[TaskLog], arm: str, skill: str) -> Rates:
    """Means over tasks. Probes count towards activation alone, unless there is nothing else."""
    graded = [log for log in logs if not log.task.is_probe]

    def mean_rate(among: Sequence[TaskLog], metric: Metric) -> float | None:
        return mean_of_known(rate(tally(log, arm, log.sample(arm)), metric) for log in among)

    precision, recall = precision_and_recall(skill, [(log.task, log.sample(arm)) for log in logs])
    return Rates(
        success=mean_rate(graded or logs, Metric.SUCCESS),
        checks=mean_rate(graded, Metric.CHECKS),
        activation=mean_rate(logs, Metric.ACTIVATION),
        precision=precision,
        recall=recall,
    )


def tally(log: TaskLog, arm: str, attempts: Sequence[Attempt]) -> Tally:
    checks = activation = None
    if log.task.checks:
        passed = sum(attempt.checks_passed for attempt in attempts)
        checks = Share(passed=passed, total=len(log.task.checks) * len(attempts))
    if log.task.trigger:
        passed = sum(bool(attempt.activation_passed) for attempt in attempts)
        activation = Share(passed=passed, total=len(attempts))
    return Tally(
        passed=sum(attempt.passed for attempt in attempts),
        usable=len(attempts),
        unusable=sum(arm in draw and not draw[arm].usable for draw in log.void),
        cached=sum(attempt.cached for attempt in attempts),
        timeouts=sum(attempt.outcome is Outcome.TIMEOUT for attempt in attempts),
        checks=checks,
        activation=activation,
        tokens=mean_of_known(map(tokens, attempts)),
        seconds=mean_of_known(map(seconds, attempts)),
    )


def rate(counts: Tally, metric: Metric) -> float | None:
    share = {
        Metric.SUCCESS: Share(passed=counts.passed, total=counts.usable),
        Metric.CHECKS: counts.checks,
        Metric.ACTIVATION: counts.activation,
    }[metric]
    return share.passed / share.total if share and share.total else None


def precision_and_recall(
    skill: str, tasks: Iterable[tuple[Task, Sequence[Attempt]]]
) -> tuple[float | None, float | None]:
    """How well a skill loads, over the tasks that say whether it should."""
    calls = []
    for task, attempts in tasks:
        if task.trigger and skill in task.trigger.required | task.trigger.forbidden:
            calls += [(skill in task.trigger.required, skill in attempt.loaded) for attempt in attempts]
    precision = mean_of_known(wanted for wanted, loaded in calls if loaded)
    recall = mean_of_known(loaded for wanted, loaded in calls if wanted)
    return precision, recall


def check_passes(attempts: Iterable[Attempt], check: int) -> int:
    """How often one check passed. An attempt that timed out or cheated has no results, and passes nothing."""
    return sum(attempt.checks[check].passed for attempt in attempts if check < len(attempt.checks))


def difference(before: float | None, after: float | None) -> float | None:
    return None if before is None or after is None else round(after - before, 6)


def mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 6) if known else None
