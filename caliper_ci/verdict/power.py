"""What a run could have seen, and the budget that would let it see enough."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from caliper_ci.faults import FaultKind
from caliper_ci.gate.budget import Budget
from caliper_ci.gate.power import ENOUGH, WEAK, Power, estimate_powers
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.gate.task_log import TaskLog
from caliper_ci.model import Baseline, Engine
from caliper_ci.results.result import NeededBudget
from caliper_ci.stages import MeasuredSuite, Measurement, Plan

ROUND_ATTEMPTS_TO = 5


class Sight(NamedTuple):
    """One suite's power, and what would raise it if it is too low."""

    power: float | None = None
    needed: NeededBudget | None = None


def sights_of_run(measurement: Measurement) -> list[Sight]:
    """It counts what the limits allowed, and not only what was wanted."""
    spent, allowed, seconds_an_attempt = measurement.spent, measurement.budget, 0.0
    if measurement.stopped_by:
        return [Sight() for _ in measurement.suites]
    if spent.limit_reached == "max_minutes":
        seconds_an_attempt = spent.seconds / max(spent.attempts, 1)
    if spent.limit_reached == "max_minutes" or FaultKind.BUDGET in spent.faults:
        allowed = replace(allowed, attempts=spent.counted_attempts)
    gates = [gate for _, gate in measurement.suites]
    return sights(measurement.plan, gates, allowed, _prices_paid(measurement.suites), seconds_an_attempt)


def sights(
    plan: Plan,
    gates: Sequence[SuiteGate],
    allowed: Budget,
    prices: Sequence[Sequence[float]],
    seconds_an_attempt: float = 0.0,
) -> list[Sight]:
    """`prices` has the dollars of an attempt, by suite and task."""
    if plan.origin.lift:  # which asks whether a skill helps, and not whether a change broke it
        return [Sight() for _ in gates]
    found = []
    for planned, power in zip(plan.suites, estimate_powers(gates, prices, plan.config.workers), strict=True):
        least = planned.thresholds.min_power or 0
        # A new skill has nothing to break, and removed tasks gate nothing.
        if power is None or planned.baseline is Baseline.WITHOUT_SKILL or planned.has_removed_tasks:
            found.append(Sight())
        elif (chance := power.within(allowed)) >= max(WEAK, least):
            found.append(Sight(chance))
        else:
            found.append(Sight(chance, _needed_budget(plan, power, least, seconds_an_attempt)))
    return found


def _prices_paid(suites: Sequence[MeasuredSuite]) -> list[list[float]]:
    """For a task that has not run, it goes by those of its kind on its engine, or else by all."""
    costs: defaultdict[Hashable, list[float]] = defaultdict(list)
    for planned, gate in suites:
        for log in gate.logs:
            paid = [each.cost or 0.0 for each in log.all_attempts if each.agent_ran and not each.cached]
            for key in (id(log), (planned.engine, log.task.is_probe), None):
                costs[key] += paid
    means = {key: fmean(paid) for key, paid in costs.items() if paid}

    def price(engine: Engine, log: TaskLog) -> float:
        nearest_first = (id(log), (engine, log.task.is_probe), None)
        return next((means[key] for key in nearest_first if key in means), 0.0)

    return [[price(planned.engine, log) for log in gate.logs] for planned, gate in suites]


def _needed_budget(plan: Plan, power: Power, least: float, seconds_an_attempt: float) -> NeededBudget | None:
    # Flaky tasks may put 9 in 10 out of reach. Then it aims just past what counts as weak.
    chances = (max(chance, least) for chance in (ENOUGH, (ENOUGH + WEAK) / 2, WEAK))
    own = next(filter(None, map(power.outlay_for, chances)), None)
    if own is None:
        return None
    share = plan.shard.budget_share if plan.shard else 1
    attempts = ROUND_ATTEMPTS_TO * math.ceil(own.attempts / share / ROUND_ATTEMPTS_TO)
    needs = {
        "max_attempts": attempts,
        "max_cost": _rounded_up(own.dollars / share),
        "max_minutes": math.ceil(own.attempts * seconds_an_attempt / 60),
    }
    settings = {key: float(need) for key, need in needs.items() if need > getattr(plan.config, key)}
    return NeededBudget(attempts=attempts, settings=settings)


def _rounded_up(dollars: float) -> float:
    return math.ceil(dollars) if dollars > 1 else math.ceil(round(dollars * 100, 6)) / 100
