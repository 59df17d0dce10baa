"""Plays one suite's gate on coins, with one task broken, and notes how many attempts the catch took."""

import random
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from caliper_ci.gate.choosing import FIRST_LOOK, suspicion
from caliper_ci.gate.coins import coin_tasks, flip
from caliper_ci.gate.draws import plan_slots
from caliper_ci.gate.evidence import Pot
from caliper_ci.gate.gate import Gate
from caliper_ci.gate.suite_gate import Rules, SuiteGate
from caliper_ci.model import HEAD, Task

BROKEN_KEEPS = 0.1
WORKING_RATE = 0.5
"""A task can break only if one of its checks passes more often than this."""


class Table(NamedTuple):
    """A suite as coins, with all else that its plays depend on."""

    rates: tuple[tuple[float, ...], ...]
    rounds: tuple[int, ...]
    required: frozenset[int]
    edited: frozenset[int]
    in_pairs: bool
    has_floor: bool
    controls: tuple[str, ...]
    share: float
    other_odds: float


class Catch(NamedTuple):
    task: int
    searching: int
    """The attempts on other tasks before the broken one first failed."""
    elsewhere: int
    """Those on other tasks after that."""
    own: int
    """Those on the broken task."""
    waited_a_round: bool
    """Whether it once looked so little suspect that every other task got its first look."""


@lru_cache(maxsize=256)
def play_many(table: Table, count: int) -> list[Catch | None]:
    """Breaks each working task in turn. A None is a play in which the gate missed it."""
    rng, tasks = random.Random(0), coin_tasks(table.rates)
    working = [task for task, rates in enumerate(table.rates) if max(rates, default=0) > WORKING_RATE]
    if not working:
        return [None]
    return [_play(table, tasks, working[play % len(working)], rng) for play in range(count)]


def _play(table: Table, tasks: Sequence[Task], broken: int, rng: random.Random) -> Catch | None:
    pot = Pot(share=table.share, other_odds=table.other_odds)
    rules = Rules(in_pairs=table.in_pairs, has_floor=table.has_floor, controls=table.controls)
    slots = plan_slots(table.rounds, rng, table.required, table.edited)
    suite = SuiteGate(tasks, slots, rules, pot)
    gate = Gate([suite], rng)
    broken_rates = [rate * BROKEN_KEEPS for rate in table.rates[broken]]
    searching = elsewhere = own = 0
    has_failed, waited_a_round = False, table.has_floor
    while draw := gate.propose():
        gate.start(draw)
        attempts = {
            arm: flip(broken_rates if (draw.task, arm) == (broken, HEAD) else table.rates[draw.task], rng)
            for arm in draw.arms
        }
        gate.record(draw, attempts)
        if draw.task == broken:
            own += draw.agent_runs
            has_failed |= HEAD in attempts and not attempts[HEAD].passed
            waited_a_round |= suspicion(suite, suite.losses, broken) < FIRST_LOOK
        elif has_failed:
            elsewhere += draw.agent_runs
        else:
            searching += draw.agent_runs
        misses_must_pass = has_failed and draw.task == broken and draw.slot and draw.slot.is_required
        if pot.purse.convinced or misses_must_pass:
            return Catch(broken, searching, elsewhere, own, waited_a_round)
    return None
