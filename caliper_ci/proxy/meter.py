"""Adds up what the model calls of a whole run have used, and says when that is too much."""

import threading
from dataclasses import astuple, dataclass, field

from caliper_ci.model import Usage
from caliper_ci.text.shorten import clip

MARGIN = 0.1
"""The share of `max_cost` by which a run may overspend, so that attempts and pairs under way can finish."""
MOST_MODELS_NAMED = 10
NAME_CHARACTERS = 100


@dataclass(frozen=True)
class Charges:
    """What one call used, or several."""

    calls: int = 0
    stated_calls: int = 0
    """Those whose replies stated a count, if only of the input."""
    estimated_calls: int = 0
    """Those whose counts are a guess, in whole or in part."""
    usage: Usage = field(default_factory=lambda: Usage(0, 0))
    dollars: float | None = None
    unpriced_models: tuple[str, ...] = ()

    def __add__(self, other: "Charges") -> "Charges":
        names = (clip(name, NAME_CHARACTERS) for name in other.unpriced_models)
        return Charges(
            self.calls + other.calls,
            self.stated_calls + other.stated_calls,
            self.estimated_calls + other.estimated_calls,
            Usage(*map(sum, zip(astuple(self.usage), astuple(other.usage), strict=True))),
            sum_of_known(self.dollars, other.dollars),
            tuple(dict.fromkeys([*self.unpriced_models, *names]))[:MOST_MODELS_NAMED],
        )


class Meter:
    """Shared by all the key proxies of a run, and safe on any thread. A call counts once it has ended."""

    def __init__(self, max_cost: float | None = None) -> None:
        self._max_cost = max_cost
        self._lock = threading.Lock()
        self._total = Charges()

    @property
    def dollars(self) -> float | None:
        """The cost of the calls that have a price, or None if none has."""
        return self._total.dollars

    @property
    def tokens(self) -> int:
        return self._total.usage.total

    @property
    def unpriced_models(self) -> tuple[str, ...]:
        """The first few models with tokens and no price. A server or a box wrote the names: redact them."""
        return self._total.unpriced_models

    @property
    def estimated_calls(self) -> int:
        return self._total.estimated_calls

    @property
    def refuses_calls(self) -> bool:
        return self._max_cost is not None and (self.dollars or 0) > self._max_cost * (1 + MARGIN)

    def add(self, charges: Charges) -> None:
        with self._lock:
            self._total += charges


def sum_of_known(*dollars: float | None) -> float | None:
    """Returns None if none is known, since an unknown cost is not a cost of 0."""
    known = [each for each in dollars if each is not None]
    return sum(known) if known else None
