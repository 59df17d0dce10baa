"""Holds a suite's figures against its declared thresholds. None is ever met for lack of a figure."""

from collections.abc import Iterator, Sequence

from caliper_ci.gate.suite_gate import MAX_CONFIRMING_PAIRS, SuiteGate
from caliper_ci.gate.trends import Trend, seconds, tokens
from caliper_ci.model import HEAD
from caliper_ci.results.result import Status, TaskResult, ThresholdResult, ThresholdState
from caliper_ci.stages import MeasuredSuite
from caliper_ci.verdict.counts import SuiteFigures

ROUNDING = 1e-6
HEAD_RAN_ALONE = "the head ran alone"


def check_thresholds(
    measured: MeasuredSuite, tasks: Sequence[TaskResult], figures: SuiteFigures
) -> list[ThresholdResult]:
    bars, gate = measured.planned.thresholds, measured.gate
    results = []
    if tasks:  # a suite that sampling left out can only miss a task that must pass
        if bars.regressions:
            results.append(_regressions(bars.regressions, gate, tasks))
        results += _floors(measured, figures, is_a_sample=len(tasks) < len(gate.logs))
        results += _ceilings(measured, figures)
    return [*results, *_must_pass(bars.must_pass, gate)]


def can_still_be_confirmed(trend: Trend, gate: SuiteGate) -> bool:
    """Whether the run ended on a suspected trend that more pairs could have settled."""
    if trend.suspect is None or not trend.is_open:
        return False
    return len(gate.logs[trend.suspect].confirming) < MAX_CONFIRMING_PAIRS


def _regressions(mode: str, gate: SuiteGate, tasks: Sequence[TaskResult]) -> ThresholdResult:
    if not gate.compared:
        return _not_applicable("regressions", mode, HEAD_RAN_ALONE)
    if gate.losses.flagged:
        count = sum(task.status is Status.REGRESSED for task in tasks)
        measured = f"{count} regressed" if count else "the suite dropped"
        state = ThresholdState.MISSED if mode == "fail" else ThresholdState.WARNED
        return ThresholdResult(name="regressions", bar=mode, measured=measured, state=state)
    if all(task.status is Status.UNMEASURED for task in tasks):
        return _unmeasured("regressions", mode, "no task was measured")
    return ThresholdResult(name="regressions", bar=mode, measured="none confirmed", state=ThresholdState.MET)


def _floors(
    measured: MeasuredSuite, figures: SuiteFigures, *, is_a_sample: bool
) -> Iterator[ThresholdResult]:
    planned, gate = measured
    bars, head = planned.thresholds, figures.head
    own_tasks = [log.task for log in gate.logs if not log.task.derived]
    is_graded = _has_graded_task(gate)
    floors = [
        ("min_success", bars.min_success, head.success, bool(own_tasks)),
        ("min_checks", bars.min_checks, head.checks, is_graded),
        ("min_activation", bars.min_activation, head.activation, any(task.trigger for task in own_tasks)),
        ("min_lift", bars.min_lift, figures.lift, is_graded and planned.arm_without_skill is not None),
    ]
    for name, bar, figure, is_tested in floors:
        if bar is None:
            continue
        if not is_tested:
            yield _not_applicable(name, bar, "no task tests it")
        elif figure is None and is_a_sample:  # sampling alone is no failure to measure
            yield _not_applicable(name, bar, "no sampled task tests it")
        elif figure is None:
            yield _unmeasured(name, bar, "no task that tests it was run")
        else:
            state = ThresholdState.MET if figure >= bar - ROUNDING else ThresholdState.MISSED
            yield ThresholdResult(name=name, bar=bar, measured=figure, state=state)


def _ceilings(measured: MeasuredSuite, figures: SuiteFigures) -> Iterator[ThresholdResult]:
    bars, gate = measured.planned.thresholds, measured.gate
    if bars.max_drop is not None:
        drop = None if figures.delta is None else 0.0 - figures.delta  # never -0.0
        confirmed, unsettled = gate.losses.flagged, bool(gate.open_suspects())
        yield _ceiling("max_drop", bars.max_drop, drop, gate, confirmed=confirmed, unsettled=unsettled)
    costs = [
        ("max_token_increase", bars.max_token_increase, figures.token_increase, tokens),
        ("max_wall_increase", bars.max_wall_increase, figures.wall_increase, seconds),
    ]
    for name, bar, figure, measure in costs:
        if bar is None:
            continue
        if _has_graded_task(gate):
            trend = gate.trends[measure]
            unsettled = can_still_be_confirmed(trend, gate)
            yield _ceiling(name, bar, figure, gate, confirmed=trend.confirmed, unsettled=unsettled)
        else:
            yield _not_applicable(name, bar, "probes are cut short")


def _ceiling(
    name: str, bar: float, figure: float | None, gate: SuiteGate, *, confirmed: bool, unsettled: bool
) -> ThresholdResult:
    """A ceiling is missed only if the figure is past it and fresh pairs confirm that the head is worse."""
    if not gate.compared:
        return _not_applicable(name, bar, HEAD_RAN_ALONE)
    if figure is None:
        return _unmeasured(name, bar, "the attempts gave no such figure")
    if figure <= bar + ROUNDING:
        state, note = ThresholdState.MET, ""
    elif confirmed:
        state, note = ThresholdState.MISSED, ""
    elif unsettled:
        state, note = ThresholdState.UNMEASURED, "the run ended before it was confirmed"
    else:
        state, note = ThresholdState.MET, "fresh pairs did not confirm it"
    return ThresholdResult(name=name, bar=bar, measured=figure, state=state, note=note)


def _must_pass(names: list[str], gate: SuiteGate) -> Iterator[ThresholdResult]:
    for log in gate.logs:
        if not log.task.is_called(names):
            continue
        if passes := [pair[HEAD].passed for pair in log.screening]:
            state = ThresholdState.MET if all(passes) else ThresholdState.MISSED
            measured = f"{sum(passes)}/{len(passes)}"
            yield ThresholdResult(name="must_pass", bar=log.task.name, measured=measured, state=state)
        else:
            yield _unmeasured("must_pass", log.task.name, "it was not run")


def _has_graded_task(gate: SuiteGate) -> bool:
    return any(log.task.checks and log.planned for log in gate.logs)


def _unmeasured(name: str, bar: float | str, why: str) -> ThresholdResult:
    return ThresholdResult(name=name, bar=bar, measured=None, state=ThresholdState.UNMEASURED, note=why)


def _not_applicable(name: str, bar: float | str, why: str) -> ThresholdResult:
    return ThresholdResult(name=name, bar=bar, measured=None, state=ThresholdState.NOT_APPLICABLE, note=why)
