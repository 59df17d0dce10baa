"""What attempts have cost, so that `plan` can say what the next ones will."""

from collections.abc import Collection, Sequence
from statistics import fmean

from caliper_ci.changes.fingerprint import digest
from caliper_ci.model import Engine
from caliper_ci.stages import MeasuredSuite, Plan
from caliper_ci.store.cache import PRICES, Cache, Price, Prices


def save_prices(cache: Cache, plan: Plan, suites: Sequence[MeasuredSuite]) -> None:
    known = _read(cache, plan)
    for planned, gate in suites:
        draws = (draw for log in gate.logs for draw in log.draws)
        attempts = [draw[arm] for draw in draws for arm in draw if planned.engine_of(arm) == planned.engine]
        if paid := [Price(attempt.seconds, attempt.cost) for attempt in attempts]:
            known[planned.engine].specs[planned.suite.path] = _mean(paid)
    for engine, prices in known.items():
        if prices.specs:
            cache.write(PRICES, _key(plan, engine), prices)


def find_prices(plan: Plan) -> list[Price | None]:
    """The price of an attempt in each suite: its own from the cache, or else the mean of the others'."""
    if plan.cache is None:
        return [None for _ in plan.suites]
    known = _read(Cache(plan.cache), plan)
    typical = {engine: _mean(prices.specs.values()) for engine, prices in known.items() if prices.specs}
    return [known[p.engine].specs.get(p.suite.path) or typical.get(p.engine) for p in plan.suites]


def _read(cache: Cache, plan: Plan) -> dict[Engine, Prices]:
    return {engine: cache.read(PRICES, _key(plan, engine), Prices) or Prices() for engine in plan.engines}


def _key(plan: Plan, engine: Engine) -> str:
    return digest(str(engine), str(plan.judge), plan.rehearse)


def _mean(prices: Collection[Price]) -> Price:
    dollars = [price.dollars for price in prices if price.dollars is not None]
    return Price(fmean(price.seconds for price in prices), fmean(dollars) if dollars else None)
