"""Counts and rates, from the attempts that a gate holds."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from caliper_ci.gate.pair_outcomes import Metric
from caliper_ci.gate.suite_gate import Attempts, SuiteGate, TaskLog
from caliper_ci.gate.trends import increase, seconds, tokens
from caliper_ci.model import BASE, HEAD, Outcome, Task
from caliper_ci.results.result import Rates, Share, Tally
from caliper_ci.stages import MeasuredSuite


class SuiteFigures(NamedTuple):
    """A suite's figures. They come from screening alone, since confirming selects bad news."""

    base: Rates | None
    head: Rates
    delta: float | None
    lift: float | None
    token_increase: float | None
    wall_increase: float | None


def suite_figures(measured: MeasuredSuite) -> SuiteFigures:
    planned, gate = measured
    head = screening_rates(gate, HEAD, planned.folder)
    base = screening_rates(gate, BASE, planned.folder) if gate.compared else None
    # A probe may be cut short, so its tokens and time say little.
    graded = [log.screening for log in gate.logs if log.task.checks and log.screening]
    lift = None
    if arm := planned.arm_without_skill:
        by_task = [fmean(pair[HEAD].passed - pair[arm].passed for pair in pairs) for pairs in graded]
        lift = mean_of_known(by_task)
    delta = difference(base.success, head.success) if base else None
    return SuiteFigures(base, head, delta, lift, increase(graded, tokens), increase(graded, seconds))


def screening_rates(gate: SuiteGate, arm: str, skill: str) -> Rates:
    """Means over tasks. Probes count towards activation alone, unless the suite has nothing else."""
    logs = [log for log in gate.logs if not log.task.derived] or gate.logs
    graded = [log for log in logs if not log.task.is_probe]

    def mean_rate(among: Sequence[TaskLog], metric: Metric) -> float | None:
        return mean_of_known(rate(tally(log, arm, log.screening), metric) for log in among)

    precision, recall = precision_and_recall(skill, arm, [(log.task, log.screening) for log in logs])
    return Rates(
        success=mean_rate(graded or logs, Metric.SUCCESS),
        checks=mean_rate(graded, Metric.CHECKS),
        activation=mean_rate(logs, Metric.ACTIVATION),
        precision=precision,
        recall=recall,
    )


def tally(log: TaskLog, arm: str, pairs: Sequence[Attempts]) -> Tally:
    attempts = [pair[arm] for pair in pairs]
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
        unusable=sum(arm in pair and not pair[arm].usable for pair in log.void),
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
    skill: str, arm: str, tasks: Iterable[tuple[Task, Sequence[Attempts]]]
) -> tuple[float | None, float | None]:
    """How well a skill loads, over the tasks that say whether it should."""
    calls = []
    for task, pairs in tasks:
        if task.trigger and skill in task.trigger.required | task.trigger.forbidden:
            calls += [(skill in task.trigger.required, skill in pair[arm].loaded) for pair in pairs]
    precision = mean_of_known(wanted for wanted, loaded in calls if loaded)
    recall = mean_of_known(loaded for wanted, loaded in calls if wanted)
    return precision, recall


def check_passes(pairs: Sequence[Attempts], arm: str, check: int) -> int:
    """How often one check passed. An attempt that timed out or cheated has no results, and passes nothing."""
    return sum(pair[arm].checks[check].passed for pair in pairs if check < len(pair[arm].checks))


def difference(before: float | None, after: float | None) -> float | None:
    return None if before is None or after is None else round(after - before, 6)


def mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 6) if known else None
