"""Every draw of one task."""

from dataclasses import dataclass, field

from caliper_ci.faults import Fault, FaultKind
from caliper_ci.gate.draws import Attempts
from caliper_ci.model import BASE, HEAD, Attempt, Task


@dataclass
class TaskLog:
    task: Task
    planned: list[Attempts] = field(default_factory=list)
    """The draws that filled a slot."""
    chosen: list[Attempts] = field(default_factory=list)
    """The draws that earlier outcomes called for. They follow bad news, so no rate of a suite uses them."""
    void: list[Attempts] = field(default_factory=list)
    stand_ins: list[Attempt] = field(default_factory=list)
    """Cached attempts that can still stand in for the base's."""
    slots: int = 0
    is_required: bool = False
    is_edited: bool = False
    lost: int = 0
    """Slots that stayed void."""
    heads: int = 0
    bases: int = 0
    """Attempts on each arm that have a grade or are under way, cached ones included."""
    running: int = 0
    tries_in_vain: int = 0
    """How much patience the latest void draws in a row have used up."""
    fruitless_in_a_row: int = 0
    """Draws that were void, or timed out on every arm."""
    given_up: bool = False
    needs_fresh_base: bool = False
    """Set by a breakdown, since only a base that runs beside it can show whose failure that is."""

    @property
    def draws(self) -> list[Attempts]:
        """The draws that were not void."""
        return self.planned + self.chosen

    @property
    def all_attempts(self) -> list[Attempt]:
        """Those of every arm, in the draws that were not void."""
        return [attempt for draw in self.draws for attempt in draw.values()]

    def attempts(self, arm: str) -> list[Attempt]:
        return [draw[arm] for draw in self.draws if arm in draw]

    def sample(self, arm: str) -> list[Attempt]:
        """The attempts that a suite's rates use: the planned ones or, on an arm that had none, its first."""
        return [draw[arm] for draw in self.planned if arm in draw] or self.attempts(arm)[:1]

    @property
    def fresh_pairs(self) -> list[Attempts]:
        return [draw for draw in self.draws if is_fresh_pair(draw)]

    @property
    def cost_pairs(self) -> list[Attempts]:
        """What tokens and time are compared on: fresh pairs, or else each head against each fresh base."""
        if pairs := self.fresh_pairs:
            return pairs
        bases = [base for base in self.attempts(BASE) if not base.cached]
        return [{BASE: base, HEAD: head} for base in bases for head in self.attempts(HEAD)]

    @property
    def outage(self) -> Fault | None:
        """The latest fault, if half of its slots stayed void, or if faults kept it from having a base."""
        lost_too_many = self.lost > 0 and self.lost >= len(self.planned)
        lost_its_base = self.given_up and not self.bases and any(BASE in draw for draw in self.void)
        if not (lost_too_many or lost_its_base):
            return None
        faults = (attempt.fault for draw in reversed(self.void) for attempt in draw.values())
        return next((fault for fault in faults if fault and fault.kind is not FaultKind.BUDGET), None)


def is_fresh_pair(draw: Attempts) -> bool:
    return BASE in draw and HEAD in draw and not draw[BASE].cached
