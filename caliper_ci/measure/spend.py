"""What a run has spent, and whether its budget allows more."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from caliper_ci.faults import Fault, FaultKind
from caliper_ci.gate.budget import UNLIMITED, Budget
from caliper_ci.model import Attempt
from caliper_ci.proxy.meter import sum_of_known
from caliper_ci.stages import Spent

ROUNDING = 1e-9


@dataclass
class Bill:
    """Agent runs, and their cost if any of them had one."""

    attempts: int = 0
    dollars: float | None = None

    def add(self, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            self.attempts += attempt.agent_ran
            self.add_dollars(attempt.cost)

    def add_dollars(self, cost: float | None) -> None:
        self.dollars = sum_of_known(self.dollars, cost)

    def rounded_dollars(self) -> float | None:
        return None if self.dollars is None else round(self.dollars, 4)


@dataclass
class Spend(Bill):
    """What this run has paid for so far, and what else counts against its budget."""

    budget: Budget = field(default_factory=Budget)
    seconds: float = 0.0
    saved: Bill = field(default_factory=Bill)
    """What came from the cache."""
    replayed: Bill = field(default_factory=Bill)
    """What earlier runs of this comparison paid for. It counts against the budget, or every push would buy
    a larger sample."""
    faults: Counter[FaultKind] = field(default_factory=Counter)
    limit_reached: str | None = None
    """The config key of the budget that left work undone."""
    stopped_by: Fault | Exception | None = None

    @property
    def counted_attempts(self) -> int:
        return self.attempts + self.replayed.attempts

    @property
    def counted_dollars(self) -> float:
        return (self.dollars or 0) + (self.replayed.dollars or 0)

    @property
    def dollars_left(self) -> float:
        return self.budget.dollars - self.counted_dollars

    def attempts_left(self) -> float:
        """About how many more the budget allows, at the mean price so far."""
        attempts, dollars = self.counted_attempts, self.counted_dollars
        by_count = self.budget.attempts - attempts
        if not (attempts and dollars) or self.budget.dollars == UNLIMITED:
            return by_count
        return min(by_count, math.floor(self.dollars_left / dollars * attempts + ROUNDING))

    def limit_passed_by(self, attempts: int, dollars: float) -> str | None:
        """The config key of the limit that this much more would pass, if any."""
        if self.counted_attempts + attempts > self.budget.attempts:
            return "max_attempts"
        if dollars > self.dollars_left + ROUNDING or self.dollars_left <= ROUNDING:
            return "max_cost"
        return "max_minutes" if self.seconds > self.budget.seconds else None

    def total(self) -> Spent:
        return Spent(
            attempts=self.attempts,
            dollars=self.rounded_dollars(),
            seconds=round(self.seconds, 1),
            saved_attempts=self.saved.attempts,
            saved_dollars=self.saved.rounded_dollars(),
            counted_attempts=self.counted_attempts,
            counted_dollars=self.counted_dollars,
            faults={str(kind): count for kind, count in self.faults.items()},
            limit_reached=self.limit_reached,
        )
