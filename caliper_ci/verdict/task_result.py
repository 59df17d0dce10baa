"""One task's part of the result: its counts on each arm, and its status."""

from collections.abc import Mapping

from caliper_ci.gate.pair_outcomes import Metric
from caliper_ci.gate.suite_gate import TaskLog
from caliper_ci.gate.trends import increase, seconds, tokens
from caliper_ci.model import BASE, HEAD, Baseline, Outcome
from caliper_ci.report.problems import Unmeasured
from caliper_ci.results.result import CheckTally, Share, Status, TaskResult
from caliper_ci.stages import MeasuredSuite, Plan
from caliper_ci.verdict.counts import check_passes, difference, rate, tally
from caliper_ci.verdict.diagnosis import diagnose

PROMPT_CHARACTERS = 200


def task_result(measured: MeasuredSuite, index: int, plan: Plan) -> TaskResult:
    planned, gate = measured
    log = gate.logs[index]
    head = tally(log, HEAD, log.pairs)
    base = tally(log, BASE, log.pairs) if gate.compared else None
    deltas = {metric: difference(rate(base, metric), rate(head, metric)) for metric in Metric if base}
    moves = {metric: delta for metric in log.metrics if (delta := deltas.get(metric))}
    status, note = _status(measured, index, has_moved=bool(moves))
    checks = _check_tallies(log, compared=gate.compared)
    return TaskResult(
        name=log.task.name,
        status=status,
        delta=deltas.get(Metric.SUCCESS),
        base=base,
        head=head,
        activation_delta=deltas.get(Metric.ACTIVATION),
        checks_delta=deltas.get(Metric.CHECKS),
        token_increase=increase([log.pairs], tokens),
        wall_increase=increase([log.pairs], seconds),
        metric=_metric_to_show(log, moves, deltas, checks_first=planned.suite.checks_first),
        evidence=round(gate.losses.own(index), 2) if index in gate.losses.suspects else None,
        line=log.task.line,
        edit=planned.task_edits.get(log.task.name),
        note=note,
        diagnosis=diagnose(plan, planned, log, checks),
        prompt=" ".join(log.task.prompt.split())[:PROMPT_CHARACTERS],
        checks=checks,
    )


def why_unmeasured(log: TaskLog, measured: MeasuredSuite) -> Unmeasured | None:
    attempts = [attempt for pair in log.pairs for attempt in pair.values()]
    if not attempts:
        return Unmeasured.RUN_STOPPED
    if all(attempt.outcome is Outcome.TIMEOUT for attempt in attempts):
        return Unmeasured.TIMED_OUT
    task = log.task
    needs_no_load = task.is_probe or task.asks_for_silence or task.starts_with_a_skill
    # A skill that never loads leaves a change untested, but for `lift` that is a finding about the skill.
    if needs_no_load or not measured.planned.head or measured.gate.proves_lift:
        return None
    return None if any(attempt.loaded for attempt in attempts) else Unmeasured.NEVER_LOADED


def _status(measured: MeasuredSuite, index: int, *, has_moved: bool) -> tuple[Status, str]:
    """The task's status, with the reason if that is `unmeasured`."""
    planned, gate = measured
    log = gate.logs[index]
    if gate.losses.flagged and index in gate.losses.convicted:
        return Status.REGRESSED, ""
    if log.outage:
        return Status.UNMEASURED, f"{log.outage.kind} failure: {log.outage.detail}"
    if reason := why_unmeasured(log, measured):
        return Status.UNMEASURED, reason.value
    if planned.baseline is Baseline.BROKEN:
        return Status.UNMEASURED, "no baseline"
    if gate.gains and gate.gains.flagged and index in gate.gains.convicted:
        return Status.IMPROVED, ""
    return (Status.UNCONFIRMED if has_moved else Status.UNCHANGED), ""


def _metric_to_show(
    log: TaskLog, moves: Mapping[Metric, float], deltas: Mapping[Metric, float | None], *, checks_first: bool
) -> Metric:
    """The one that tells the most: the worst fall, or else the largest rise."""
    if not moves:
        metric = log.metrics[0]
    elif min(moves.values()) < 0:
        metric = min(moves, key=moves.__getitem__)
    else:
        metric = max(moves, key=moves.__getitem__)
    # Where a suite's authors count checks, those are shown unless they hide the move.
    checks_show_it = bool(deltas.get(Metric.CHECKS)) or not moves
    if checks_first and log.task.checks and metric is not Metric.ACTIVATION and checks_show_it:
        return Metric.CHECKS
    return metric


def _check_tallies(log: TaskLog, *, compared: bool) -> tuple[CheckTally, ...]:
    pairs = log.pairs

    def share(arm: str, index: int) -> Share:
        return Share(passed=check_passes(pairs, arm, index), total=len(pairs))

    return tuple(
        CheckTally(name=check.name, base=share(BASE, index) if compared else None, head=share(HEAD, index))
        for index, check in enumerate(log.task.checks)
    )
