"""The gate's stated figures, from `simulate`. Seeded, so none of this is chance at test time."""

import pytest

from benchmarks.gate_suites import EIGHT, HARD_NULLS, THIRTEEN, changed, judged
from caliper_ci.jobs.simulate import CoinSuite, Scenario, simulate

UNLIMITED = float("inf")


def figures(base, head, trials=500, cached=None, **scenario):
    return simulate(Scenario([CoinSuite(base, head, cached)], **scenario), trials=trials)


@pytest.mark.parametrize(
    ("rates", "options", "most_attempts"),
    [
        (EIGHT, {}, 46),
        (EIGHT, {"cached": EIGHT}, 39),
        (EIGHT, {"max_attempts": 40, "workers": 4}, 36),
        (THIRTEEN, {}, 84),
        (THIRTEEN, {"max_attempts": 40, "workers": 4}, 40),
    ],
)
def test_an_unchanged_suite_is_rarely_red_and_cheap(rates, options, most_attempts):
    found = figures(rates, rates, **options)

    assert found.red_rate <= 0.03
    assert found.mean_attempts <= most_attempts


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("name", HARD_NULLS)
def test_no_flakiness_raises_false_alarms_past_five_percent(name, workers):
    suite, options = HARD_NULLS[name]

    assert simulate(Scenario([suite], 40, workers=workers, **options), trials=400).red_rate <= 0.05


@pytest.mark.parametrize(
    ("base", "head", "max_attempts", "workers", "least_flagged"),
    [
        (EIGHT, changed(EIGHT, 0.1), UNLIMITED, 1, 0.96),
        (EIGHT, changed(EIGHT, 0.5), UNLIMITED, 1, 0.63),
        (EIGHT, [[rate - 0.25] for [rate] in EIGHT], UNLIMITED, 1, 0.9),
        (EIGHT, changed(EIGHT, 0.1), 40, 1, 0.89),
        (EIGHT, changed(EIGHT, 0.1), 40, 16, 0.87),
        (THIRTEEN, changed(THIRTEEN, judged(0.1)), 40, 4, 0.96),
        (THIRTEEN, changed(THIRTEEN, judged(0.5)), 40, 1, 0.81),
        (THIRTEEN, changed(THIRTEEN, judged(0.05), check=0), 40, 1, 0.46),
    ],
)
def test_a_real_drop_is_caught(base, head, max_attempts, workers, least_flagged):
    assert figures(base, head, max_attempts=max_attempts, workers=workers).flag_rate >= least_flagged


def test_a_broken_task_is_caught_though_the_cache_says_that_it_was_broken_already():
    broken = changed(EIGHT, 0.1)

    assert figures(EIGHT, broken, cached=broken).flag_rate >= 0.95


def simulated(cli, base, head, *flags):
    return cli("simulate", "--trials", "20", "--json", "--base-rates", base, "--head-rates", head, *flags)


def test_the_command_prints_json_and_refuses_bad_rates(cli):
    assert simulated(cli, "1", "0").json == {"flag_rate": 1, "red_rate": 1, "mean_attempts": 11, "trials": 20}
    assert [simulated(cli, "1", rates).code for rates in ("1,1", "1+1", "1+", "2", "x", "nan")] == [1] * 6


def test_the_command_takes_a_budget_the_rates_of_checks_and_k(cli):
    starved = simulated(cli, "1+1,1", "1+0,1", "--max-attempts", "8").json

    assert (starved["flag_rate"], starved["red_rate"], starved["mean_attempts"]) == (0, 1, 8)
    assert simulated(cli, "1+1,1", "1+0,1").json["flag_rate"] == 1
    assert simulated(cli, "1,1", "1,1", "--k", "5").json["mean_attempts"] == 20
