"""What a run has spent, and whether its budget allows more."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from caliper_ci.faults import Fault, FaultKind
from caliper_ci.gate.budget import Budget
from caliper_ci.model import Attempt


@dataclass
class Bill:
    attempts: int = 0
    dollars: float | None = None

    def add(self, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            self.attempts += attempt.agent_ran
            if attempt.cost is not None:
                self.dollars = (self.dollars or 0.0) + attempt.cost


@dataclass
class Spend(Bill):
    """As a bill, it is what this run paid for."""

    seconds: float = 0.0
    saved: Bill = field(default_factory=Bill)
    """What the stores gave."""
    replayed: Bill = field(default_factory=Bill)
    """The part of that which earlier runs of this comparison paid for. It counts against the budget,
    or every push would buy a larger sample."""
    faults: Counter[FaultKind] = field(default_factory=Counter)
    limit_reached: str | None = None
    """The config key of the budget that left work undone."""
    stopped_by: Fault | Exception | None = None

    def affords(self, budget: Budget, more: int, share: float) -> bool:
        """Attempts are shared out beforehand; money and time show only as the run goes."""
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
