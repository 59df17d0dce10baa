"""The coin-flip suites on which the gate's figures are stated."""

from caliper_ci.gate.coins import Rates
from caliper_ci.jobs.simulate import CoinSuite

CHANGED_TASK = 3


def judged(rate: float) -> float:
    """The rate that a judge who errs 5% of the time reports."""
    return 0.95 * rate + 0.05 * (1 - rate)


def changed(rates: Rates, rate: float, task: int = CHANGED_TASK, check: int | None = None) -> Rates:
    """The same rates, but for one task or one of its checks."""
    copy = [list(checks) for checks in rates]
    copy[task] = [rate if check in (None, index) else old for index, old in enumerate(copy[task])]
    return copy


def unchanged(rates: Rates, cached: Rates | None = None) -> CoinSuite:
    return CoinSuite(rates, rates, cached)


EIGHT = [[rate] for rate in (1, 1, 1, 0.95, 0.95, 0.9, 0.8, 0.6)]
THIRTEEN = [[judged(0.95)] * 5] * 13
HARD_NULLS: dict[str, tuple[CoinSuite, dict[str, bool]]] = {
    "8 tasks at .5": (unchanged([[0.5]] * 8), {}),
    "One of 8 at .5": (unchanged(changed(EIGHT, 0.5)), {}),
    "13×5 at .5": (unchanged([[0.5] * 5] * 13), {}),
    "The same, one flip for all checks": (unchanged([[0.5] * 5] * 13), {"checks_move_together": True}),
    "8 tasks, cache 25 points too high": (unchanged([[rate - 0.25] for [rate] in EIGHT], cached=EIGHT), {}),
}
"""Unchanged suites that invite false alarms, each with the options of its scenario."""
