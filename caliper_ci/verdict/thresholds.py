"""Holds a suite's result against its declared thresholds. None is ever met for lack of a figure."""

from collections.abc import Iterator

from caliper_ci.config import Thresholds
from caliper_ci.gate.suite_gate import MAX_CONFIRMING_PAIRS, SuiteGate
from caliper_ci.gate.trends import Measure, seconds, tokens
from caliper_ci.model import HEAD, NO_SKILL, Baseline
from caliper_ci.results.result import Status, SuiteResult, ThresholdResult, ThresholdState

ROUNDING = 1e-6
MEASURES: dict[str, Measure] = {"max_token_increase": tokens, "max_wall_increase": seconds}


def cost_limits(bars: Thresholds) -> dict[Measure, float]:
    return {measure: bar for name, measure in MEASURES.items() if (bar := getattr(bars, name)) is not None}


def check_thresholds(bars: Thresholds, suite: SuiteResult, gate: SuiteGate) -> Iterator[ThresholdResult]:
    tasks = [log.task for log in gate.logs if not log.task.derived]
    graded = any(log.task.checks and log.planned for log in gate.logs)
    has_no_skill_arm = NO_SKILL in gate.controls or suite.baseline is Baseline.WITHOUT_SKILL
    if bars.regressions:
        yield _regressions(bars.regressions, suite)
    floors = {
        "min_success": (bars.min_success, suite.head.success, bool(tasks)),
        "min_checks": (bars.min_checks, suite.head.checks, graded),
        "min_activation": (bars.min_activation, suite.head.activation, any(task.trigger for task in tasks)),
        "min_lift": (bars.min_lift, suite.lift, graded and has_no_skill_arm),
    }
    for name, (bar, measured, applies) in floors.items():
        if bar is not None:
            # Sampling alone is no failure to measure.
            sampled_out = measured is None and len(suite.tasks) < suite.total_tasks
            why_not = "no task tests it" if not applies else "no sampled task tests it" if sampled_out else ""
            yield _not_applicable(name, bar, why_not) if why_not else _floor(name, bar, measured)
    if bars.max_drop is not None:
        drop = None if suite.delta is None else -suite.delta + 0.0
        yield _ceiling("max_drop", bars.max_drop, drop, suite, suite.regressed, bool(gate.open_suspects()))
    for name, measure in MEASURES.items():
        if (bar := getattr(bars, name)) is not None and not graded:
            yield _not_applicable(name, bar, "probes are cut short")
        elif bar is not None:
            trend = gate.trends[measure]
            pairs = 0 if trend.suspect is None else len(gate.logs[trend.suspect].confirming)
            figure = suite.token_increase if measure is tokens else suite.wall_increase
            yield _ceiling(
                name, bar, figure, suite, trend.confirmed, trend.is_open and pairs < MAX_CONFIRMING_PAIRS
            )
    yield from _must_pass(bars.must_pass, gate)


def _regressions(mode: str, suite: SuiteResult) -> ThresholdResult:
    if not suite.baseline.is_run:
        return _not_applicable("regressions", mode, "the head ran alone")
    count = sum(task.status is Status.REGRESSED for task in suite.tasks)
    if suite.regressed:
        state = ThresholdState.MISSED if mode == "fail" else ThresholdState.WARNED
        measured = f"{count} regressed" if count else "the suite dropped"
    elif all(task.status is Status.UNMEASURED for task in suite.tasks):
        return unmeasured("regressions", mode, "no task was measured")
    else:
        state, measured = ThresholdState.MET, "none confirmed"
    return ThresholdResult(name="regressions", bar=mode, measured=measured, state=state)


def _floor(name: str, bar: float, measured: float | None) -> ThresholdResult:
    if measured is None:
        return unmeasured(name, bar, "no task that tests it was run")
    state = ThresholdState.MET if measured >= bar - ROUNDING else ThresholdState.MISSED
    return ThresholdResult(name=name, bar=bar, measured=measured, state=state)


def _ceiling(
    name: str, bar: float, measured: float | None, suite: SuiteResult, confirmed: bool, unsettled: bool
) -> ThresholdResult:
    """Missed only if the figure is past the bar and fresh pairs confirm that the head is worse."""
    if not suite.baseline.is_run:
        return _not_applicable(name, bar, "the head ran alone")
    if measured is None:
        return unmeasured(name, bar, "the attempts gave no such figure")
    state, note = ThresholdState.MET, ""
    if measured > bar + ROUNDING and confirmed:
        state = ThresholdState.MISSED
    elif measured > bar + ROUNDING:
        state = ThresholdState.UNMEASURED if unsettled else state
        note = "the run ended before it was confirmed" if unsettled else "fresh pairs did not confirm it"
    return ThresholdResult(name=name, bar=bar, measured=measured, state=state, note=note)


def _must_pass(names: list[str], gate: SuiteGate) -> Iterator[ThresholdResult]:
    for log in gate.logs:
        if log.task.is_called(names):
            passes = [pair[HEAD].passed for pair in log.screening]
            if not passes:
                yield unmeasured("must_pass", log.task.name, "it was not run")
                continue
            state = ThresholdState.MET if all(passes) else ThresholdState.MISSED
            measured = f"{sum(passes)}/{len(passes)}"
            yield ThresholdResult(name="must_pass", bar=log.task.name, measured=measured, state=state)


def unmeasured(name: str, bar: float | str, why: str) -> ThresholdResult:
    return ThresholdResult(name=name, bar=bar, measured=None, state=ThresholdState.UNMEASURED, note=why)


def _not_applicable(name: str, bar: float | str, why: str) -> ThresholdResult:
    return ThresholdResult(name=name, bar=bar, measured=None, state=ThresholdState.NOT_APPLICABLE, note=why)
