"""The gate's stated figures, from `simulate`. Seeded, so none of this is chance at test time."""

import pytest

from caliper_ci.jobs.simulate import Coins, simulate

SUITE = [1, 1, 1, 0.95, 0.95, 0.9, 0.8, 0.6]


def with_drop_to(rate, copies=1):
    return [1, 1, 1, rate, *(SUITE * copies)[4:]]


@pytest.mark.parametrize(("cached_base", "most_attempts"), [(False, 56), (True, 33)])
def test_an_unchanged_suite_is_rarely_flagged_and_cheap(cached_base, most_attempts):
    found = simulate(Coins(SUITE, SUITE), trials=4000, cached_base=cached_base)

    assert found.flag_rate <= 0.02
    assert found.mean_attempts <= most_attempts


@pytest.mark.parametrize("rates", [[0.5], [0.8], [0.5] * 8, [0.9] * 30, [0.7] * 200])
def test_no_rates_or_size_raise_false_alarms_past_five_percent(rates):
    assert simulate(Coins(rates, rates), trials=max(100, 4000 // len(rates))).flag_rate <= 0.05


@pytest.mark.parametrize(
    ("head", "suites", "trials", "least_flagged", "most_attempts"),
    [
        (with_drop_to(0.1), 1, 2000, 0.97, 66),
        (with_drop_to(0.1, copies=5), 1, 400, 0.95, 280),
        (with_drop_to(0.1), 20, 1000, 0.95, 80),
        (with_drop_to(0.5), 1, 2000, 0.55, 72),
        ([rate - 0.25 for rate in SUITE], 1, 2000, 0.85, 100),
    ],
)
def test_a_real_drop_is_caught(head, suites, trials, least_flagged, most_attempts):
    found = simulate(Coins(SUITE * (len(head) // 8), head), trials=trials, suites=suites)

    assert found.flag_rate >= least_flagged
    assert found.mean_attempts <= most_attempts


def test_the_command_prints_json_and_refuses_bad_rates(cli):
    arguments = ["simulate", "--trials", "20", "--json", "--base-rates", "1", "--head-rates"]

    assert cli(*arguments, "0").json == {"flag_rate": 1.0, "mean_attempts": 16.0, "trials": 20}
    assert [cli(*arguments, rates).code for rates in ("1,1", "2", "x", "nan")] == [1] * 4
