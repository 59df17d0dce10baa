"""What attempts have cost, so that a plan can say what the next ones will."""

from collections.abc import Sequence
from statistics import fmean

from caliper_ci.changes.fingerprint import digest
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.model import Engine
from caliper_ci.prepare.planner import Prepared
from caliper_ci.store.cache import Cache
from caliper_ci.store.entries import PRICES, Price, Prices


def save_prices(cache: Cache, prepared: Prepared, gates: Sequence[SuiteGate]) -> None:
    known = _read(cache, prepared)
    for planned, gate in zip(prepared.plan.suites, gates, strict=True):
        screened = (attempt for log in gate.logs for pair in log.screening for attempt in pair.values())
        # An outage is free and quick, and would make the next run's estimate far too low.
        if attempts := [attempt for attempt in screened if attempt.usable]:
            price = _mean([Price(attempt.seconds, attempt.cost) for attempt in attempts])
            known[prepared.engine_of(planned)].specs[planned.suite.path] = price
    for engine, prices in known.items():
        if prices.specs:
            cache.write(PRICES, _key(prepared, engine), prices)


def find_prices(prepared: Prepared) -> list[Price | None]:
    """For each suite its own, else the mean of the others'."""
    assert prepared.request.cache
    known = _read(Cache(prepared.request.cache), prepared)
    typical = {engine: _mean(list(prices.specs.values())) for engine, prices in known.items() if prices.specs}
    wanted = [(prepared.engine_of(planned), planned.suite.path) for planned in prepared.plan.suites]
    return [known[engine].specs.get(spec) or typical.get(engine) for engine, spec in wanted]


def _read(cache: Cache, prepared: Prepared) -> dict[Engine, Prices]:
    return {
        engine: cache.read(PRICES, _key(prepared, engine), Prices) or Prices() for engine in prepared.engines
    }


def _key(prepared: Prepared, engine: Engine) -> str:
    return digest(str(engine), str(prepared.judge), prepared.request.rehearse)


def _mean(prices: Sequence[Price]) -> Price:
    dollars = [price.dollars for price in prices if price.dollars is not None]
    return Price(fmean(price.seconds for price in prices), fmean(dollars) if dollars else None)
