"""Whether the head really takes more tokens or time, by the same kind of test as for regressions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean

from caliper_ci.gate.e_values import CEILING, POOLED_BET
from caliper_ci.model import BASE, HEAD, Attempt

Measure = Callable[[Attempt], float | None]
Pairs = Sequence[Mapping[str, Attempt]]
FADED = 0.1


def tokens(attempt: Attempt) -> float | None:
    return attempt.usage.total if attempt.usage else None


def inverse_tokens(attempt: Attempt) -> float | None:
    """The inverse of the tokens used. It grows as they fall, so its trend is the test for a saving."""
    used = tokens(attempt)
    return 1 / used if used else None


def seconds(attempt: Attempt) -> float | None:
    return attempt.seconds


def increase(tasks: Iterable[Pairs], measure: Measure) -> float | None:
    """The head's relative increase over the base, from pairs with both figures. Each task counts once."""
    means = [_means(pairs, measure) for pairs in tasks]
    base, head = sum(base for base, _ in means), sum(head for _, head in means)
    return round(head / base - 1, 4) if base else None


def _means(pairs: Pairs, measure: Measure) -> tuple[float, float]:
    figures = [(measure(pair[BASE]), measure(pair[HEAD])) for pair in pairs if BASE in pair]
    known = [(base, head) for base, head in figures if base is not None and head is not None]
    if not known:
        return 0, 0
    return fmean(base for base, _ in known), fmean(head for _, head in known)


class Trend:
    """The mean of two e-values: one over every fresh pair, one over the suspect's confirming pairs."""

    def __init__(self, measure: Measure, limit: float, bar: float) -> None:
        self._measure, self._limit, self._bar = measure, limit, bar
        self._pooled = self._own = 1.0
        self.confirmed = False
        self.suspect: int | None = None
        """The task that grew most, if screening showed the suite past its limit."""

    def count(self, task: int, attempts: Mapping[str, Attempt], *, confirming: bool) -> None:
        base, head = self._measure(attempts[BASE]), self._measure(attempts[HEAD])
        if base is None or head is None or base == head:
            return
        payoff = 1 + POOLED_BET if head > base else 1 - POOLED_BET
        self._pooled = min(self._pooled * payoff, CEILING)
        if confirming and task == self.suspect:
            self._own *= payoff
        self.confirmed = self.confirmed or (self._pooled + self._own) / 2 >= self._bar

    def consider(self, screening: Mapping[int, Pairs]) -> None:
        if (increase(screening.values(), self._measure) or 0) > self._limit:
            means = {task: _means(pairs, self._measure) for task, pairs in screening.items()}
            self.suspect = max(means, key=lambda task: means[task][1] - means[task][0])

    @property
    def is_open(self) -> bool:
        return self.suspect is not None and not self.confirmed and self._own > FADED
