"""The results of runs that end before they have a plan. Nothing here imports what planning needs."""

from caliper_ci.errors import ExpectedError
from caliper_ci.results.lift import Lift, LiftVerdict
from caliper_ci.results.result import Result, Setup
from caliper_ci.verdict.exit_code import decide


def error_result(error: ExpectedError, notes: tuple[str, ...] = (), *, of_lift: bool = False) -> Result:
    verdict, exit_code = decide(stopped_by=error)
    lift = Lift(verdict=LiftVerdict.INCONCLUSIVE) if of_lift else None
    return Result(exit_code=exit_code, verdict=verdict, problems=error.problems, notes=notes, lift=lift)


def no_skill_changed(setup: Setup, notes: tuple[str, ...]) -> Result:
    verdict, exit_code = decide()
    return Result(exit_code=exit_code, verdict=verdict, setup=setup, notes=notes)
