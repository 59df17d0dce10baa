"""Fits a plan to its budget: which tasks are screened how often, and the gate that each suite gets."""

import random

from caliper_ci.changes.fingerprint import digest, skills_key, suite_key
from caliper_ci.gate.budget import Budget, Demand, Screening, plan_screening
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.gate.trends import Measure, inverse_tokens, seconds, tokens
from caliper_ci.stages import MeasuredSuite, Plan, PlannedSuite


def screening_for(plan: Plan) -> Screening:
    """The same skills give the same sample, so that pushing again cannot choose an easier one."""
    if plan.shard:
        return plan.shard.screening
    demands = [_demand(planned) for planned in plan.suites]
    rng = random.Random(digest([demand.seed for demand in demands]))
    return plan_screening(demands, plan.config.k, plan.config.max_attempts, rng, confirms=not plan.calibrates)


def budget_for(plan: Plan, screening: Screening) -> Budget:
    config, share = plan.config, screening.share
    return Budget(round(config.max_attempts * share, 6), config.max_cost * share, config.max_minutes * 60)


def open_gates(plan: Plan, screening: Screening) -> list[MeasuredSuite]:
    """Each of the plan's suites, with a gate that has seen no attempt yet."""
    suites = []
    for planned, slots in zip(plan.suites, screening.slots, strict=True):
        gate = SuiteGate(
            planned.suite.tasks,
            slots,
            random.Random(suite_key(planned)),
            compared=planned.baseline.is_run,
            suites=max(screening.gated + len(plan.settled.results), 1),
            confirm_gains=plan.config.confirm_gains,
            fail_fast=plan.config.fail_fast,
            cost_limits=_cost_limits(plan, planned),
            controls=tuple(planned.controls),
            proves_lift=plan.origin.lift is not None,
            confirms=not plan.calibrates,
        )
        suites.append(MeasuredSuite(planned, gate))
    return suites


def _demand(planned: PlannedSuite) -> Demand:
    tasks = list(enumerate(planned.suite.tasks))
    compared_arms = 2 if planned.baseline.is_run else 1
    return Demand(
        tasks=len(tasks),
        arms=compared_arms,
        required=frozenset(index for index, task in tasks if task.is_called(planned.thresholds.must_pass)),
        edited=frozenset(index for index, task in tasks if task.name in planned.task_edits),
        seed=skills_key(planned.head),
        controls=planned.arms - compared_arms,
    )


def _cost_limits(plan: Plan, planned: PlannedSuite) -> dict[Measure, float]:
    """The growth in each measure that the gate should try to confirm. For `lift`, that is any saving."""
    if plan.origin.lift:
        return {inverse_tokens: 0}
    bars = planned.thresholds
    limits: dict[Measure, float | None] = {tokens: bars.max_token_increase, seconds: bars.max_wall_increase}
    return {measure: limit for measure, limit in limits.items() if limit is not None}
