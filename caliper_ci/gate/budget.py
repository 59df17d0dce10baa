"""How a run fits its budget: keep part for confirming, lower k towards 1, then sample."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from caliper_ci.gate.e_values import CONVINCING, OWN_BET
from caliper_ci.gate.suite_gate import Slot

SCREENING_SHARE = 0.7
EDITED_TASKS_FIRST = 12
UNLIMITED = float("inf")


@dataclass(frozen=True)
class Budget:
    attempts: float = UNLIMITED
    dollars: float = UNLIMITED
    seconds: float = UNLIMITED


@dataclass(frozen=True)
class Demand:
    """What screening one suite would take."""

    tasks: int
    arms: int = 2
    required: frozenset[int] = frozenset()
    edited: frozenset[int] = frozenset()
    """A sample takes the required tasks first, and then these."""
    seed: str | None = None
    """A seed fixes the order of the suite's tasks, whatever else the plan holds."""
    controls: int = 0

    @property
    def attempts(self) -> int:
        return self.arms + self.controls


@dataclass(frozen=True)
class Screening:
    k: int
    slots: tuple[tuple[Slot, ...], ...]
    """The screening pairs of each suite."""
    attempts: int
    gated: int
    """How many suites are compared. The 5% chance of a false alarm is divided among them."""
    share: float = 1.0
    """The part of the budget that goes with these slots."""


def attempts_to_convict(gated: int) -> int:
    """The attempts that it takes to confirm one task that always fails, with a pair to spare."""
    return 2 * (math.ceil(math.log(2 * CONVINCING * max(gated, 1), 1 + OWN_BET)) + 1)


def plan_screening(
    demands: Sequence[Demand], k: int, max_attempts: float, rng: random.Random, *, confirms: bool = True
) -> Screening:
    """Plan rounds of one pair a task, each round spread evenly over the suites.

    Any prefix of that order is a fair sample, so money or time can also end screening early.
    """
    confirms = confirms and any(demand.arms > 1 for demand in demands)
    share = SCREENING_SHARE if confirms else 1
    room = max(max_attempts * share, min(max_attempts, 2))
    one_round = sum(demand.tasks * demand.attempts for demand in demands)
    if one_round * k > room:
        k = max(1, int(room // one_round))
    slots: list[list[Slot]] = [[] for _ in demands]
    attempts = 0
    for rank, (suite, task) in enumerate(pick for _ in range(k) for pick in _round(demands, rng)):
        if attempts + demands[suite].attempts > room:
            break
        attempts += demands[suite].attempts
        slots[suite].append(Slot(rank, task))
    gated = sum(demand.arms > 1 and bool(own) for demand, own in zip(demands, slots, strict=True))
    return Screening(k, tuple(map(tuple, slots)), attempts, gated)


def _round(demands: Sequence[Demand], rng: random.Random) -> list[tuple[int, int]]:
    """One round's (suite, task) picks: required tasks, one of each suite, edited ones, and the rest."""
    picks = []
    for suite in rng.sample(range(len(demands)), len(demands)):
        demand = demands[suite]
        own_rng = rng if demand.seed is None else random.Random(demand.seed)
        tasks = own_rng.sample(range(demand.tasks), demand.tasks)
        # Past a few, edited tasks go last: a pile of easy new ones must not crowd out the old.
        early = set([task for task in tasks if task in demand.edited][:EDITED_TASKS_FIRST])
        tasks.sort(key=lambda task: (task not in demand.required, task not in early, task in demand.edited))
        for turn, task in enumerate(tasks):
            if task in demand.required:
                tier = 0
            elif turn == 0:
                tier = 1
            else:
                tier = 2 if task in early else 3
            picks.append(((tier, turn, task not in early), suite, task))
    return [(suite, task) for _, suite, task in sorted(picks, key=lambda pick: pick[0])]
