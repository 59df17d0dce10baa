"""Fits a plan to the budget."""

import random

from caliper_ci.changes.fingerprint import digest, skills_key
from caliper_ci.changes.impact import PlannedSuite
from caliper_ci.config import Config
from caliper_ci.gate.budget import Demand, Screening, plan_screening
from caliper_ci.prepare.planner import Prepared


def screening_for(prepared: Prepared) -> Screening:
    """The same skills give the same sample, so that pushing again cannot choose an easier one."""
    if prepared.screening:
        return prepared.screening
    suites, config = prepared.plan.suites, prepared.config
    rng = random.Random(digest([skills_key(planned.head) for planned in suites]))
    demands = [_demand(planned, config) for planned in suites]
    confirms = not prepared.request.calibrates
    return plan_screening(demands, config.k, config.max_attempts, rng, confirms=confirms)


def _demand(planned: PlannedSuite, config: Config) -> Demand:
    tasks = planned.suite.tasks
    first = frozenset(index for index, task in enumerate(tasks) if task.name in planned.task_edits)
    must_pass = config.thresholds_for(planned.configured_as).must_pass
    required = frozenset(index for index, task in enumerate(tasks) if task.is_called(must_pass))
    arms = 2 if planned.baseline.is_run else 1
    return Demand(len(tasks), arms, required, first, skills_key(planned.head), controls=planned.arms - arms)
