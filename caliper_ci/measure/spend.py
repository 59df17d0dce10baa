"""What a run has spent, and whether its budget allows more."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from caliper_ci.faults import Fault, FaultKind
from caliper_ci.gate.budget import Budget
from caliper_ci.model import Attempt
from caliper_ci.stages import Spent


@dataclass
class Bill:
    """Agent runs, and their cost if any of them stated one."""

    attempts: int = 0
    dollars: float | None = None

    def add(self, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            self.attempts += attempt.agent_ran
            self.add_dollars(attempt.cost)

    def add_dollars(self, cost: float | None) -> None:
        if cost is not None:
            self.dollars = (self.dollars or 0.0) + cost

    def rounded_dollars(self) -> float | None:
        return None if self.dollars is None else round(self.dollars, 4)


@dataclass
class Spend(Bill):
    """What this run has paid for so far, and what else counts against its budget."""

    seconds: float = 0.0
    saved: Bill = field(default_factory=Bill)
    """What came from the cache."""
    replayed: Bill = field(default_factory=Bill)
    """The part of `saved` that earlier runs of this comparison paid for. It counts against the budget,
    or every push would buy a larger sample."""
    faults: Counter[FaultKind] = field(default_factory=Counter)
    limit_reached: str | None = None
    """The config key of the budget that left work undone."""
    stopped_by: Fault | Exception | None = None

    def affords(self, budget: Budget, more: int, share: float) -> bool:
        """Whether `more` attempts fit. Only `share` of the money and time may be used."""
        attempts = self.attempts + self.replayed.attempts
        dollars = (self.dollars or 0) + (self.replayed.dollars or 0)
        if attempts + more > budget.attempts:
            self.limit_reached = "max_attempts"
        elif dollars / max(attempts, 1) * (attempts + more) > budget.dollars * share:
            self.limit_reached = "max_cost"
        elif self.seconds > budget.seconds * share:
            self.limit_reached = "max_minutes"
        else:
            return True
        return False

    def total(self) -> Spent:
        return Spent(
            attempts=self.attempts,
            dollars=self.rounded_dollars(),
            seconds=round(self.seconds, 1),
            saved_attempts=self.saved.attempts,
            saved_dollars=self.saved.rounded_dollars(),
            faults={str(kind): count for kind, count in self.faults.items()},
            limit_reached=self.limit_reached,
        )
