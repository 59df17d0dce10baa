"""The job behind `simulate`: the production gate and scheduler, with coin flips for attempts."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from caliper_ci.gate.budget import UNLIMITED, Budget
from caliper_ci.gate.coins import Rates, attempt_with, coin_tasks, flip
from caliper_ci.gate.draws import plan_slots
from caliper_ci.gate.evidence import Pot
from caliper_ci.gate.gate import Gate
from caliper_ci.gate.suite_gate import Rules, SuiteGate
from caliper_ci.gate.unsettled import head_has_only_failed, open_suspects
from caliper_ci.measure.scheduler import Scheduler
from caliper_ci.measure.spend import Spend
from caliper_ci.model import BASE, Attempt
from caliper_ci.runner.pools import Job, VirtualPool

CACHED_ATTEMPTS = 3
FAILURE_TIME = 0.3
"""How long a failing attempt takes, as a share of a passing one. Quick failures are the hard case."""


@dataclass(frozen=True)
class CoinSuite:
    base: Rates
    head: Rates
    cached: Rates | None = None
    """The rates of the base's attempts in the cache, if it has any."""


@dataclass(frozen=True)
class Scenario:
    suites: Sequence[CoinSuite]
    max_attempts: float = UNLIMITED
    k: int | None = None
    workers: int = 1
    share: float = 1.0
    """The part of the 5% that these suites have."""
    checks_move_together: bool = False
    """Whether one flip decides all the checks of an attempt."""


@dataclass(frozen=True)
class Simulation:
    flag_rate: float
    """The share of runs that exit 3 under `regressions: fail`."""
    red_rate: float
    """The share that exit 2 or 3."""
    mean_attempts: float
    trials: int


def simulate(scenario: Scenario, *, trials: int, seed: int = 0) -> Simulation:
    player = Player(scenario, random.Random(seed))
    flagged = red = attempts = 0
    for _ in range(trials):
        gate, spend = player.play()
        is_flagged = any(suite.losses.flagged for suite in gate.suites)
        flagged += is_flagged
        red += is_flagged or any(map(_is_unsettled, gate.suites))
        attempts += spend.attempts
    return Simulation(flagged / trials, red / trials, attempts / trials, trials)


def _is_unsettled(suite: SuiteGate) -> bool:
    return not suite.launched or bool(open_suspects(suite)) or head_has_only_failed(suite)


class Player:
    def __init__(self, scenario: Scenario, rng: random.Random) -> None:
        self._scenario, self._rng = scenario, rng
        self._tasks = [coin_tasks(suite.base) for suite in scenario.suites]

    def play(self) -> tuple[Gate, Spend]:
        """One pull request."""
        scenario, pot = self._scenario, Pot(self._scenario.share)
        rules, suites = Rules(in_pairs=scenario.k is not None), []
        for coins, tasks in zip(scenario.suites, self._tasks, strict=True):
            suite = SuiteGate(tasks, plan_slots([scenario.k or 1] * len(tasks), self._rng), rules, pot)
            for log, rates in zip(suite.logs, coins.cached or (), strict=False):
                count = scenario.k or CACHED_ATTEMPTS
                log.stand_ins = [replace(self._flip(rates), cached=True) for _ in range(count)]
            suites.append(suite)
        gate, spend = Gate(suites, self._rng), Spend(budget=Budget(scenario.max_attempts))
        Scheduler(gate, VirtualPool(self._run), workers=scenario.workers, spend=spend).run()
        return gate, spend

    def _run(self, job: Job) -> tuple[Attempt, float]:
        coins = self._scenario.suites[job.draw.suite]
        attempt = self._flip((coins.base if job.arm == BASE else coins.head)[job.draw.task])
        seconds = 0.5 + self._rng.random()
        return attempt, seconds if attempt.passed else seconds * FAILURE_TIME

    def _flip(self, rates: Sequence[float]) -> Attempt:
        if self._scenario.checks_move_together:
            toss = self._rng.random()
            return attempt_with(tuple([toss < rate for rate in rates]))
        return flip(rates, self._rng)
