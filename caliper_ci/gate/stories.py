"""Stories of how a change may have done harm, and how well the attempts so far fit each one.

They steer what runs next and where the bets go. No value here can raise the rate of false alarms past 5%.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple


class Harm(NamedTuple):
    keeps: float
    """The head's pass rate, as a share of the base's."""
    weight: float
    """Its odds against "unchanged" before any attempt, for each task."""


CHECK_BROKE = Harm(keeps=0.05, weight=1.0)
CHECK_DROPPED = Harm(keeps=0.4, weight=0.25)
TASK_DROPPED = Harm(keeps=0.5, weight=0.35)
SUITE_SLIPPED = Harm(keeps=0.7, weight=0.2)
USUAL_RATES = {0.97: 0.9, 0.5: 0.07, 0.1: 0.03}
"""Rates at which a check may pass on the base, each with its chance before any attempt."""
TRUST_IN_CACHE = 0.5
"""The chance that a cached attempt still shows how the base does today."""
FAILURES_TO_WRITE_OFF = 3
"""What the base cannot pass cannot drop, so a check that it has only failed stops costing attempts."""
LARGEST_LOG = 200.0  # keeps odds finite, and above zero


class Count(NamedTuple):
    passes: int = 0
    fails: int = 0

    def plus(self, passed: bool) -> "Count":
        return Count(self.passes + 1, self.fails) if passed else Count(self.passes, self.fails + 1)

    def log_chance(self, rate: float) -> float:
        return self.passes * math.log(rate) + self.fails * math.log(1 - rate)


class CheckRecord(NamedTuple):
    """Every outcome of one check."""

    base: Count = Count()
    head: Count = Count()
    cached: Count = Count()

    @property
    def only_head_fails(self) -> bool:
        return self.head.fails > 0 and not (self.head.passes or self.base.fails or self.cached.fails)

    @property
    def only_base_fails(self) -> bool:
        base_failed = self.base.fails or self.cached.fails
        base_passed = self.base.passes or self.cached.passes
        return bool(base_failed and self.head.passes) and not (base_passed or self.head.fails)


class Fit(NamedTuple):
    log_ratio: float
    """The logarithm of how much likelier the outcomes are under a harm than under "unchanged"."""
    base_rate: float
    """The base's expected pass rate, if that harm was done."""

    @property
    def ratio(self) -> float:
        return bounded_exp(self.log_ratio) * self.base_rate


class CheckStories(NamedTuple):
    """What one check adds to each story."""

    odds: float
    """Of this check alone having broken or dropped, were it the task's only one."""
    best_ratio: float
    task_dropped: Fit
    log_suite_slipped: float
    looks_improved: bool


class TaskStories(NamedTuple):
    check_odds: tuple[float, ...]
    """For each check, the odds that it alone broke or dropped."""
    task_odds: float
    """The odds that all of them dropped."""
    odds: float
    """The sum of those."""
    best_ratio: float
    """How much better than "unchanged" the best of those stories fits."""
    log_suite_slipped: float
    looks_improved: bool
    """Whether some check has only passed on the head, and only failed on the base."""


@lru_cache(maxsize=4096)
def task_stories(records: tuple[CheckRecord, ...]) -> TaskStories:
    if not records:
        return TaskStories((), 0.0, 0.0, 0.0, 0.0, False)
    odds, ratios, dropped, slipped, improved = zip(*map(_check_stories, records), strict=True)
    check_odds = tuple([each / len(records) for each in odds])
    task_ratio = _together(dropped).ratio
    task_odds = task_ratio * TASK_DROPPED.weight
    return TaskStories(
        check_odds,
        task_odds,
        odds=task_odds + sum(check_odds),
        best_ratio=max(task_ratio, *ratios),
        log_suite_slipped=sum(slipped),
        looks_improved=any(improved),
    )


@lru_cache(maxsize=4096)
def _check_stories(record: CheckRecord) -> CheckStories:
    if record.base.fails >= FAILURES_TO_WRITE_OFF and not record.base.passes:
        return CheckStories(0.0, 0.0, Fit(0.0, 0.0), 0.0, record.only_base_fails)
    broke, dropped = fit(record, CHECK_BROKE.keeps).ratio, fit(record, CHECK_DROPPED.keeps).ratio
    return CheckStories(
        odds=broke * CHECK_BROKE.weight + dropped * CHECK_DROPPED.weight,
        best_ratio=max(broke, dropped),
        task_dropped=fit(record, TASK_DROPPED.keeps),
        log_suite_slipped=fit(record, SUITE_SLIPPED.keeps).log_ratio,
        looks_improved=record.only_base_fails,
    )


def fit(record: CheckRecord, keeps: float) -> Fit:
    """Weighs the claim that, on this check, the head keeps only this share of the base's pass rate."""
    log_cached = _log_sum(
        math.log(share) + record.cached.log_chance(rate) for rate, share in USUAL_RATES.items()
    )
    unchanged, harmed = [], []
    for rate, share in USUAL_RATES.items():
        by_cache = math.exp(record.cached.log_chance(rate) - log_cached)
        prior = share * (TRUST_IN_CACHE * by_cache + 1 - TRUST_IN_CACHE)
        given_base = math.log(prior) + record.base.log_chance(rate)
        unchanged.append(given_base + record.head.log_chance(rate))
        harmed.append(given_base + record.head.log_chance(rate * keeps))
    log_harmed = _log_sum(harmed)
    base_rate = sum(rate * math.exp(log - log_harmed) for rate, log in zip(USUAL_RATES, harmed, strict=True))
    return Fit(log_harmed - _log_sum(unchanged), base_rate)


def bounded_exp(log: float) -> float:
    return math.exp(max(-LARGEST_LOG, min(log, LARGEST_LOG)))


def _together(fits: Sequence[Fit]) -> Fit:
    log_ratios, base_rates = zip(*fits, strict=True)
    return Fit(sum(log_ratios), sum(base_rates) / len(base_rates))


def _log_sum(logs: Iterable[float]) -> float:
    """The logarithm of a sum, from those of its terms, which with a large `k` are too small for a float."""
    terms = list(logs)
    largest = max(terms)
    return largest + math.log(sum(math.exp(term - largest) for term in terms))
