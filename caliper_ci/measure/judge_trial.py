"""Tries the judge before any agent is paid for. One that passes everything would make every run green."""

from collections.abc import Mapping

from caliper_ci.errors import CannotMeasure
from caliper_ci.faults import Ungraded
from caliper_ci.grading.judge import Trial, try_judge
from caliper_ci.measure.conditions import judge_key
from caliper_ci.measure.spend import Spend
from caliper_ci.report import problems
from caliper_ci.runner.judge_calls import Judge
from caliper_ci.stages import Plan
from caliper_ci.store.cache import JUDGES, Cache, JudgeTrial


def try_the_judge(
    plan: Plan, judge: Judge, cache: Cache | None, spend: Spend, environ: Mapping[str, str], *, fresh: bool
) -> Trial | None:
    """Returns None if no check needs a judge. Raises CannotMeasure if its green would mean nothing."""
    judged = [planned for planned in plan.suites if any(task.is_judged for task in planned.suite.tasks)]
    if not judged:
        return None
    key = judge_key(plan, environ) if cache else ""
    if cache and not fresh and (stored := cache.read(JUDGES, key, JudgeTrial)):
        # So that running the same comparison again has just as much left, and buys no further attempt.
        spend.replayed.add_dollars(stored.dollars)
        return Trial(stored.outcome)
    try:
        trial = try_judge(judge)
    except Ungraded as error:
        raise CannotMeasure(problems.run_stopped(error.fault, plan.key_variables)) from None
    spend.add_dollars(judge.cost)
    if trial is Trial.PASSED_A_FAILURE:
        raise CannotMeasure(problems.judge_passes_anything(plan.judge))
    # A `diff` with no threshold only reports, so it may go on as long as it is not shown as green.
    gives_a_verdict = plan.origin.lift or plan.origin.versus or any(p.thresholds.can_fail for p in judged)
    if trial is Trial.UNDECIDED and gives_a_verdict:
        raise CannotMeasure(problems.JUDGE_DOUBTS[trial])
    # Only a right one is remembered, since the server behind another's name may be mended.
    if cache and trial is Trial.RIGHT:
        cache.write(JUDGES, key, JudgeTrial(trial, judge.cost))
    return trial
