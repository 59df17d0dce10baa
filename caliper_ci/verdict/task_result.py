"""One task's part of the result: its counts on each arm, and its status."""

from collections.abc import Mapping

from caliper_ci.gate.pair_outcomes import Metric, metrics_of
from caliper_ci.gate.task_log import TaskLog
from caliper_ci.gate.trends import increase, seconds, tokens
from caliper_ci.model import BASE, HEAD, Baseline, Check, CheckKind, Outcome
from caliper_ci.report.problems import Unmeasured
from caliper_ci.results.result import CheckTally, Share, Status, TaskResult
from caliper_ci.stages import MeasuredSuite, Plan
from caliper_ci.text.shorten import clip
from caliper_ci.verdict.counts import check_passes, difference, rate, tally
from caliper_ci.verdict.diagnosis import diagnose

PROMPT_CHARACTERS = 200
REASON_CHARACTERS = 300
QUOTED_ENOUGH = 30


def task_result(measured: MeasuredSuite, index: int, plan: Plan) -> TaskResult:
    planned, gate = measured
    log = gate.logs[index]
    head = tally(log, HEAD, log.attempts(HEAD))
    # The budget may have ended on a task that only the head has run.
    has_base = gate.rules.compared and (not head.usable or any(BASE in draw for draw in log.draws + log.void))
    base = tally(log, BASE, log.attempts(BASE)) if has_base else None
    deltas = {metric: difference(rate(base, metric), rate(head, metric)) for metric in Metric if base}
    moves = {metric: delta for metric in metrics_of(log.task) if (delta := deltas.get(metric))}
    fails_unmatched = gate.rules.compared and not log.bases and gate.losses.tasks[index].head_fails_more
    status, note = _status(measured, index, has_moved=bool(moves) or fails_unmatched)
    own_evidence = gate.losses.tasks[index].purse.value
    checks = _check_tallies(log, has_base=has_base)
    return TaskResult(
        name=log.task.name,
        status=status,
        delta=deltas.get(Metric.SUCCESS),
        base=base,
        head=head,
        activation_delta=deltas.get(Metric.ACTIVATION),
        checks_delta=deltas.get(Metric.CHECKS),
        token_increase=increase([log.cost_pairs], tokens),
        wall_increase=increase([log.cost_pairs], seconds),
        metric=_metric_to_show(log, moves, deltas, checks_first=planned.suite.checks_first),
        evidence=None if own_evidence == 1 else round(own_evidence, 2),
        line=log.task.line,
        edit=planned.task_edits.get(log.task.name),
        note=note,
        diagnosis=diagnose(plan, planned, log, checks, is_worse=_is_worse(measured, index, moves)),
        prompt=" ".join(log.task.prompt.split())[:PROMPT_CHARACTERS],
        checks=checks,
        lost_checks=log.task.lost_checks,
    )


def why_unmeasured(log: TaskLog, measured: MeasuredSuite) -> Unmeasured | None:
    attempts = log.all_attempts
    if not attempts:
        return Unmeasured.RUN_STOPPED
    if all(attempt.outcome is Outcome.TIMEOUT for attempt in attempts):
        return Unmeasured.TIMED_OUT
    task = log.task
    needs_no_load = task.is_probe or task.asks_for_silence or task.starts_with_a_skill
    # A skill that never loads leaves a change untested, but for `lift` that is a finding about the skill.
    if needs_no_load or not measured.planned.head or measured.gate.rules.proves_lift:
        return None
    return None if any(attempt.loaded for attempt in attempts) else Unmeasured.NEVER_LOADED


def _status(measured: MeasuredSuite, index: int, *, has_moved: bool) -> tuple[Status, str]:
    """The task's status, with the reason if that is `unmeasured`."""
    planned, gate = measured
    log = gate.logs[index]
    if gate.losses.convicts(index):
        return Status.REGRESSED, ""
    if log.outage:
        return Status.UNMEASURED, f"{log.outage.kind} failure: {log.outage.detail}"
    if reason := why_unmeasured(log, measured):
        return Status.UNMEASURED, reason.value
    if planned.baseline is Baseline.BROKEN:
        return Status.UNMEASURED, "no baseline"
    if log.task.lost_checks:
        return (Status.UNCONFIRMED if has_moved else Status.INCOMPLETE), ""
    if gate.gains and gate.gains.convicts(index):
        return Status.IMPROVED, ""
    return (Status.UNCONFIRMED if has_moved else Status.UNCHANGED), ""


def _is_worse(measured: MeasuredSuite, index: int, moves: Mapping[Metric, float]) -> bool:
    """Whether the gate confirmed that the task fell, or that its suite did while the task was falling."""
    losses = measured.gate.losses
    return losses.convicts(index) or (losses.flagged and min(moves.values(), default=0) < 0)


def _what_the_judge_is_asked(check: Check) -> str:
    asked = " ".join(check.operands[0].split()) if check.kind is CheckKind.JUDGED else ""
    return "" if asked[:QUOTED_ENOUGH] in " ".join(check.name.split()) else asked[:PROMPT_CHARACTERS]


def _metric_to_show(
    log: TaskLog, moves: Mapping[Metric, float], deltas: Mapping[Metric, float | None], *, checks_first: bool
) -> Metric:
    """The one that tells the most: the worst fall, or else the largest rise."""
    if not moves:
        metric = metrics_of(log.task)[0]
    elif min(moves.values()) < 0:
        metric = min(moves, key=moves.__getitem__)
    else:
        metric = max(moves, key=moves.__getitem__)
    # Where a suite's authors count checks, those are shown unless they hide the move.
    checks_show_it = bool(deltas.get(Metric.CHECKS)) or not moves
    if checks_first and log.task.checks and metric is not Metric.ACTIVATION and checks_show_it:
        return Metric.CHECKS
    return metric


def _check_tallies(log: TaskLog, *, has_base: bool) -> tuple[CheckTally, ...]:
    def share(arm: str, index: int) -> Share:
        attempts = log.attempts(arm)
        return Share(passed=check_passes(attempts, index), total=len(attempts))

    def reason(index: int) -> str:
        results = (each.checks[index] for each in log.attempts(HEAD) if index < len(each.checks))
        return next((clip(each.evidence, REASON_CHARACTERS) for each in results if not each.passed), "")

    return tuple(
        CheckTally(
            name=check.name,
            base=share(BASE, index) if has_base else None,
            head=share(HEAD, index),
            asks=_what_the_judge_is_asked(check),
            reason=reason(index),
        )
        for index, check in enumerate(log.task.checks)
    )
