"""Results of runs that measured nothing."""

from caliper_ci.config import CONFIG_FILE
from caliper_ci.errors import ExitCode, ExpectedError, Problem
from caliper_ci.prepare.planner import Prepared
from caliper_ci.results.result import Result, Setup, ThresholdState, Verdict

VERDICT_OF_ERROR = {
    ExitCode.BAD_INPUT: Verdict.BAD_INPUT,
    ExitCode.NOT_MEASURED: Verdict.NOT_MEASURED,
    ExitCode.BAR_MISSED: Verdict.FAILED,
    ExitCode.CANCELLED: Verdict.CANCELLED,
}


def unmeasured_result(prepared: Prepared) -> Result:
    """What the plan alone says."""
    plan = prepared.plan
    return Result(
        exit_code=ExitCode.OK,
        verdict=Verdict.NOTHING_TO_RUN,
        setup=Setup(
            base=prepared.base or "",
            head=prepared.head,
            model=", ".join(map(str, prepared.engines)),
            judge_model=str(prepared.judge),
            scripted=prepared.request.rehearse,
        ),
        untested=plan.untested,
        deleted=plan.deleted,
        inert=plan.inert,
        removed_suites=plan.removed_suites,
        skipped=plan.skipped,
        other_tools=dict(plan.other_tools),
        warnings=plan.warnings,
        notes=prepared.notes,
        versus=prepared.request.versus,
    )


def error_result(error: ExpectedError, prepared: Prepared | None = None) -> Result:
    blank = Result(exit_code=ExitCode.OK, verdict=Verdict.NOTHING_TO_RUN)
    return ended_by(error, unmeasured_result(prepared) if prepared else blank)


def ended_by(error: ExpectedError, result: Result) -> Result:
    verdict = VERDICT_OF_ERROR[error.exit_code]
    return result.model_copy(
        update={"exit_code": error.exit_code, "verdict": verdict, "problems": error.problems}
    )


def machine_problem(error: Exception) -> Problem:
    """A full disk or the like. Anything else is a bug of ours, and keeps its traceback."""
    if not isinstance(error, OSError):
        raise error
    return Problem(f"This machine failed: {error}.", "Free some disk space or memory, and run again.")


def unknown_task_problems(prepared: Prepared) -> list[Problem]:
    fix = "Restore the task, or first merge a change to the config."
    return [
        Problem(f"`must_pass` names '{name}', and no task that can run is called that.", fix, CONFIG_FILE)
        for name in prepared.plan.unknown_tasks
    ]


def measured_verdict(result: Result) -> Result:
    """Sets the exit code from the problems and thresholds. 2 beats 3."""
    missed = {
        bar.name for suite in result.suites for bar in suite.thresholds if bar.state is ThresholdState.MISSED
    }
    # Once one regression is confirmed, an unsettled suspect elsewhere changes nothing.
    problems = [problem for problem in result.problems if problem not in result.unsettled]
    problems += [] if "regressions" in missed else result.unsettled
    exit_code = ExitCode.NOT_MEASURED if problems else ExitCode.BAR_MISSED if missed else ExitCode.OK
    if any(suite.regressed and not suite.accepted for suite in result.suites):
        verdict = Verdict.WORSE
    elif any(suite.accepted for suite in result.suites):
        verdict = Verdict.ACCEPTED
    else:
        verdict = Verdict.PASSED if result.suites else Verdict.NOTHING_TO_RUN
    verdict = VERDICT_OF_ERROR.get(exit_code, verdict)
    return result.model_copy(update={"exit_code": exit_code, "verdict": verdict, "problems": tuple(problems)})
