"""What the gate asks for: draws, each of one task on one arm or more, and the slots that plan them."""

import random
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from caliper_ci.model import BASE, HEAD, NO_ANSWER, Attempt

EDITED_TASKS_FIRST = 12

Attempts = Mapping[str, Attempt]
"""The attempts of one draw, by arm."""


class Slot(NamedTuple):
    """A draw that is planned before any outcome is known, so that rates can be taken from it."""

    task: int
    round: int = 0
    is_required: bool = False
    """Whether it goes before all else, as for `must_pass`."""
    is_edited: bool = False
    tries: int = 0


@dataclass(eq=False, slots=True)
class Draw:
    task: int
    arms: tuple[str, ...]
    """The arms, in the order in which to start them."""
    slot: Slot | None = None
    """The slot that it fills, or None if it was chosen because of earlier outcomes."""
    cached_base: Attempt | None = None
    """Stands in for the base's arm, which then need not run."""
    suite: int = 0
    number: int = 0
    """Its place in the launch order of the whole run."""
    number_in_suite: int = 0

    @property
    def agent_runs(self) -> int:
        return len(self.arms) - (NO_ANSWER in self.arms) - (self.cached_base is not None)

    @property
    def is_pair(self) -> bool:
        return BASE in self.arms and HEAD in self.arms


def plan_slots(
    rounds: Sequence[int],
    rng: random.Random,
    required: Set[int] = frozenset(),
    edited: Set[int] = frozenset(),
) -> list[Slot]:
    """`rounds` has each task's number of slots. Required tasks come first, and then round after round.

    Within a round the order is random, so that wherever the budget ends, what has run is a fair sample.
    """
    tasks = rng.sample(range(len(rounds)), len(rounds))
    # Past a few, edited tasks go last: a pile of easy new ones must not crowd out the old.
    early = set([task for task in tasks if task in edited][:EDITED_TASKS_FIRST])
    tasks.sort(key=lambda task: (task not in early, task in edited))
    slots = [
        Slot(task, round, task in required, task in edited) for task in tasks for round in range(rounds[task])
    ]
    return sorted(slots, key=lambda slot: (not slot.is_required, slot.round))
