"""E-values for "the second arm is worse", and which task to try next.

If nothing changed, a pair is as likely to be a loss as a win, so a product of (1 + bet) for each loss and
(1 - bet) for each win has mean 1 at every step, and so has any weighted mean of such products whose
weights were fixed beforehand. By Ville's inequality it ever reaches 20 at most 5% of the time.
Suspicion only chooses what to run: no value of its constants can raise that error rate.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

from caliper_ci.gate.pair_outcomes import Metric, Move, Moves

CONVINCING = 20.0
OWN_BET = 0.85
POOLED_BET = 0.75
SUSPICION_PER_LOSS_IN_SCREENING = 4.0
SUSPICION_FACTORS = {Move.LOSS: 4.5, Move.BOTH_PASSED: 0.6, Move.BOTH_FAILED: 0.3, Move.WIN: 0.06}
IF_THE_BASE_FAILED_TOO = 0.4
FADED = 1.5
FADED_ONCE_DECIDED = 6.0
STRONG = 10.0
PROMISING_POOL = 3.0
CEILING = 1e12  # keeps long runs finite; lowering an e-value never makes it invalid


def payoff(move: Move, bet: float) -> float:
    if move is Move.LOSS:
        return 1 + bet
    return 1 - bet if move is Move.WIN else 1.0


@dataclass
class Lead:
    """The evidence against one task on one metric."""

    weight: float
    suspicion: float
    e_value: float = 1.0


class Evidence:
    """One suite's e-values in one direction. The suite is flagged once their mean reaches `bar`."""

    def __init__(self, metrics: Sequence[Metric], bar: float) -> None:
        self.metrics = frozenset(metrics)
        self.bar = bar
        self.flagged = False
        self.convicted: set[int] = set()
        """Tasks whose own e-value has been convincing."""
        self.suspects: dict[int, dict[Metric, Lead]] = {}
        self._pooled = dict.fromkeys(metrics, 1.0)

    def count_screening(self, moves: Moves) -> None:
        """Count a screening pair. Neither of its attempts may come from the cache."""
        self._pool(moves)
        self._update_flag()

    def consider(self, task: int, screening: Sequence[Moves], base_was_cached: bool) -> None:
        """Make a task a suspect if screening went against it. This fixes its weight."""
        for metric in screening[0]:
            moves = [pair[metric] for pair in screening]
            deficit = moves.count(Move.LOSS) - moves.count(Move.WIN)
            # A stale baseline may understate the base, so a head that mostly fails is looked at anyway.
            passes = moves.count(Move.BOTH_PASSED) + moves.count(Move.WIN)
            if base_was_cached and passes <= 1 and passes < len(moves):
                deficit = max(deficit, 1)
            if deficit > 0:
                base_failed = Move.WIN in moves or Move.BOTH_FAILED in moves
                weight = SUSPICION_PER_LOSS_IN_SCREENING ** min(deficit, 12)
                if base_failed:
                    weight *= IF_THE_BASE_FAILED_TOO
                self.suspects.setdefault(task, {})[metric] = Lead(weight, weight)

    def count_confirming(self, task: int, moves: Moves) -> None:
        self._pool(moves)
        for metric, lead in self.suspects.get(task, {}).items():
            lead.suspicion *= SUSPICION_FACTORS[moves[metric]]
            lead.e_value *= payoff(moves[metric], OWN_BET)
        if self.own(task) >= CONVINCING:
            self.convicted.add(task)
        self._update_flag()

    def own(self, task: int) -> float:
        return _weighted(list(self.suspects.get(task, {}).values()))

    def e_value(self) -> float:
        total = 0.0
        for metric, pooled in self._pooled.items():
            leads = [suspect[metric] for suspect in self.suspects.values() if metric in suspect]
            total += (_weighted(leads) + pooled) / 2
        return total / len(self._pooled) if self._pooled else 1.0

    def suspicion(self, task: int) -> float:
        return max(lead.suspicion for lead in self.suspects[task].values())

    def urgency(self, task: int, running: int, running_in_suite: int) -> float:
        """How much another pair of this suspect is wanted, given pairs still out; 0 if it is not.

        A pair is wanted only if it still would be after the best, and after the dullest, news from those.
        """
        if task in self.convicted and self.flagged:
            return 0
        best = (1 + OWN_BET) ** running
        may_convict = running > 0 and self.own(task) * best >= CONVINCING
        if may_convict and (self.flagged or self.e_value() * best >= self.bar):
            return 0
        suspicion = self.suspicion(task) * SUSPICION_FACTORS[Move.BOTH_PASSED] ** running
        if suspicion > (FADED_ONCE_DECIDED if self.flagged and self.convicted else FADED):
            return suspicion
        pooled = max(self._pooled.values())
        might_flag = running_in_suite > 0 and pooled * (1 + POOLED_BET) ** running_in_suite >= 2 * self.bar
        return suspicion if not self.flagged and pooled > PROMISING_POOL and not might_flag else 0

    def pairs_to_settle(self, task: int) -> int:
        """How many more losses of this suspect would flag the suite."""
        trial, pairs = copy.deepcopy(self), 0
        while not (trial.flagged and task in trial.convicted):
            trial.count_confirming(task, dict.fromkeys(self.suspects[task], Move.LOSS))
            pairs += 1
        return pairs

    def _pool(self, moves: Moves) -> None:
        for metric, move in moves.items():
            self._pooled[metric] = min(self._pooled[metric] * payoff(move, POOLED_BET), CEILING)

    def _update_flag(self) -> None:
        self.flagged = self.flagged or self.e_value() >= self.bar


def _weighted(leads: Sequence[Lead]) -> float:
    if not leads:
        return 1.0
    return sum(lead.weight * lead.e_value for lead in leads) / sum(lead.weight for lead in leads)
