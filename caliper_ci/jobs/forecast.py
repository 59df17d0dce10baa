"""What a diff would run, and at what cost."""

from caliper_ci.agents.features import lacking
from caliper_ci.changes.fingerprint import suite_key
from caliper_ci.errors import ExitCode, ExpectedError
from caliper_ci.jobs.shards import split
from caliper_ci.measure.screening import screening_for
from caliper_ci.prepare.planner import Prepared
from caliper_ci.results.result import Forecast, PlannedRun
from caliper_ci.verdict.exit_code import unknown_task_problems


def forecast(prepared: Prepared, shards: int | None = None) -> Forecast:
    plan, screening = prepared.plan, screening_for(prepared)
    runs = tuple(
        PlannedRun(
            skill=planned.skill,
            spec=planned.suite.path,
            reason=planned.reason,
            format=planned.suite.format,
            model=str(prepared.engine_of(planned)),
            key=suite_key(planned),
            baseline=planned.baseline,
            tasks=len(planned.suite.tasks),
            sampled_tasks=len({slot.task for slot in slots}),
            attempts=len(slots) * planned.arms,
        )
        for planned, slots in zip(plan.suites, screening.slots, strict=True)
    )
    seconds, dollars = _expected_costs(prepared, runs)
    refused = tuple(problem for p in plan.suites for problem in lacking(prepared.engine_of(p), p.suite))
    return Forecast(
        exit_code=ExitCode.BAD_INPUT if plan.errors else ExitCode.NOT_MEASURED if refused else ExitCode.OK,
        suites=runs,
        untested=plan.untested,
        deleted=plan.deleted,
        inert=plan.inert,
        removed_suites=plan.removed_suites,
        skipped=plan.skipped,
        other_tools=dict(plan.other_tools),
        attempts=screening.attempts,
        max_attempts=prepared.config.max_attempts,
        max_cost=prepared.config.max_cost,
        cost=round(sum(dollars), 2) if dollars else None,
        minutes=round(sum(seconds) / prepared.config.workers / 60, 1) if seconds else None,
        k=screening.k,
        shards=tuple(split(prepared, seconds or [run.attempts for run in runs], shards)) if shards else (),
        problems=plan.errors or refused,
        warnings=(*plan.warnings, *unknown_task_problems(prepared)),
        notes=prepared.notes,
    )


def _expected_costs(prepared: Prepared, runs: tuple[PlannedRun, ...]) -> tuple[list[float], list[float]]:
    """Each suite's seconds and dollars, or nothing unless earlier runs give them for all."""
    if prepared.request.cache is None:
        return [], []
    from caliper_ci.measure.prices import find_prices

    prices = find_prices(prepared)
    priced = [(run.attempts, price) for run, price in zip(runs, prices, strict=True) if price]
    seconds = [attempts * max(price.seconds, 0.001) for attempts, price in priced]
    dollars = [attempts * price.dollars for attempts, price in priced if price.dollars is not None]
    return (seconds if len(seconds) == len(runs) else []), (dollars if len(dollars) == len(runs) else [])


def failed_forecast(error: ExpectedError) -> Forecast:
    return Forecast(exit_code=error.exit_code, problems=error.problems)
