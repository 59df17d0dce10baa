"""The job behind `plan`: what a diff would run, and at what cost."""

from caliper_ci.agents.registry import missing_features
from caliper_ci.changes.fingerprint import suite_key
from caliper_ci.errors import BadInput, CannotMeasure, ExpectedError
from caliper_ci.jobs.shards import split
from caliper_ci.measure.prices import find_prices
from caliper_ci.measure.screening import screening_for
from caliper_ci.report.problems import unknown_must_pass
from caliper_ci.results.result import Forecast, PlannedRun
from caliper_ci.stages import Plan
from caliper_ci.verdict.exit_code import decide

LEAST_SECONDS = 0.001  # a suite that costs nothing would get no shard


def forecast(plan: Plan, shards: int | None = None) -> Forecast:
    impact, screening = plan.impact, screening_for(plan)
    runs = tuple(
        PlannedRun(
            skill=planned.skill,
            spec=planned.suite.path,
            reason=planned.reason,
            format=planned.suite.format,
            model=str(planned.engine),
            key=suite_key(planned),
            baseline=planned.baseline,
            tasks=len(planned.suite.tasks),
            sampled_tasks=len({slot.task for slot in slots}),
            attempts=len(slots) * planned.arms,
        )
        for planned, slots in zip(plan.suites, screening.slots, strict=True)
    )
    seconds, dollars = _expected_costs(plan, runs)
    obstacle = _obstacle(plan)
    return Forecast(
        exit_code=decide(stopped_by=obstacle).exit_code,
        suites=runs,
        untested=impact.untested,
        deleted=impact.deleted,
        inert=impact.inert,
        removed_suites=impact.removed_suites,
        skipped=impact.skipped,
        other_tools=dict(impact.other_tools),
        attempts=screening.attempts,
        max_attempts=plan.config.max_attempts,
        max_cost=float(plan.config.max_cost),
        cost=round(sum(dollars), 2) if dollars else None,
        minutes=round(sum(seconds) / plan.config.workers / 60, 1) if seconds else None,
        k=screening.k,
        shards=tuple(split(plan, seconds or [run.attempts for run in runs], shards)) if shards else (),
        problems=obstacle.problems if obstacle else (),
        warnings=(*impact.warnings, *map(unknown_must_pass, impact.unknown_tasks)),
        notes=plan.notes,
    )


def _obstacle(plan: Plan) -> ExpectedError | None:
    """What would keep the plan from running."""
    if plan.impact.errors:
        return BadInput(*plan.impact.errors)
    missing = [problem for each in plan.suites for problem in missing_features(each.engine, each.suite)]
    return CannotMeasure(*missing) if missing else None


def _expected_costs(plan: Plan, runs: tuple[PlannedRun, ...]) -> tuple[list[float], list[float]]:
    """Each suite's seconds and dollars. A list is empty unless earlier runs give a figure for every suite."""
    seconds, dollars = [], []
    for run, price in zip(runs, find_prices(plan), strict=True):
        if price is None:
            return [], []
        seconds.append(run.attempts * max(price.seconds, LEAST_SECONDS))
        if price.dollars is not None:
            dollars.append(run.attempts * price.dollars)
    return seconds, dollars if len(dollars) == len(runs) else []
