"""Counts and rates, from the attempts that a gate holds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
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
    at_best: Rates
    """The head's rates if every lost check would have passed."""
    at_worst: Rates
    """The head's rates if the tasks that lost a check count for nothing."""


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
        delta = difference(*(_mean_rate(_scored(with_base), arm, Metric.SUCCESS) for arm in (BASE, HEAD)))
    # A probe may be cut short, so its tokens and time say little.
    graded = [log for log in gate.logs if log.task.checks]
    lift = None
    if arm := planned.arm_without_skill:
        lift = mean_of_known(difference(_passed(log, arm), _passed(log, HEAD)) for log in graded)
    pairs = [log.cost_pairs for log in graded]
    at_best = replace(head, success=_mean_rate(_scored(logs), HEAD, Metric.SUCCESS))
    at_worst = replace(
        head, success=_least_rate(logs, Metric.SUCCESS), checks=_least_rate(logs, Metric.CHECKS)
    )
    costs = increase(pairs, tokens), increase(pairs, seconds)
    return SuiteFigures(base, head, delta, lift, *costs, at_best, at_worst)


def _scored(logs: Sequence[TaskLog]) -> Sequence[TaskLog]:
    """The tasks that count towards success. Probes do only if there is nothing else."""
    return [log for log in logs if not log.task.is_probe] or logs


def _mean_rate(logs: Sequence[TaskLog], arm: str, metric: Metric) -> float | None:
    return mean_of_known(rate(tally(log, arm, log.sample(arm)), metric) for log in logs)


def _least_rate(logs: Sequence[TaskLog], metric: Metric) -> float | None:
    sampled = [log for log in _scored(logs) if log.sample(HEAD)]
    return mean_of_known(0 if log.task.lost_checks else _mean_rate([log], HEAD, metric) for log in sampled)


def _passed(log: TaskLog, arm: str) -> float | None:
    """For the lift, which leaves out the checks that an arm without the plugin could only fail."""
    fair = [index for index, check in enumerate(log.task.checks) if not check.needs_plugin]
    if len(fair) in (0, len(log.task.checks)):
        return mean_of_known(attempt.passed for attempt in log.sample(arm))
    return mean_of_known(all(check_passes([each], index) for index in fair) for each in log.sample(arm))


def sampled_rates(logs: Sequence[TaskLog], arm: str, skill: str) -> Rates:
    """Means over tasks."""
    whole = [log for log in _scored(logs) if not log.task.lost_checks]
    precision, recall = precision_and_recall(skill, [(log.task, log.sample(arm)) for log in logs])
    return Rates(
        success=_mean_rate(whole, arm, Metric.SUCCESS),
        checks=_mean_rate(logs, arm, Metric.CHECKS),
        activation=_mean_rate(logs, arm, Metric.ACTIVATION),
        precision=precision,
        recall=recall,
        tasks=sum(bool(log.sample(arm)) for log in logs),
        attempts=sum(len(log.sample(arm)) for log in logs),
    )


def tally(log: TaskLog, arm: str, attempts: Sequence[Attempt]) -> Tally:
    checks = activation = None
    if log.task.checks:
        passed = sum(attempt.checks_passed for attempt in attempts)
        checks = Share(passed=passed, total=len(log.task.checks) * len(attempts))
    if log.task.trigger:
        passed = sum(bool(attempt.activation_passed) for attempt in attempts)
        activation = Share(passed=passed, total=len(attempts))
    passes = sum(attempt.passed for attempt in attempts)
    incomplete = passes if log.task.lost_checks else 0
    return Tally(
        passed=passes - incomplete,
        incomplete=incomplete,
        usable=len(attempts),
        unusable=sum(arm in draw and not draw[arm].usable for draw in log.void),
        cached=sum(attempt.cached for attempt in attempts),
        timeouts=sum(attempt.outcome is Outcome.TIMEOUT for attempt in attempts),
        checks=checks,
        weighted_checks=_passed_weight(log.task, attempts),
        activation=activation,
        tokens=mean_of_known(map(tokens, attempts)),
        seconds=mean_of_known(map(seconds, attempts)),
    )


def _passed_weight(task: Task, attempts: Sequence[Attempt]) -> float | None:
    weights = [check.weight for check in task.checks]
    if len(set(weights)) < 2 or not attempts:
        return None
    passed = sum(weight * check_passes(attempts, index) for index, weight in enumerate(weights))
    return round(passed / (sum(weights) * len(attempts)), 6)


def rate(counts: Tally, metric: Metric) -> float | None:
    """The rate on the checks that were graded, by which two arms are compared."""
    if metric is Metric.CHECKS and counts.weighted_checks is not None:
        return counts.weighted_checks
    share = {
        Metric.SUCCESS: Share(passed=counts.passed + counts.incomplete, total=counts.usable),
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
