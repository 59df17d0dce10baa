"""The main job: did this change make a skill worse?"""

from caliper_ci.errors import BadInput, CannotMeasure, ExpectedError
from caliper_ci.measure.outside_world import Surroundings
from caliper_ci.prepare.planner import Prepared, Request, prepare
from caliper_ci.results.lift import Lift, LiftVerdict
from caliper_ci.results.result import Result
from caliper_ci.store.out_folder import OutFolder
from caliper_ci.verdict.exit_code import (
    error_result,
    machine_problem,
    unknown_task_problems,
    unmeasured_result,
)
from caliper_ci.verdict.provenance import provenance


def run_diff(request: Request, out: OutFolder, around: Surroundings) -> Result:
    """An expected failure is a result too, since it has to be reported like any other."""
    prepared = None
    try:
        prepared = _prepare(request)
        if prepared.plan.errors:
            raise BadInput(*prepared.plan.errors)
        if prepared.plan.suites:
            # Most pull requests touch no skill, and should not wait for these imports.
            from caliper_ci.jobs.evaluate import evaluate

            result = evaluate(prepared, out, around)
        elif problems := unknown_task_problems(prepared):
            raise CannotMeasure(*problems)
        else:
            result = unmeasured_result(prepared)
    except ExpectedError as error:
        result = error_result(error, prepared)
    except OSError as error:
        result = error_result(CannotMeasure(machine_problem(error)), prepared)
    if request.lift and not result.lift:
        lift = Lift(verdict=LiftVerdict.INCONCLUSIVE, subject=prepared.subject if prepared else None)
        result = result.model_copy(update={"lift": lift})
    if prepared is None:
        return result
    origin = result.provenance or provenance(prepared)
    return result.model_copy(update={"comment_template": prepared.comment_template, "provenance": origin})


def _prepare(request: Request) -> Prepared:
    if request.versus:
        from caliper_ci.prepare.from_two_skills import prepare_versus

        return prepare_versus(request, request.versus)
    if request.lift is None:
        return prepare(request)
    from caliper_ci.prepare.from_one_skill import prepare_lift

    return prepare_lift(request, request.lift)
