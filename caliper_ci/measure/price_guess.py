"""What the next attempt may cost, going by those that have finished."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from caliper_ci.gate.draws import Draw
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.model import Attempt

DEAR_ATTEMPT = 1.0
PRICE_SPREAD = 10
"""How many times dearer than the others a task that has not run yet may be."""
MOST_AT_AN_UNKNOWN_PRICE = 4


@dataclass
class _Seen:
    count: int = 0
    total: float = 0.0
    dearest: float = 0.0

    def add(self, dollars: float) -> None:
        self.count += 1
        self.total += dollars
        self.dearest = max(self.dearest, dollars)


class PriceGuess:
    """Goes by the task's own attempts, or else by those of its kind: probes are cheap, and engines differ."""

    def __init__(self, suites: Sequence[SuiteGate], engines: Sequence[Hashable], max_cost: float) -> None:
        self._suites, self._engines, self._max_cost = suites, engines, max_cost
        self._seen: defaultdict[Hashable, _Seen] = defaultdict(_Seen)

    def learn(self, draw: Draw, attempt: Attempt) -> None:
        # An outage is cheap, and a cached attempt may be of another day's prices.
        if attempt.usable and attempt.agent_ran and not attempt.cached:
            for seen in self._records(draw):
                seen.add(attempt.cost or 0.0)

    def likely(self, draw: Draw) -> float:
        """The mean price of one of the draw's attempts, or 0 while none is known."""
        own, kind = self._records(draw)
        seen = own if own.count else kind
        return seen.total / seen.count if seen.count else 0.0

    def cautious(self, draw: Draw) -> float:
        """What to set aside for an attempt that runs beside others, so that many cannot overspend at once."""
        own, kind = self._records(draw)
        if own.count:
            return own.dearest
        if not kind.count:
            return max(DEAR_ATTEMPT, self._max_cost / MOST_AT_AN_UNKNOWN_PRICE)
        # The first attempts to finish are the short, cheap ones.
        return max(kind.dearest, min(kind.dearest * PRICE_SPREAD, DEAR_ATTEMPT))

    def _records(self, draw: Draw) -> tuple[_Seen, _Seen]:
        is_probe = self._suites[draw.suite].logs[draw.task].task.is_probe
        own = self._seen["task", draw.suite, draw.task]
        kind = self._seen["kind", self._engines[draw.suite], is_probe]
        return own, kind
