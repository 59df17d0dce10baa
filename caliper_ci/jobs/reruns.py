"""Lets a `rerun` command's verdict stand on later pushes. It is in the comment, and in no cache."""

from collections.abc import Mapping

from caliper_ci.changes.fingerprint import digest, skills_key, suite_key, task_key
from caliper_ci.measure.conditions import conditions_keys
from caliper_ci.prepare.planner import Prepared
from caliper_ci.results.result import Result


def fingerprints(prepared: Prepared, environ: Mapping[str, str]) -> dict[tuple[str, str], str]:
    """By suite key and model. A suite with skills from other repositories has none, since those can move."""
    config = prepared.config.model_dump(mode="json")
    found = {}
    for planned, conditions in zip(prepared.plan.suites, conditions_keys(prepared, environ), strict=True):
        if not planned.suite.git_skills:
            tasks = [task_key(planned, task) for task in planned.suite.tasks]
            key = suite_key(planned), str(prepared.engine_of(planned))
            found[key] = digest(key, skills_key(planned.base), tasks, conditions, config)[:24]
    return found


def with_fingerprints(result: Result, known: Mapping[tuple[str, str], str]) -> Result:
    suites = tuple(
        s.model_copy(update={"fingerprint": known.get((s.key, s.model), "")}) for s in result.suites
    )
    return result.model_copy(update={"suites": suites})


def rerun_verdicts_that_stand(prepared: Prepared, environ: Mapping[str, str]) -> set[tuple[str, str]]:
    """By suite key and model."""
    request = prepared.request
    rerun = [suite for suite in request.previous.suites if suite.fingerprint] if request.previous else []
    # The jobs of a sharded run have different variables, and have to agree on the plan.
    is_sharded = request.shards or request.shard or request.merge
    if not rerun or request.hold or is_sharded:
        return set()
    now = fingerprints(prepared, environ)
    asked_again = [s for s in rerun if request.fresh and request.only_skill in (None, s.skill)]
    return {
        (suite.key, suite.model)
        for suite in rerun
        if suite not in asked_again and now.get((suite.key, suite.model)) == suite.fingerprint
    }
