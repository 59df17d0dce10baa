"""Tries the judge before any agent is paid for. One that passes everything would make every run green."""

from collections.abc import Mapping, Sequence

from caliper_ci.changes.impact import PlannedSuite
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.grading.grade import Ungraded
from caliper_ci.grading.trial import Trial, try_judge
from caliper_ci.measure.conditions import judge_key
from caliper_ci.model import CheckKind
from caliper_ci.prepare.planner import Prepared
from caliper_ci.report.problems import stop_problem
from caliper_ci.runner.judging import Judge
from caliper_ci.store.cache import Cache
from caliper_ci.store.entries import JUDGES, JudgeTrial

ANOTHER_JUDGE = "Choose a stronger `judge-model`, or use checks that need no judge."
DOUBTS = {
    Trial.UNDECIDED: "On a trial, the judge did not decide both a known pass and a known failure.",
    Trial.FAILED_A_PASS: "On a trial, the judge failed an answer that is plainly right.",
}


def try_the_judge(
    prepared: Prepared, judge: Judge, cache: Cache | None, environ: Mapping[str, str]
) -> Trial | None:
    """None if no check needs a judge. Raises CannotMeasure if its green would mean nothing."""
    if not any(_needs_a_judge(planned) for planned in prepared.plan.suites):
        return None
    key = judge_key(prepared, environ) if cache else ""
    if cache and not prepared.request.fresh and (stored := cache.read(JUDGES, key, JudgeTrial)):
        return Trial(stored.outcome)
    try:
        trial = try_judge(judge)
    except Ungraded as error:
        raise CannotMeasure(stop_problem(error.fault, prepared.key_variables)) from None
    if trial is Trial.PASSED_A_FAILURE:
        cause = f"On a trial, the judge ({prepared.judge}) passed an answer that is plainly wrong."
        raise CannotMeasure(Problem(cause, ANOTHER_JUDGE))
    if trial is Trial.UNDECIDED and _decides_something(prepared):
        raise CannotMeasure(Problem(DOUBTS[trial], ANOTHER_JUDGE))
    # Any other is tried again, since the server behind its name may have been mended.
    if cache and trial is Trial.RIGHT:
        cache.write(JUDGES, key, JudgeTrial(trial))
    return trial


def trial_notes(trial: Trial | None) -> list[str]:
    return [f"{DOUBTS[trial]} {ANOTHER_JUDGE}"] if trial in DOUBTS else []


def is_unproven(trial: Trial | None, gate: SuiteGate) -> bool:
    """Whether the suite has verdicts from a judge that has not shown that it can fail a wrong answer."""
    return trial is Trial.UNDECIDED and bool(_verdicts(gate))


def trial_problems(trial: Trial | None, gates: Sequence[SuiteGate]) -> list[Problem]:
    verdicts = [verdict for gate in gates for verdict in _verdicts(gate)]
    if trial is Trial.UNREACHED and verdicts:
        return [Problem("The judge could not be reached for its trial.", "Run the check again.")]
    # A judge that fails everything finds no difference between the arms.
    if trial is Trial.FAILED_A_PASS and verdicts and not any(verdicts):
        return [Problem("The judge passed no check, not even one that is plainly met.", ANOTHER_JUDGE)]
    return []


def _needs_a_judge(planned: PlannedSuite) -> bool:
    return any(check.kind is CheckKind.JUDGED for task in planned.suite.tasks for check in task.checks)


def _decides_something(prepared: Prepared) -> bool:
    """A `diff` with no threshold only reports, so it may go on as long as it is not shown as green."""
    judged = filter(_needs_a_judge, prepared.plan.suites)
    has_a_bar = any(prepared.config.thresholds_for(planned.configured_as).can_fail for planned in judged)
    return has_a_bar or bool(prepared.request.lift or prepared.request.versus)


def _verdicts(gate: SuiteGate) -> list[bool]:
    return [
        result.passed
        for log in gate.logs
        for pair in log.pairs
        for attempt in pair.values()
        for check, result in zip(log.task.checks, attempt.checks, strict=False)
        if check.kind is CheckKind.JUDGED
    ]
