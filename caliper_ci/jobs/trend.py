"""Keeps each suite's score from every run of all suites, so that a report can show when it fell."""

import time
from dataclasses import replace

from caliper_ci.changes.fingerprint import digest, skills_key, task_key
from caliper_ci.results.result import Result, Status, SuiteResult
from caliper_ci.results.trend import PastRun
from caliper_ci.stages import Plan, PlannedSuite
from caliper_ci.store.cache import TRENDS, Cache, Trend

RUNS_SHOWN = 8
RUNS_KEPT = 40
HASH_CHARACTERS = 12


def with_trends(result: Result, plan: Plan, cache: Cache) -> Result:
    """Adds this run to each suite's recent ones. One that met an outage, or was only replayed, adds none."""
    suites = []
    for planned, suite in zip(plan.suites, result.suites, strict=True):
        # The model is not in the key, so that a trend goes on across a move to another.
        key = digest(suite.spec, plan.rehearse)
        runs = (cache.read(TRENDS, key, Trend) or Trend()).runs
        if this_run := _as_a_past_run(planned, suite, result):
            runs = [*runs, this_run][-RUNS_KEPT:]
            cache.write(TRENDS, key, Trend(runs))
        other_models = {str(engine) for engine in plan.engines} - {suite.model}
        own = [run for run in runs if run.model not in other_models]
        suites.append(replace(suite, trend=tuple(own[-RUNS_SHOWN:])))
    return replace(result, suites=tuple(suites))


def _as_a_past_run(planned: PlannedSuite, suite: SuiteResult, result: Result) -> PastRun | None:
    score = suite.head.checks if suite.checks_first and suite.head.checks is not None else suite.head.success
    had_an_outage = any(task.status is Status.UNMEASURED and task.head.usable == 0 for task in suite.tasks)
    if score is None or had_an_outage or not result.attempts:
        return None
    return PastRun(
        date=time.strftime("%Y-%m-%d", time.gmtime()),
        commit=result.setup.head,
        score=score,
        is_partial=sum(task.size for task in suite.tasks) < suite.total_tasks,
        model=suite.model,
        served_models=result.setup.served_models,
        cli_version=result.setup.cli_version,
        skills=skills_key(planned.head)[:HASH_CHARACTERS],
        tasks=digest([task_key(planned, task) for task in planned.suite.tasks])[:HASH_CHARACTERS],
    )
