"""Gets a result for a plan's suites: by running them, from shards, or not yet."""

from caliper_ci.errors import CannotMeasure, ExitCode
from caliper_ci.jobs import shards
from caliper_ci.jobs.forecast import forecast
from caliper_ci.jobs.reruns import fingerprints, with_fingerprints
from caliper_ci.jobs.skipped_suites import set_aside
from caliper_ci.measure.measure import measure
from caliper_ci.measure.outside_world import Surroundings
from caliper_ci.prepare.git_skills import with_git_skills
from caliper_ci.prepare.planner import Prepared
from caliper_ci.prepare.request import Hold
from caliper_ci.results.result import Result, Verdict, Waiting
from caliper_ci.store.out_folder import OutFolder
from caliper_ci.verdict.combine import combine
from caliper_ci.verdict.conclude import conclude
from caliper_ci.verdict.exit_code import unmeasured_result
from caliper_ci.verdict.provenance import provenance


def evaluate(prepared: Prepared, out: OutFolder, around: Surroundings) -> Result:
    request = prepared.request
    prepared, standing = set_aside(prepared, around.environ)
    if standing and not prepared.plan.suites:
        return standing
    if request.hold or request.shards:
        result = _held(prepared, request.hold or Hold("Its shards run next."))
    elif request.merge:
        result = shards.merge([request.merge], shards.plan_key(prepared))
        result = result if result.setup.head else combine([unmeasured_result(prepared), result])
    elif request.shard:
        prepared, shard = shards.select(prepared, request.shard)
        return _run(prepared, out, around).model_copy(update={"shard": shard})
    else:
        result = _run(prepared, out, around)
        if request.fresh and not request.writes_cache:  # a `rerun` command
            result = with_fingerprints(result, fingerprints(prepared, around.environ))
    return combine([result, standing]) if standing else result


def _run(prepared: Prepared, out: OutFolder, around: Surroundings) -> Result:
    if not prepared.plan.suites:
        return unmeasured_result(prepared)
    prepared = with_git_skills(prepared)
    out.forget_earlier_transcripts()
    result = conclude(prepared, measure(prepared, out, around), around.cancellation.requested)
    return result.model_copy(update={"provenance": provenance(prepared)})  # with the skills just fetched


def _held(prepared: Prepared, hold: Hold) -> Result:
    expected = forecast(prepared, None if prepared.request.hold else prepared.request.shards)
    if expected.problems and not prepared.request.hold:  # or the other shards would spend in vain
        raise CannotMeasure(*expected.problems)
    waiting = Waiting(why=hold.why, command=hold.command, plan=expected)
    exit_code: ExitCode = hold.exit_code
    update = {"verdict": Verdict.HELD, "exit_code": exit_code, "waiting": waiting}
    # A held run stays one, so that a maintainer can still accept what cannot be measured.
    warnings = (*prepared.plan.warnings, *expected.problems)
    return unmeasured_result(prepared).model_copy(update=update | {"warnings": warnings})
