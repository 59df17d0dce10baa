"""The chance that a run catches one broken task.

A play has no budget and notes what the catch took, so one set of plays serves every budget. Each suite is
played alone, and what the others would have spent meanwhile is added.
"""

import math
import random
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

from caliper_ci.gate.budget import Budget
from caliper_ci.gate.plays import Catch, Table, play_many
from caliper_ci.gate.stories import CheckRecord, Count, fit
from caliper_ci.gate.suite_gate import SuiteGate

WEAK = 0.8
"""A run with less power than this is too little to tell."""
ENOUGH = 0.9
UNSEEN_RATE = 0.95
PLAYS, FEWEST_PLAYS_A_SUITE = 200, 50
MOST_TASKS_PLAYED = 32
ODDS_OF_A_TASK = 1.0  # between those of one that has not run and one that has passed
SPENT_WHILE_WAITING = 1  # the attempts that other workers start before a first failure is known
WITH_FALSE_LEADS = 1.15  # how much longer a first round takes, for failures that come by chance
ROUNDING = 1e-9


class Outlay(NamedTuple):
    attempts: float
    dollars: float


class Power(NamedTuple):
    catches: Sequence[Outlay]
    """What it took, in each play that caught the broken task."""
    plays: int

    def within(self, budget: Budget) -> float:
        afforded = [each for each in self.catches if each.dollars <= budget.dollars + ROUNDING]
        return round(sum(each.attempts <= budget.attempts for each in afforded) / self.plays, 2)

    def outlay_for(self, chance: float) -> Outlay | None:
        """A budget that gives this chance, or None if none does."""
        count = max(math.ceil(chance * self.plays - ROUNDING), 1)
        if count > len(self.catches):
            return None
        cheapest = sorted(self.catches, key=lambda each: (each.dollars, each.attempts))[:count]
        return Outlay(max(each.attempts for each in cheapest), cheapest[-1].dollars)


class _Appetite(NamedTuple):
    """What a suite spends while another's broken task is being looked for."""

    at_once: float
    """The attempts that go before all else."""
    first_round: float
    price: float


def estimate_powers(
    suites: Sequence[SuiteGate], prices: Sequence[Sequence[float]], workers: int
) -> list[Power | None]:
    """Each suite's power, at the rates that its attempts so far suggest. None where the head runs alone.

    `prices` has the dollars of an attempt, by suite and task.
    """
    compared = sum(suite.rules.compared for suite in suites)
    plays = max(PLAYS // max(compared, 1), FEWEST_PLAYS_A_SUITE)
    appetites = list(map(_appetite, suites, prices))
    all_appetites = Counter(appetites)
    tasks_by_pot: Counter[int] = Counter()
    for suite in suites:
        tasks_by_pot[id(suite.losses.pot)] += len(suite.logs)
    overlap = SPENT_WHILE_WAITING if workers > 1 else 0

    powers: list[Power | None] = []
    for suite, own_prices, own in zip(suites, prices, appetites, strict=True):
        if not suite.rules.compared:
            powers.append(None)
            continue
        count = len(suite.logs)
        played = sorted(random.Random(0).sample(range(count), min(count, MOST_TASKS_PLAYED)))
        results = play_many(_table(suite, played, tasks_by_pot[id(suite.losses.pot)]), plays)
        others, scale, catches = all_appetites - Counter([own]), count / len(played), []
        for catch in filter(None, results):
            # Beside a floor, a suspect waits for the next round, so what comes after its failure scales too.
            in_suite = catch.searching * scale + catch.elsewhere * (scale if suite.rules.has_floor else 1)
            beside = _spent_by_others(catch, catch.searching * scale, own, others)
            dollars = (in_suite + overlap) * own.price + catch.own * own_prices[played[catch.task]]
            catches.append(Outlay(in_suite + overlap + catch.own + beside.attempts, dollars + beside.dollars))
        powers.append(Power(catches, len(results)))
    return powers


def _appetite(suite: SuiteGate, prices: Sequence[float]) -> _Appetite:
    rules = suite.rules
    arms = 1 + len(rules.controls) + (rules.compared and rules.in_pairs)
    required = sum(log.slots for log in suite.logs if log.is_required) * arms
    others = [log for log in suite.logs if not log.is_required]
    starting_in_pairs = sum(log.is_edited for log in others) if rules.compared and not rules.in_pairs else 0
    first_round = (len(others) * arms + starting_in_pairs) * WITH_FALSE_LEADS
    return _Appetite(required, first_round, round(fmean(prices), 4))


def _spent_by_others(catch: Catch, searching: float, own: _Appetite, others: Counter[_Appetite]) -> Outlay:
    """Suites take turns until each has had its first round, and a suspect then has the run to itself."""
    turns = max(searching - own.at_once, 1)
    attempts = dollars = 0.0
    for other, count in others.items():
        if catch.waited_a_round:
            spent = other.at_once + other.first_round * max(turns / max(own.first_round, 1), 1)
        else:
            spent = other.at_once + min(other.first_round, turns)
        attempts += spent * count
        dollars += spent * count * other.price
    return Outlay(attempts, dollars)


def _table(suite: SuiteGate, played: Sequence[int], tasks_in_pot: int) -> Table:
    logs = [suite.logs[task] for task in played]
    return Table(
        rates=tuple(tuple(map(_likely_rate, suite.losses.tasks[task].records)) for task in played),
        rounds=tuple(log.slots for log in logs),
        required=frozenset(index for index, log in enumerate(logs) if log.is_required),
        edited=frozenset(index for index, log in enumerate(logs) if log.is_edited),
        in_pairs=suite.rules.in_pairs,
        has_floor=suite.rules.has_floor,
        controls=suite.rules.controls,
        share=suite.losses.pot.share,
        other_odds=(tasks_in_pot - len(played)) * ODDS_OF_A_TASK,
    )


@lru_cache(maxsize=1024)
def _likely_rate(record: CheckRecord) -> float:
    """Where one arm always passes and the other never does, the check is not flaky: the change moved it."""
    if record == CheckRecord():
        return UNSEEN_RATE
    if record.only_base_fails:
        record = CheckRecord(head=record.head)
    elif record.only_head_fails and min(record.base.passes, record.head.fails) > 1:
        record = record._replace(head=Count())
    return round(fit(record, 1).base_rate, 2)
