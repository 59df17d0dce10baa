"""The evidence that the head is worse, as purses that bet on fresh pairs.

If nothing changed, the two attempts of a fresh pair are interchangeable, so on any set of checks a loss is as
likely as a win. A purse is split over the stories by their odds *before* the pair is seen, so each pair
multiplies it by at most 1 on average. By Ville's inequality, one that starts at 1 ever reaches 20 at most 5%
of the time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from caliper_ci.gate.stories import SUITE_SLIPPED, CheckRecord, bounded_exp, task_stories

CONVINCING = 20.0
BET = 0.9
FLAKINESS_FEE = 0.15
"""Paid when a check fails on both arms. A fee can only lower a purse, and it drains those of flaky suites."""
LEANING = 3.0
"""About two straight losses. Where a commit is shown to be worse and no one suite is, it names a suite."""

Marks = Sequence[bool]
"""Whether each check of a task passed in one attempt."""


@dataclass
class Purse:
    """An e-value. It stops betting once it is convinced."""

    value: float = 1.0

    @property
    def convinced(self) -> bool:
        return self.value >= CONVINCING

    def settle(self, winnings: float, odds: float) -> None:
        """`winnings` are in units of odds, and `odds` is the sum over all stories that share this purse."""
        if self.value < CONVINCING:
            self.value *= 1 + winnings / odds


class Pot:
    """The one purse that several suites share, so that together they raise a false alarm 5% of the time."""

    def __init__(self, share: float = 1.0, other_odds: float = 0.0) -> None:
        """`share` is its part of the 5%, where suites that run elsewhere have the rest.

        `other_odds` are those of suites that share the pot, and that a simulation does not play.
        """
        self.share, self.other_odds = share, other_odds
        self.purse = Purse(share)
        self.suites: list[Evidence] = []

    @property
    def odds(self) -> float:
        return self.other_odds + sum([suite.odds for suite in self.suites])


class TaskEvidence:
    def __init__(self, checks: int) -> None:
        self.records = (CheckRecord(),) * checks
        self.stories = task_stories(self.records)
        self.purse = Purse()

    @property
    def head_fails_more(self) -> bool:
        """Whether the head has failed some check more often than the base has in this run."""
        return any(record.head.fails > record.base.fails for record in self.records)

    @property
    def unexplained_failures(self) -> int:
        """The most failures of a check that the head has never passed and the base has never failed."""
        return max([record.head.fails for record in self.records if record.only_head_fails], default=0)

    def learn(self, base: Marks | None, head: Marks | None, cached: Marks | None) -> None:
        records = []
        for check, (on_base, on_head, in_cache) in enumerate(self.records):
            if base:
                on_base = on_base.plus(base[check])
            if head:
                on_head = on_head.plus(head[check])
            if cached:
                in_cache = in_cache.plus(cached[check])
            records.append(CheckRecord(on_base, on_head, in_cache))
        self.records = tuple(records)
        self.stories = task_stories(self.records)


class Evidence:
    """One suite's evidence. With the arms swapped, it is the evidence for a gain."""

    def __init__(self, checks_by_task: Sequence[int], pot: Pot) -> None:
        self.tasks = [TaskEvidence(checks) for checks in checks_by_task]
        self.purse, self.pot = Purse(), pot
        pot.suites.append(self)
        self._task_odds = [task.stories.odds for task in self.tasks]
        self._logs_slipped = [0.0] * len(self.tasks)
        self._sum_up()

    @property
    def decided(self) -> bool:
        """Whether the commit is shown to be worse, and this suite on its own is too."""
        return self.pot.purse.convinced and self.purse.convinced

    @property
    def flagged(self) -> bool:
        """Whether the suite is to blame, once the run has ended."""
        if not self.pot.purse.convinced:
            return False
        fullest = max(suite.purse.value for suite in self.pot.suites)
        bar = CONVINCING if fullest >= CONVINCING else min(fullest, LEANING)
        return self.purse.value >= bar

    def convicts(self, task: int) -> bool:
        return self.tasks[task].purse.convinced and self.flagged

    def losses_to_convict(self, task: int) -> int:
        """The fewest further losses of this task that could convict it."""
        emptiest = min(self.tasks[task].purse.value, self.purse.value, self.pot.purse.value)
        return max(0, math.ceil(math.log(CONVINCING / max(emptiest, 1e-9), 1 + BET)))

    def bet(self, task: int, base: Marks, head: Marks) -> None:
        """Call it for a fresh pair alone, and before `learn` sees that pair: only then is the bet fair."""
        if all(base) and all(head):
            return
        own, winnings = self.tasks[task], 0.0
        for odds, on_base, on_head in zip(own.stories.check_odds, base, head, strict=True):
            winnings += odds * _payoff([on_base], [on_head])
        winnings += (own.stories.task_odds + self.slipped_odds) * _payoff(base, head)
        self.pot.purse.settle(winnings, self.pot.odds)
        self.purse.settle(winnings, self.odds)
        own.purse.settle(winnings, own.stories.odds + self.slipped_odds)

    def learn(self, task: int, base: Marks | None, head: Marks | None, cached: Marks | None = None) -> None:
        own = self.tasks[task]
        own.learn(base, head, cached)
        self._task_odds[task] = own.stories.odds
        self._logs_slipped[task] = own.stories.log_suite_slipped
        self._sum_up()

    def _sum_up(self) -> None:
        self.slipped_ratio = bounded_exp(sum(self._logs_slipped))
        self.slipped_odds_a_task = self.slipped_ratio * SUITE_SLIPPED.weight
        self.slipped_odds = self.slipped_odds_a_task * len(self.tasks)
        self.odds = self.slipped_odds + sum(self._task_odds)


def _payoff(base: Marks, head: Marks) -> float:
    """What a story about these checks wins, for each unit that it has staked."""
    lost = sum(base) - sum(head)
    if lost < 0:
        return -BET
    failed_on_both = sum([not (on_base or on_head) for on_base, on_head in zip(base, head, strict=True)])
    return (BET if lost else 0.0) - FLAKINESS_FEE * failed_on_both / len(base)
