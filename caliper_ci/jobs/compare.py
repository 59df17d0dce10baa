"""The job behind `diff`, `lift`, `versus` and the action: it strings the three stages together."""

from collections.abc import Sequence
from dataclasses import replace

from caliper_ci.errors import BadInput, CannotMeasure, ExpectedError, Problem
from caliper_ci.jobs import shards
from caliper_ci.jobs.drafted_suites import with_drafted_suites
from caliper_ci.jobs.forecast import forecast
from caliper_ci.jobs.free_checks import with_free_checks
from caliper_ci.jobs.job import Job
from caliper_ci.jobs.skipped_suites import with_fingerprints, without_settled_suites
from caliper_ci.jobs.trend import with_trends
from caliper_ci.measure.measure import CacheUse, measure
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.prepare.git_skills import with_git_skills
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import OneSkill
from caliper_ci.report import removed_tasks
from caliper_ci.report.problems import machine_failed, unknown_must_pass
from caliper_ci.results.result import Result, Verdict
from caliper_ci.stages import Plan, Spent
from caliper_ci.store.cache import Cache
from caliper_ci.store.out_folder import OutFolder
from caliper_ci.verdict.build_result import Findings, build_result
from caliper_ci.verdict.conclude import conclude
from caliper_ci.verdict.exit_code import Hold
from caliper_ci.verdict.without_a_plan import error_result


def compare(job: Job, out: OutFolder, world: OutsideWorld) -> Result:
    """An expected failure is a result too, since it has to be reported like any other."""
    plan = None
    try:
        plan = prepare(job.request)
        plan = replace(plan, notes=(*plan.notes, *job.notes))
        plan = with_free_checks(plan, job, out.path, world)
        result, spent = _carry_out(plan, job, out, world)
        return with_drafted_suites(result, spent, plan, job, out, world)
    except ExpectedError as expected:
        error = expected
    except OSError as failure:
        error = CannotMeasure(machine_failed(failure))
    if plan is None:
        return error_result(error, job.notes, of_lift=isinstance(job.request.source, OneSkill))
    return build_result(plan, Findings(problems=error.problems, stopped_by=error))


def _carry_out(plan: Plan, job: Job, out: OutFolder, world: OutsideWorld) -> tuple[Result, Spent]:
    if plan.impact.errors:
        raise BadInput(*plan.impact.errors)
    if plan.suites:
        plan = without_settled_suites(plan, job, world.environ)
    elif plan.impact.unknown_tasks:
        raise CannotMeasure(*map(unknown_must_pass, plan.impact.unknown_tasks))

    if job.hold and _has_only_removed_tasks(plan):
        return _without_removed_tasks(plan, [Problem(job.hold.why)], Spent())
    if plan.suites and (job.hold or job.sharding.split_into):
        return _held(plan, job), Spent()
    if plan.suites and job.sharding.merge:
        return shards.merge([job.sharding.merge], plan), Spent()
    if job.sharding.shard:
        plan = shards.select(plan, job.sharding.shard)
    if not plan.suites:
        return build_result(plan, Findings()), Spent()

    if job.rerun and not plan.shard:
        plan = with_fingerprints(plan, world.environ)
    plan = with_git_skills(plan, job.request.remote, plan.origin.root)
    if not _has_only_removed_tasks(plan):
        return _measured(plan, job, out, world)
    try:
        result, spent = _measured(plan, job, out, world)
    except CannotMeasure as error:
        return _without_removed_tasks(plan, error.problems, Spent())
    if result.verdict is Verdict.NOT_MEASURED:
        return _without_removed_tasks(plan, result.problems, spent)
    return result, spent


def _has_only_removed_tasks(plan: Plan) -> bool:
    return bool(plan.suites) and all(planned.has_removed_tasks for planned in plan.suites)


def _without_removed_tasks(plan: Plan, problems: Sequence[Problem], spent: Spent) -> tuple[Result, Spent]:
    """They gate nothing, so failing to run them fails nothing either."""
    found = Findings(spent=spent, cautions=tuple(map(removed_tasks.not_run, problems)))
    return build_result(plan, found), spent


def _measured(plan: Plan, job: Job, out: OutFolder, world: OutsideWorld) -> tuple[Result, Spent]:
    measurement = measure(plan, CacheUse(job.writes_cache, job.fresh, job.history.reruns), out, world)
    result = conclude(measurement)
    if plan.cache and job.request.asks_for_every_suite and not measurement.stopped_by:
        result = with_trends(result, plan, Cache(plan.cache, writable=job.writes_cache))
    return result, measurement.spent


def _held(plan: Plan, job: Job) -> Result:
    if job.hold:
        return build_result(plan, Findings(held=(job.hold, forecast(plan))))
    expected = forecast(plan, job.sharding.split_into)
    if expected.problems:  # or the other shards would spend in vain
        raise CannotMeasure(*expected.problems)
    return build_result(plan, Findings(held=(Hold("Its shards run next."), expected)))
