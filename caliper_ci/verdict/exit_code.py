"""The one place that gives a result its verdict and its exit code."""

from collections.abc import Sequence
from typing import NamedTuple

from caliper_ci.errors import ExitCode, ExpectedError, Problem
from caliper_ci.results.changed_skills import ChangedSkill
from caliper_ci.results.lift import Lift, LiftVerdict
from caliper_ci.results.result import SuiteResult, ThresholdState, Verdict

VERDICTS_OF_FAILURE = {
    ExitCode.BAD_INPUT: Verdict.BAD_INPUT,
    ExitCode.NOT_MEASURED: Verdict.NOT_MEASURED,
    ExitCode.BAR_MISSED: Verdict.FAILED,
    ExitCode.CANCELLED: Verdict.CANCELLED,
}


class Hold(NamedTuple):
    """A reason to make the plan but run no agent, such as a draft pull request."""

    why: str
    blocks: bool = False
    """Whether the job fails meanwhile. Where it is the required check, a pass would let the change merge."""
    command: str = ""
    """The comment that would start the run."""


class Decision(NamedTuple):
    verdict: Verdict
    exit_code: ExitCode


def decide(
    suites: Sequence[SuiteResult] = (),
    problems: Sequence[Problem] = (),
    *,
    stopped_by: ExpectedError | None = None,
    hold: Hold | None = None,
    lift: Lift | None = None,
    skills: Sequence[ChangedSkill] = (),
) -> Decision:
    """The first rule that applies wins, so a failure to measure (2) beats a missed threshold (3)."""
    if stopped_by:
        return _failure(stopped_by.exit_code)
    a_skill_fails = any(skill.fails for skill in skills)
    if hold and not a_skill_fails:  # which no attempt could change
        return Decision(Verdict.HELD, ExitCode.NOT_MEASURED if hold.blocks else ExitCode.OK)
    if problems:
        return _failure(ExitCode.NOT_MEASURED)
    if a_skill_fails or missed_thresholds(suites) or (lift and lift.verdict is LiftVerdict.NO_LIFT):
        return _failure(ExitCode.BAR_MISSED)
    has_regressed = lift is None and any(suite.regressed and not suite.accepted for suite in suites)
    if has_regressed or any(skill.is_broken for skill in skills):
        return Decision(Verdict.WORSE, ExitCode.OK)
    if any(suite.accepted for suite in suites) or any(skill.accepted for skill in skills):
        return Decision(Verdict.ACCEPTED, ExitCode.OK)
    return Decision(Verdict.PASSED if suites else Verdict.NOTHING_TO_RUN, ExitCode.OK)


def missed_thresholds(suites: Sequence[SuiteResult]) -> list[str]:
    bars = [bar for suite in suites for bar in suite.thresholds]
    return [bar.name for bar in bars if bar.state is ThresholdState.MISSED]


def still_matter(unsettled: Sequence[Problem], suites: Sequence[SuiteResult]) -> Sequence[Problem]:
    """Unsettled suspects are problems, unless a regression is confirmed: no outcome would then change it."""
    return () if "regressions" in missed_thresholds(suites) else unsettled


def _failure(exit_code: ExitCode) -> Decision:
    return Decision(VERDICTS_OF_FAILURE[exit_code], exit_code)
