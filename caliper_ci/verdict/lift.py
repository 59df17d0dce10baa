"""The verdict of `lift`: whether a skill does better than having none, by enough to earn its context."""

from collections.abc import Iterator, Sequence

from caliper_ci.errors import Problem
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.gate.trends import inverse_tokens
from caliper_ci.gate.unsettled import has_strong_suspect
from caliper_ci.model import BASE, HEAD
from caliper_ci.report import problems
from caliper_ci.results.lift import Lift, LiftVerdict, Subject
from caliper_ci.results.result import SuiteResult
from caliper_ci.stages import Measurement
from caliper_ci.verdict.calibration import calibrate
from caliper_ci.verdict.exit_code import missed_thresholds
from caliper_ci.verdict.label import failed_gates
from caliper_ci.verdict.lift_figures import lift_groups, sampled_tasks, triggering

SuitesWithGates = Sequence[tuple[SuiteResult, SuiteGate]]


def calibration_of(measurement: Measurement, subject: Subject) -> Lift:
    calibration = calibrate(sampled_tasks(measurement.suites), subject.folder)
    return Lift(verdict=None, subject=subject, calibration=calibration)


def judge_lift(
    measurement: Measurement,
    subject: Subject,
    suites: Sequence[SuiteResult],
    failures: Sequence[Problem],
    unsettled: Sequence[Problem],
) -> tuple[Lift, list[Problem]]:
    """The verdict, and the problems that make it inconclusive: `failures` to measure, and its own."""
    gated = [(suite, measured.gate) for suite, measured in zip(suites, measurement.suites, strict=True)]
    shortfalls = list(dict.fromkeys(map(_shortfall, missed_thresholds(suites))))
    gains = list(dict.fromkeys(_gains(gated)))

    doubts = list(failures)
    if not shortfalls:  # once a threshold is missed, settling a suspect would change nothing
        doubts += unsettled
    doubts += _arms_on_different_models(gated)
    if not (doubts or shortfalls or gains):
        doubts = _why_no_lift_is_unproven(gated, measurement.spent.limit_reached)

    if doubts or measurement.stopped_by:
        verdict, reasons = LiftVerdict.INCONCLUSIVE, shortfalls
    elif shortfalls:
        verdict, reasons = LiftVerdict.FAIL, shortfalls
    elif gains:
        verdict, reasons = LiftVerdict.PASS, gains
    else:
        verdict, reasons = LiftVerdict.NO_LIFT, []

    sampled = sampled_tasks(measurement.suites)
    groups = tuple(lift_groups(sampled))
    loading = tuple(triggering(sampled, subject.folder))
    failed = tuple(failed_gates(verdict, groups, loading, suites))
    lift = Lift(
        verdict=verdict,
        subject=subject,
        reasons=tuple(reasons),
        label="experimental" if failed else "stable",
        failed_gates=failed,
        groups=groups,
        triggering=loading,
    )
    return lift, doubts


def _shortfall(threshold: str) -> str:
    return "something regresses" if threshold == "regressions" else f"it misses `{threshold}`"


def _gains(gated: SuitesWithGates) -> Iterator[str]:
    for suite, gate in gated:
        if suite.improved:
            yield f"outcomes are better on {suite.model}"
        if _takes_fewer_tokens(suite) and gate.trends[inverse_tokens].confirmed:
            yield f"it takes fewer tokens on {suite.model}"


def _takes_fewer_tokens(suite: SuiteResult) -> bool:
    return suite.token_increase is not None and suite.token_increase < 0


def _why_no_lift_is_unproven(gated: SuitesWithGates, limit_reached: str | None) -> list[Problem]:
    """Having shown no gain is a finding only once every graded task has had its chance."""
    open_gains = []
    for suite, gate in gated:
        saving = gate.trends[inverse_tokens]
        looks_cheaper = _takes_fewer_tokens(suite) and saving.can_be_confirmed
        if looks_cheaper or has_strong_suspect(gate, gate.gains):
            open_gains.append(problems.unsettled_gain(suite.spec))
    if open_gains:
        return open_gains
    graded = [log for _, gate in gated for log in gate.logs if not log.task.is_probe]
    if not graded:
        return [problems.NO_GRADED_TASK]
    if limit_reached or not all(log.planned for log in graded):
        return [problems.lift_cut_short(limit_reached)]
    return []


def _arms_on_different_models(gated: SuitesWithGates) -> Iterator[Problem]:
    """Arms that different models answered differ in more than the skill."""
    for suite, gate in gated:
        pairs = [pair for log in gate.logs for pair in log.fresh_pairs]
        base = {model for pair in pairs if (model := pair[BASE].model)}
        head = {model for pair in pairs if (model := pair[HEAD].model)}
        if base and head and base != head:
            yield problems.different_models(suite.spec, base | head)
