"""The job behind `simulate`: the production gate and scheduler, with coin flips for attempts."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from caliper_ci.gate.budget import UNLIMITED, Demand, plan_screening
from caliper_ci.gate.suite_gate import Pair, SuiteGate
from caliper_ci.measure.scheduler import Memory, Recalled, Scheduler
from caliper_ci.model import BASE, HEAD, Attempt, Check, CheckKind, CheckResult, Outcome, Task
from caliper_ci.runner.pools import InlinePool


@dataclass(frozen=True)
class Coins:
    """A suite whose every check passes at its task's rate."""

    base_rates: Sequence[float]
    head_rates: Sequence[float]
    checks: int = 1
    judge_error: float = 0.0
    """The chance that a check's verdict is flipped."""

    def tasks(self) -> list[Task]:
        checks = tuple(Check(str(n), CheckKind.JUDGED, ("",)) for n in range(self.checks))
        return [Task(str(index), "", checks) for index in range(len(self.base_rates))]

    def flipper(self, rng: random.Random) -> Callable[[int, str], Attempt]:
        """A function from a task's index and an arm to an attempt."""
        error, checks = self.judge_error, range(self.checks)
        chances = {
            arm: [rate * (1 - error) + (1 - rate) * error for rate in rates]
            for arm, rates in ((BASE, self.base_rates), (HEAD, self.head_rates))
        }
        by_checks_passed = [
            Attempt(
                Outcome.PASS if passed == self.checks else Outcome.TASK_FAIL,
                tuple(CheckResult(str(n), n < passed) for n in checks),
            )
            for passed in range(self.checks + 1)
        ]
        return lambda task, arm: by_checks_passed[sum([rng.random() < chances[arm][task] for _ in checks])]


@dataclass(frozen=True)
class Simulation:
    flag_rate: float
    mean_attempts: float
    trials: int


class CachedBase(Memory):
    """Every screening pair finds its base attempt in the cache."""

    def __init__(self, flip: Callable[[int, str], Attempt]) -> None:
        self._flip = flip

    def recall(self, gate: int, pair: Pair) -> Recalled | None:
        if pair.slot is None:
            return None
        return Recalled({BASE: replace(self._flip(pair.task, BASE), cached=True)})


def simulate(
    coins: Coins, *, trials: int, k: int = 3, suites: int = 1, cached_base: bool = False, seed: int = 0
) -> Simulation:
    rng = random.Random(seed)
    tasks, flip = coins.tasks(), coins.flipper(rng)
    memory = CachedBase(flip) if cached_base else None
    flagged = attempts = 0
    for _ in range(trials):
        [slots] = plan_screening([Demand(len(tasks))], k, UNLIMITED, rng).slots
        gate = SuiteGate(tasks, slots, rng, suites=suites)
        pool = InlinePool(lambda job: flip(job.pair.task, job.arm))
        attempts += Scheduler([gate], pool, memory=memory).run().attempts
        flagged += gate.losses.flagged
    return Simulation(flagged / trials, attempts / trials, trials)
