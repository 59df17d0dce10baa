"""Does a skill earn its context? The verdict, from what the gates saw with it and without it."""

from collections.abc import Iterator, Sequence

from caliper_ci.errors import ExitCode, Problem
from caliper_ci.gate.suite_gate import MAX_CONFIRMING_PAIRS, SuiteGate
from caliper_ci.gate.trends import thrift
from caliper_ci.measure.measure import Measurement
from caliper_ci.model import BASE, HEAD
from caliper_ci.prepare.planner import Prepared
from caliper_ci.results.lift import Lift, LiftVerdict
from caliper_ci.results.result import Result, SuiteResult, ThresholdState, Verdict
from caliper_ci.verdict.calibration import calibrate
from caliper_ci.verdict.exit_code import VERDICT_OF_ERROR
from caliper_ci.verdict.held_out import is_held_out
from caliper_ci.verdict.label import failed_gates
from caliper_ci.verdict.lift_figures import Screened, lift_groups, triggering

Gated = Sequence[tuple[SuiteResult, SuiteGate]]
EXIT_CODES = {
    LiftVerdict.PASS: ExitCode.OK,
    LiftVerdict.FAIL: ExitCode.BAR_MISSED,
    LiftVerdict.NO_LIFT: ExitCode.BAR_MISSED,
    LiftVerdict.INCONCLUSIVE: ExitCode.NOT_MEASURED,
}
SETTLE = "Raise the budget, or run it again."


def with_lift(result: Result, prepared: Prepared, measurement: Measurement) -> Result:
    subject, asked = prepared.subject, prepared.request.lift
    assert subject is not None
    assert asked is not None
    gated = list(zip(result.suites, measurement.gates, strict=True))
    screened = [
        Screened(suite.model, suite.spec, log.task, log.screening, is_held_out(prepared, planned, log.task))
        for planned, (suite, gate) in zip(prepared.plan.suites, gated, strict=True)
        for log in gate.logs
        if log.screening
    ]
    if asked.calibrate:
        lift = Lift(verdict=None, subject=subject, calibration=calibrate(screened, subject.folder))
        once = any(len(log.screening) == 1 for _, gate in gated for log in gate.logs)
        notes = (*result.notes, *["Tasks that ran once cannot show whether they are flaky."] * once)
        verdict: Verdict = Verdict.PASSED if result.verdict is Verdict.WORSE else result.verdict
        return result.model_copy(update={"lift": lift, "verdict": verdict, "notes": notes})
    found, reasons, problems = _decide(result, gated, measurement.spend.limit_reached)
    lift = Lift(
        verdict=found,
        subject=subject,
        reasons=tuple(reasons),
        groups=tuple(lift_groups(screened)),
        triggering=tuple(triggering(screened, subject.folder)),
    )
    failed = tuple(failed_gates(lift, result.suites))
    lift = lift.model_copy(update={"label": "experimental" if failed else "stable", "failed_gates": failed})
    stopped = result.exit_code in (ExitCode.CANCELLED, ExitCode.BAD_INPUT)
    exit_code = result.exit_code if stopped else EXIT_CODES[found]
    verdict = VERDICT_OF_ERROR.get(exit_code, Verdict.PASSED)
    return result.model_copy(
        update={"lift": lift, "exit_code": exit_code, "verdict": verdict, "problems": tuple(problems)}
    )


def _decide(
    result: Result, gated: Gated, limit_reached: str | None
) -> tuple[LiftVerdict, list[str], list[Problem]]:
    failures, gains = list(dict.fromkeys(_failures(result.suites))), list(dict.fromkeys(_gains(gated)))
    # Once a floor is missed, settling a suspect would change nothing.
    problems = [problem for problem in result.problems if not (failures and problem in result.unsettled)]
    problems += _inconsistencies(gated)
    if not (problems or failures or gains):
        problems += list(_unsettled_gains(gated)) or _too_little(gated, limit_reached)
    if problems or result.verdict is Verdict.CANCELLED:
        return LiftVerdict.INCONCLUSIVE, failures, problems
    if failures:
        return LiftVerdict.FAIL, failures, []
    return (LiftVerdict.PASS if gains else LiftVerdict.NO_LIFT), gains, []


def _failures(suites: Sequence[SuiteResult]) -> Iterator[str]:
    for bar in (bar for suite in suites for bar in suite.thresholds if bar.state is ThresholdState.MISSED):
        yield "something regresses" if bar.name == "regressions" else f"it misses `{bar.name}`"


def _gains(gated: Gated) -> Iterator[str]:
    for suite, gate in gated:
        if suite.improved:
            yield f"outcomes are better on {suite.model}"
        if gate.trends[thrift].confirmed and (suite.token_increase or 0) < 0:
            yield f"it takes fewer tokens on {suite.model}"


def _unsettled_gains(gated: Gated) -> Iterator[Problem]:
    for suite, gate in gated:
        saving = gate.trends[thrift]
        has_pairs_left = saving.suspect is not None and (
            len(gate.logs[saving.suspect].confirming) < MAX_CONFIRMING_PAIRS
        )
        looks_cheaper = saving.is_open and has_pairs_left and (suite.token_increase or 0) < 0
        if looks_cheaper or gate.open_suspects(gate.gains):
            cause = "The skill looks better, but the run ended before that was confirmed or cleared."
            yield Problem(cause, SETTLE, suite.spec)


def _too_little(gated: Gated, limit_reached: str | None) -> Iterator[Problem]:
    """Having shown nothing is a finding only once every graded task has had its chance."""
    graded = [log for _, gate in gated for log in gate.logs if not log.task.is_probe]
    if not graded:
        yield Problem("No task grades an outcome, and loading never proves lift.", "Add a task with checks.")
    elif limit_reached or not all(log.screening for log in graded):
        cause = "The budget ended before the skill was shown to help, or not to."
        yield Problem(cause, f"Raise `{limit_reached or 'max_attempts'}`.")


def _inconsistencies(gated: Gated) -> Iterator[Problem]:
    """Arms that different models answered differ in more than the skill."""
    for suite, gate in gated:
        pairs = [pair for log in gate.logs for pair in log.pairs]
        base, head = ({model for pair in pairs if (model := pair[arm].model)} for arm in (BASE, HEAD))
        if base and head and base != head:
            cause = f"The arms were answered by different models: {', '.join(sorted(base | head))}."
            yield Problem(cause, "Pin a full model name, and set none in the skill.", suite.spec)
