"""Whether the head really takes more tokens or time, by the same kind of test as for regressions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean

from caliper_ci.gate.draws import Attempts
from caliper_ci.model import BASE, HEAD, Attempt

Measure = Callable[[Attempt], float | None]
Pairs = Sequence[Attempts]
"""Fresh pairs of one task. A cached base shows how wordy or slow the model was on another day."""
BET = 0.75
CEILING = 1e12  # keeps long runs finite; lowering an e-value never makes it invalid
FADED = 0.1
MOST_PAIRS = 24
TASKS_TO_JUDGE_BY = 8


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
    return _increase_of([_means(pairs, measure) for pairs in tasks])


def _increase_of(means: Sequence[tuple[float, float]]) -> float | None:
    base, head = sum(base for base, _ in means), sum(head for _, head in means)
    return round(head / base - 1, 4) if base else None


def _means(pairs: Pairs, measure: Measure) -> tuple[float, float]:
    figures = [(measure(pair[BASE]), measure(pair[HEAD])) for pair in pairs]
    known = [(base, head) for base, head in figures if base is not None and head is not None]
    if not known:
        return 0, 0
    return fmean(base for base, _ in known), fmean(head for _, head in known)


class Trend:
    """The mean of two e-values: one over every fresh pair, one over those chosen for the suspect."""

    def __init__(self, measure: Measure, limit: float, bar: float, tasks: int) -> None:
        self._measure, self._limit, self._bar = measure, limit, bar
        self._tasks_needed = min(tasks, TASKS_TO_JUDGE_BY)
        self._pooled = self._own = 1.0
        self._own_pairs = 0
        self._means: dict[int, tuple[float, float]] = {}
        self.confirmed = False
        self.suspect: int | None = None
        """The task that grew most, while the suite is past its limit."""

    @property
    def can_be_confirmed(self) -> bool:
        """Whether more pairs could still confirm growth that is not confirmed yet."""
        return not self.confirmed and self._own > FADED and self._own_pairs < MOST_PAIRS

    def count(self, task: int, pair: Mapping[str, Attempt], so_far: Pairs, *, chosen: bool) -> None:
        """`so_far` has the task's fresh pairs, this one included."""
        is_own = chosen and task == self.suspect
        self._own_pairs += is_own
        base, head = self._measure(pair[BASE]), self._measure(pair[HEAD])
        if base is not None and head is not None and base != head:
            payoff = 1 + BET if head > base else 1 - BET
            self._pooled = min(self._pooled * payoff, CEILING)
            if is_own:
                self._own *= payoff
            self.confirmed = self.confirmed or (self._pooled + self._own) / 2 >= self._bar
        self._means[task] = _means(so_far, self._measure)
        self.suspect = self._grew_most()

    def _grew_most(self) -> int | None:
        means = self._means
        if len(means) < self._tasks_needed or (_increase_of(list(means.values())) or 0) <= self._limit:
            return None
        return max(means, key=lambda task: means[task][1] - means[task][0])
