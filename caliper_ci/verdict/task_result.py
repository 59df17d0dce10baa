"""Counts, rates and a status for each task, from what a gate saw."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from caliper_ci.gate.pair_outcomes import Metric
from caliper_ci.gate.suite_gate import Attempts, SuiteGate, TaskLog
from caliper_ci.gate.trends import increase, seconds, tokens
from caliper_ci.model import BASE, HEAD, Attempt, Baseline, Outcome, Suite, Task
from caliper_ci.results.result import CheckTally, Rates, Share, Status, Tally, TaskResult


def task_result(gate: SuiteGate, index: int, baseline: Baseline, suite: Suite) -> TaskResult:
    log = gate.logs[index]
    pairs = log.pairs
    head = tally(log, HEAD)
    base = tally(log, BASE) if gate.compared else None
    deltas = {metric: _difference(base, head, metric) for metric in Metric}
    # The metric shown is the one that tells the most: the worst fall, else the largest rise.
    moved = [(delta, metric) for metric in log.metrics if (delta := deltas[metric])]
    fell = [entry for entry in moved if entry[0] < 0]
    shown = min(fell, key=lambda e: e[0]) if fell else max(moved, key=lambda e: e[0], default=None)
    metric = shown[1] if shown else log.metrics[0]
    activation_leads = metric is Metric.ACTIVATION
    if (
        suite.checks_first
        and log.task.checks
        and not activation_leads
        and (deltas[Metric.CHECKS] or not moved)
    ):
        metric = Metric.CHECKS
    should_load = bool(suite.skills) and not gate.proves_lift
    note = why_unmeasured(log, should_load) or ("no baseline" if baseline is Baseline.BROKEN else "")
    if gate.losses.flagged and index in gate.losses.convicted:
        status, note = Status.REGRESSED, ""
    elif note:
        status = Status.UNMEASURED
    elif gate.gains and gate.gains.flagged and index in gate.gains.convicted:
        status = Status.IMPROVED
    else:
        status = Status.UNCONFIRMED if moved else Status.UNCHANGED
    return TaskResult(
        name=log.task.name,
        status=status,
        delta=deltas[Metric.SUCCESS],
        base=base,
        head=head,
        activation_delta=deltas[Metric.ACTIVATION],
        checks_delta=deltas[Metric.CHECKS],
        token_increase=increase([pairs], tokens),
        wall_increase=increase([pairs], seconds),
        metric=metric,
        evidence=round(gate.losses.own(index), 2) if index in gate.losses.suspects else None,
        line=log.task.line,
        note=note,
        prompt=" ".join(log.task.prompt.split())[:200],
        checks=tuple(_check_tallies(log.task, pairs, gate.compared)),
    )


def why_unmeasured(log: TaskLog, has_skills: bool) -> str:
    if fault := log.outage:
        return f"{fault.kind} failure: {fault.detail}"
    attempts = [attempt for pair in log.pairs for attempt in pair.values()]
    if not attempts:
        return "the run stopped first"
    if all(attempt.outcome is Outcome.TIMEOUT for attempt in attempts):
        return "every attempt timed out"
    should_load = has_skills and not log.task.is_probe and not log.task.asks_for_silence
    if should_load and not log.task.starts_with_a_skill and not any(attempt.loaded for attempt in attempts):
        return "no attempt loaded a skill, so the change was not tested"
    return ""


def tally(log: TaskLog, arm: str, pairs: Sequence[Attempts] | None = None) -> Tally:
    attempts = [pair[arm] for pair in (log.pairs if pairs is None else pairs)]
    return Tally(
        passed=sum(attempt.passed for attempt in attempts),
        usable=len(attempts),
        unusable=sum(arm in pair and not pair[arm].usable for pair in log.void),
        cached=sum(attempt.cached for attempt in attempts),
        timeouts=sum(attempt.outcome is Outcome.TIMEOUT for attempt in attempts),
        checks=_checks(log.task, attempts),
        activation=_activation(log.task, attempts),
        tokens=mean_of_known(map(tokens, attempts)),
        seconds=mean_of_known(map(seconds, attempts)),
    )


def screening_rates(gate: SuiteGate, arm: str, skill: str) -> Rates:
    """Probes count towards activation alone, unless the suite has nothing else."""
    logs = [log for log in gate.logs if not log.task.derived] or gate.logs
    tallies = [(log, tally(log, arm, log.screening)) for log in logs if log.screening]
    graded = [counts for log, counts in tallies if not log.task.is_probe]
    only_probes = all(log.task.is_probe for log in logs)
    precision, recall = precision_and_recall(skill, arm, ((log.task, log.screening) for log in logs))
    return Rates(
        precision=precision,
        recall=recall,
        success=mean_of_known(
            rate(t, Metric.SUCCESS) for t in ([t for _, t in tallies] if only_probes else graded)
        ),
        checks=mean_of_known(rate(counts, Metric.CHECKS) for counts in graded),
        activation=mean_of_known(rate(counts, Metric.ACTIVATION) for _, counts in tallies),
    )


def precision_and_recall(
    skill: str, arm: str, tasks: Iterable[tuple[Task, Sequence[Attempts]]]
) -> tuple[float | None, float | None]:
    """Of the skill's loading, over the tasks that say whether it should load."""
    calls = [
        (skill in trigger.required, skill in pair[arm].loaded)
        for task, pairs in tasks
        if (trigger := task.trigger) and skill in trigger.required | trigger.forbidden
        for pair in pairs
    ]
    precision = mean_of_known(wanted for wanted, loaded in calls if loaded)
    return precision, mean_of_known(loaded for wanted, loaded in calls if wanted)


def check_passes(pairs: Sequence[Attempts], arm: str, check: int) -> int:
    """An attempt that timed out or cheated has no results, and passes nothing."""
    return sum(result.passed for pair in pairs for result in pair[arm].checks[check : check + 1])


def lift_over(gate: SuiteGate, arm: str | None) -> float | None:
    graded = (log.screening for log in gate.logs if log.task.checks and log.screening)
    return mean_of_known(fmean(p[HEAD].passed - p[arm].passed for p in pairs) for pairs in graded if arm)


def rate(counts: Tally, metric: Metric) -> float | None:
    if metric is Metric.SUCCESS:
        return counts.passed / counts.usable if counts.usable else None
    share = counts.checks if metric is Metric.CHECKS else counts.activation
    return share.passed / share.total if share and share.total else None


def _checks(task: Task, attempts: Sequence[Attempt]) -> Share | None:
    passed = sum(attempt.checks_passed for attempt in attempts)
    return Share(passed=passed, total=len(task.checks) * len(attempts)) if task.checks else None


def _check_tallies(task: Task, pairs: Sequence[Attempts], compared: bool) -> Iterator[CheckTally]:
    def share(arm: str, index: int) -> Share:
        return Share(passed=check_passes(pairs, arm, index), total=len(pairs))

    for index, check in enumerate(task.checks):
        yield CheckTally(
            name=check.name, base=share(BASE, index) if compared else None, head=share(HEAD, index)
        )


def _activation(task: Task, attempts: Sequence[Attempt]) -> Share | None:
    passed = sum(bool(attempt.activation_passed) for attempt in attempts)
    return Share(passed=passed, total=len(attempts)) if task.trigger else None


def _difference(base: Tally | None, head: Tally, metric: Metric) -> float | None:
    before, after = rate(base, metric) if base else None, rate(head, metric)
    return None if before is None or after is None else round(after - before, 6)


def mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 6) if known else None
