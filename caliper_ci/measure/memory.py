"""What earlier runs can give the scheduler."""

from collections.abc import Mapping
from typing import NamedTuple

from caliper_ci.gate.suite_gate import Pair
from caliper_ci.model import Attempt


class Recalled(NamedTuple):
    """The part of a pair that need not be run."""

    attempts: Mapping[str, Attempt]
    from_journal: bool = False
    """Whether an earlier run of this same comparison paid for it, so that it comes out of the budget."""


class Memory:
    """The scheduler's view of earlier runs. This base class remembers nothing. `gate` is an index."""

    def has_screening(self, gate: int, task: int) -> bool:
        """Whether the journal holds this task's next screening pair."""
        return False

    def next_confirming(self, gate: int) -> int | None:
        """The task of the journal's next confirming pair."""
        return None

    def recall(self, gate: int, pair: Pair) -> Recalled | None:
        """Called once as each pair is launched."""
        return None

    def remember(self, gate: int, pair: Pair, attempts: Mapping[str, Attempt]) -> None:
        """Called with a pair's attempts so far, each time that one finishes."""
