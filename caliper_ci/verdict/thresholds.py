"""Holds a suite's figures against its declared thresholds. None is ever met for lack of a figure."""

from collections.abc import Iterator, Sequence

from caliper_ci.gate.evidence import LEANING
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.gate.trends import seconds, tokens
from caliper_ci.gate.unsettled import has_strong_suspect
from caliper_ci.model import HEAD
from caliper_ci.results.result import Status, TaskResult, ThresholdResult, ThresholdState
from caliper_ci.stages import MeasuredSuite
from caliper_ci.verdict.counts import SuiteFigures

ROUNDING = 1e-6
MIN_POWER = "min_power"
HEAD_RAN_ALONE = "the head ran alone"
LOST_A_CHECK = "it depends on checks that were not graded"


def check_thresholds(
    measured: MeasuredSuite, tasks: Sequence[TaskResult], figures: SuiteFigures, power: float | None
) -> list[ThresholdResult]:
    bars, gate = measured.planned.thresholds, measured.gate
    results = []
    if tasks and bars.regressions:
        results.append(_regressions(bars.regressions, gate, tasks))
    results += _floors(measured, figures)
    if tasks:
        results += _ceilings(measured, figures)
    if bars.min_power is not None:
        results.append(_min_power(bars.min_power, gate, power))
    return [*results, *_must_pass(bars.must_pass, gate)]


def _regressions(mode: str, gate: SuiteGate, tasks: Sequence[TaskResult]) -> ThresholdResult:
    if not gate.rules.compared:
        return _not_applicable("regressions", mode, HEAD_RAN_ALONE)
    if gate.losses.flagged:
        count = sum(task.status is Status.REGRESSED for task in tasks)
        measured = f"{count} regressed" if count else "the suite dropped"
        state = ThresholdState.MISSED if mode == "fail" else ThresholdState.WARNED
        return ThresholdResult(name="regressions", bar=mode, measured=measured, state=state)
    if all(task.status is Status.UNMEASURED for task in tasks):
        return _unmeasured("regressions", mode, "no task was measured")
    return ThresholdResult(name="regressions", bar=mode, measured="none confirmed", state=ThresholdState.MET)


def _floors(measured: MeasuredSuite, figures: SuiteFigures) -> Iterator[ThresholdResult]:
    planned, gate = measured
    bars, best, worst = planned.thresholds, figures.at_best, figures.at_worst
    own_tasks = [log.task for log in gate.logs if not log.task.derived]
    is_graded = planned.has_graded_task
    has_triggers = any(task.trigger for task in own_tasks)
    has_lift = is_graded and planned.arm_without_skill is not None
    floors = [
        ("min_success", bars.min_success, worst.success, best.success, bool(own_tasks)),
        ("min_checks", bars.min_checks, worst.checks, best.checks, is_graded),
        ("min_activation", bars.min_activation, worst.activation, best.activation, has_triggers),
        ("min_lift", bars.min_lift, figures.lift, figures.lift, has_lift),
    ]
    for name, bar, least, most, is_tested in floors:
        if bar is None:
            continue
        if not is_tested:
            yield _not_applicable(name, bar, "no task tests it")
        elif least is None or most is None:
            yield _unmeasured(name, bar, "no task that tests it was run")
        else:
            yield _floor(name, bar, least, most)


def _floor(name: str, bar: float, least: float, most: float) -> ThresholdResult:
    """The two figures differ if checks were lost. A floor between them is neither met nor missed."""
    if most < bar - ROUNDING:
        return ThresholdResult(name=name, bar=bar, measured=most, state=ThresholdState.MISSED)
    if least < bar - ROUNDING:
        return _undecided(name, bar)
    return ThresholdResult(name=name, bar=bar, measured=least, state=ThresholdState.MET)


def _ceilings(measured: MeasuredSuite, figures: SuiteFigures) -> Iterator[ThresholdResult]:
    bars, gate = measured.planned.thresholds, measured.gate
    if bars.max_drop is not None:
        drop = None if figures.delta is None else 0.0 - figures.delta  # never -0.0
        confirmed = gate.losses.flagged
        unsettled = gate.losses.purse.value >= LEANING and has_strong_suspect(gate, gate.losses)
        yield _ceiling("max_drop", bars.max_drop, drop, gate, confirmed=confirmed, unsettled=unsettled)
    costs = [
        ("max_token_increase", bars.max_token_increase, figures.token_increase, tokens),
        ("max_wall_increase", bars.max_wall_increase, figures.wall_increase, seconds),
    ]
    for name, bar, figure, measure in costs:
        if bar is None:
            continue
        if measured.planned.has_graded_task:
            trend = gate.trends[measure]
            unsettled = trend.can_be_confirmed
            yield _ceiling(name, bar, figure, gate, confirmed=trend.confirmed, unsettled=unsettled)
        else:
            yield _not_applicable(name, bar, "probes are cut short")


def _ceiling(
    name: str, bar: float, figure: float | None, gate: SuiteGate, *, confirmed: bool, unsettled: bool
) -> ThresholdResult:
    """A ceiling is missed only if the figure is past it and fresh pairs confirm that the head is worse."""
    if not gate.rules.compared:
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


def _min_power(bar: float, gate: SuiteGate, power: float | None) -> ThresholdResult:
    if power is None:
        why = "there is no earlier version to break" if gate.rules.compared else HEAD_RAN_ALONE
        return _not_applicable(MIN_POWER, bar, why)
    if power >= bar - ROUNDING:
        state, note = ThresholdState.MET, ""
    elif gate.losses.flagged:
        state, note = ThresholdState.MET, "the run did catch a regression"
    else:
        state, note = ThresholdState.UNMEASURED, "too little to tell"
    return ThresholdResult(name=MIN_POWER, bar=bar, measured=power, state=state, note=note)


def _must_pass(names: list[str], gate: SuiteGate) -> Iterator[ThresholdResult]:
    for log in gate.logs:
        if not log.task.is_called(names):
            continue
        passes = [attempt.passed for attempt in log.sample(HEAD)]
        if passes and all(passes) and log.task.lost_checks:
            yield _undecided("must_pass", log.task.name)
        elif passes:
            state = ThresholdState.MET if all(passes) else ThresholdState.MISSED
            measured = f"{sum(passes)}/{len(passes)}"
            yield ThresholdResult(name="must_pass", bar=log.task.name, measured=measured, state=state)
        else:
            yield _unmeasured("must_pass", log.task.name, "it was not run")


def _unmeasured(name: str, bar: float | str, why: str) -> ThresholdResult:
    return ThresholdResult(name=name, bar=bar, measured=None, state=ThresholdState.UNMEASURED, note=why)


def _undecided(name: str, bar: float | str) -> ThresholdResult:
    return ThresholdResult(name=name, bar=bar, measured=None, state=ThresholdState.WARNED, note=LOST_A_CHECK)


def _not_applicable(name: str, bar: float | str, why: str) -> ThresholdResult:
    return ThresholdResult(name=name, bar=bar, measured=None, state=ThresholdState.NOT_APPLICABLE, note=why)
