"""One suite's part of the result, and what in it could not be measured."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from caliper_ci.changes.fingerprint import suite_key
from caliper_ci.changes.load_skills import size_notes
from caliper_ci.errors import Problem
from caliper_ci.faults import FaultKind
from caliper_ci.gate.draws import Attempts
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.gate.task_log import TaskLog
from caliper_ci.gate.unsettled import head_has_only_failed, open_suspects
from caliper_ci.grading.blind import checks_decide
from caliper_ci.grading.judge import Trial
from caliper_ci.model import BASE, HEAD, CheckKind, Preference
from caliper_ci.report import notes, problems
from caliper_ci.results.result import BlindComparison, SuiteResult, ThresholdResult, ThresholdState
from caliper_ci.stages import MeasuredSuite, Measurement
from caliper_ci.verdict.counts import suite_figures
from caliper_ci.verdict.coverage import own_skill_loaded
from caliper_ci.verdict.exit_code import missed_thresholds
from caliper_ci.verdict.held_out import (
    hide_in_tasks,
    hide_in_thresholds,
    place_of,
    removed_prompts,
    removed_task_names,
)
from caliper_ci.verdict.power import Sight
from caliper_ci.verdict.task_result import task_result, why_unmeasured
from caliper_ci.verdict.thresholds import MIN_POWER, check_thresholds


class ConcludedSuite(NamedTuple):
    result: SuiteResult
    problems: list[Problem]
    unsettled: list[Problem]
    """What the budget left open. It no longer matters once a regression is confirmed."""


def conclude_suite(measured: MeasuredSuite, measurement: Measurement, sight: Sight) -> ConcludedSuite:
    planned, gate = measured
    # A task that the budget left out is not listed. One that a stop cut off is, as unmeasured.
    tasks = [
        task_result(measured, index, measurement.plan)
        for index, log in enumerate(gate.logs)
        if _was_tried(log) or (measurement.stopped_by and log.slots)
    ]
    figures = suite_figures(measured)
    thresholds = check_thresholds(measured, tasks, figures, sight.power)
    result = SuiteResult(
        skill=planned.skill,
        spec=planned.suite.path,
        tasks=hide_in_tasks(tasks, planned.held_out),
        reason=planned.reason,
        format=planned.suite.format,
        model=str(planned.engine),
        base_model=str(planned.old_engine or ""),
        baseline=planned.baseline,
        regressed=gate.losses.flagged,
        improved=gate.gains is not None and gate.gains.flagged,
        evidence=round(gate.losses.purse.value, 2) if gate.rules.compared else None,
        power=sight.power,
        needed_budget=sight.needed,
        base=figures.base,
        head=figures.head,
        delta=figures.delta,
        lift=figures.lift,
        token_increase=figures.token_increase,
        wall_increase=figures.wall_increase,
        thresholds=hide_in_thresholds(thresholds, planned.held_out),
        total_tasks=len(gate.logs),
        removed_tasks=removed_task_names(planned),
        removed_prompts=removed_prompts(planned),
        removed=planned.has_removed_tasks,
        checks_first=planned.suite.checks_first,
        skill_loaded=own_skill_loaded(measured),
        judge_unproven=measurement.judge_trial is Trial.UNDECIDED and bool(judges_verdicts(gate)),
        key=suite_key(planned),
        fingerprint=planned.fingerprint,
        blind=_blind_comparison(measured),
        notes=(*notes.suite_notes(planned.suite), *size_notes(planned.head), *_never_offered(measured)),
    )
    if planned.has_removed_tasks:  # they may need what the change removes with them; their rows say so
        return ConcludedSuite(result, [], [])
    unsettled = _unsettled(measured, result, measurement.spent.limit_reached)
    return ConcludedSuite(result, list(_problems(measured, thresholds)), list(unsettled))


def _was_tried(log: TaskLog) -> bool:
    """Attempts that the budget cut off say no more about a task than those that it never started."""
    faults = [attempt.fault for draw in log.void for attempt in draw.values() if attempt.fault]
    return bool(log.attempts(HEAD)) or any(fault.kind is not FaultKind.BUDGET for fault in faults)


def judges_verdicts(gate: SuiteGate) -> list[bool]:
    """Whether each check that the judge decided was passed."""
    verdicts = []
    for log in gate.logs:
        for attempt in log.all_attempts:
            graded = zip(log.task.checks, attempt.checks, strict=False)
            verdicts += [result.passed for check, result in graded if check.kind is CheckKind.JUDGED]
    return verdicts


def _problems(measured: MeasuredSuite, thresholds: Sequence[ThresholdResult]) -> Iterator[Problem]:
    """An outage must read neither as a regression nor as a pass, so each of these means exit 2."""
    planned, gate = measured
    for log in gate.logs:
        if log.outage:
            yield problems.outage(place_of(log.task, planned), log.outage)
    for log in gate.logs:
        if faults := [attempt.cleanup_fault for attempt in log.all_attempts if attempt.cleanup_fault]:
            yield problems.cleanup_failed(place_of(log.task, planned), faults[0])
    if any(log.outage for log in gate.logs):
        return  # which explains the rest

    tried = [log for log in gate.logs if _was_tried(log)]
    reasons = [reason for log in tried if (reason := why_unmeasured(log, measured))]
    if 2 * len(reasons) > len(tried) and not gate.losses.flagged:
        needs_paths = bool(planned.head) and planned.head[0].needs_paths
        yield problems.mostly_unmeasured(planned.suite.path, reasons, len(tried), needs_paths=needs_paths)
        return
    for threshold in thresholds:
        if threshold.state is ThresholdState.UNMEASURED and threshold.name != MIN_POWER:
            yield problems.threshold_unmeasured(planned.suite.path, threshold)


def _unsettled(measured: MeasuredSuite, result: SuiteResult, limit_reached: str | None) -> Iterator[Problem]:
    planned, gate = measured
    suspects = open_suspects(gate) if planned.thresholds.regressions == "fail" else []
    for index in suspects:
        attempts_needed = 2 * gate.losses.losses_to_convict(index)
        task = place_of(gate.logs[index].task, planned)
        yield problems.unsettled_suspect(task, attempts_needed, limit_reached)
    # With no threshold the check only comments, and with a missed one it is red already.
    would_pass_a_gate = planned.thresholds.can_fail and not (suspects or missed_thresholds([result]))
    if limit_reached and would_pass_a_gate and head_has_only_failed(gate):
        yield problems.head_only_failed(planned.suite.path, limit_reached)
    for threshold in result.thresholds:
        if threshold.name == MIN_POWER and threshold.state is ThresholdState.UNMEASURED:
            yield problems.too_little_power(planned.suite.path, threshold, result.needed_budget)


def _never_offered(measured: MeasuredSuite) -> Iterator[str]:
    planned, gate = measured
    # A skill that a task names can load without being on offer.
    logs = [log for log in gate.logs if log.draws and log.task.names is None] or gate.logs
    attempts = [attempt for log in logs for attempt in log.attempts(HEAD)]
    for skill in planned.head:
        if attempts and all(skill.folder in attempt.not_found for attempt in attempts):
            yield notes.never_offered(skill, planned.engine)


def _blind_comparison(measured: MeasuredSuite) -> BlindComparison | None:
    planned, gate = measured
    pairs = [pair for log in gate.logs if log.task.checks for pair in log.planned]
    if not (planned.rubric_key and gate.rules.compared and pairs):
        return None
    picks = Counter(_preference(pair) for pair in pairs if not checks_decide(pair[BASE], pair[HEAD]))
    return BlindComparison(
        rubric=planned.rubric_key,
        by_checks=len(pairs) - picks.total(),
        head=picks[Preference.HEAD],
        base=picks[Preference.BASE],
        tie=picks[Preference.TIE],
        split=picks[Preference.SPLIT],
        unjudged=picks[None],
    )


def _preference(pair: Attempts) -> Preference | None:
    # What a cached attempt carries is about the pair that it first ran in.
    return next((a.preference for a in pair.values() if a.preference and not a.cached), None)
