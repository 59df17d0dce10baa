"""What a green run says that it could have seen."""

import random

import pytest

from benchmarks.gate_suites import EIGHT, THIRTEEN
from benchmarks.power_accuracy import stated_power, true_power
from caliper_ci.jobs.forecast import forecast
from caliper_ci.report.headline import headline
from caliper_ci.report.terminal import render_forecast
from caliper_ci.verdict.exit_code import missed_thresholds
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec, task
from tests.support.results import failing, passing, plan_diff, scripted_result

TASKS = [task(f"T{number}") for number in range(13)]


@pytest.fixture
def changed(repo):
    return repo.change({SKILL: skill(), SPEC: spec(*TASKS), CONFIG: GATED}, {SKILL: skill(shell="true")})


def at_a_quarter(name, arm):
    return passing(cost=0.25)


def test_a_run_with_enough_power_has_a_tick_and_says_what_it_would_have_caught(changed):
    found = scripted_result(changed, at_a_quarter)

    assert (found.suites[0].power >= 0.9, found.suites[0].needed_budget) == (True, None)
    assert headline(found)[:2] == ("✅", "No regression in 13 tasks")
    assert "This run would have caught a broken task about 9 times in 10." in headline(found).next_step


@pytest.mark.parametrize(("key", "low"), [("max_cost", 4), ("max_attempts", 16)])
def test_a_weak_run_has_no_tick_and_names_a_budget_that_does_do(changed, key, low):
    weak = scripted_result(changed, at_a_quarter, **{key: low})
    [(named_key, value)] = weak.suites[0].needed_budget.settings.items()

    enough = scripted_result(changed, at_a_quarter, **{named_key: value})

    symbol, sentence, _ = headline(weak)
    assert (weak.exit_code, symbol, named_key) == (0, "⚪", key)
    assert f"too little to tell: it would take `{key}: {value:g}`" in sentence
    assert (weak.suites[0].power < 0.6, headline(enough).symbol) == (True, "✅")


def test_power_counts_the_attempts_that_the_limits_allowed_and_not_those_spent(repo):
    repo.change({SKILL: skill(), SPEC: spec(task("A"))}, {SKILL: skill(shell="true")})

    ample, exact = (scripted_result(repo, {}, max_attempts=limit) for limit in (200, 5))

    assert (ample.attempts, exact.attempts) == (5, 5)
    assert (ample.suites[0].power >= 0.9, exact.suites[0].power) == (True, 0)


def test_flaky_tasks_leave_a_run_weak_at_the_default_budget(changed):
    rng = random.Random(0)

    found = scripted_result(
        changed, lambda name, arm: (passing if rng.random() < 0.5 else failing)(cost=0.25)
    )

    assert (found.exit_code, "too little to tell" in headline(found).sentence) == (0, True)


def test_a_change_that_mends_its_only_task_is_not_taken_for_flaky(repo):
    repo.change({SKILL: skill(), SPEC: spec(task("A"))}, {SKILL: skill(shell="true")})

    assert headline(scripted_result(repo, {("A", "base"): [failing()]})).symbol == "✅"


def test_a_head_that_runs_alone_has_no_power(repo):
    repo.change({SKILL: skill(), SPEC: spec(task("A"))}, {SPEC: spec(task("A"), task("B"))})

    [suite] = scripted_result(repo, {}, min_power=0.9).suites

    assert (suite.power, suite.thresholds[0].state) == (None, "not_applicable")


@pytest.mark.parametrize("max_cost", [3, 5, 10])
def test_a_plan_gives_the_runs_figure_beforehand(changed, max_cost):
    planned = forecast(plan_diff(changed, {"max_cost": max_cost}))

    [suite] = scripted_result(changed, at_a_quarter, max_cost=max_cost).suites

    assert planned.suites[0].power == pytest.approx(suite.power, abs=0.1)
    assert ("too little to tell" in render_forecast(planned)) == (max_cost < 10)


@pytest.mark.parametrize("setting", [{"k": 3}, {"confirm_gains": True}, {"blind": True}, {"max_drop": 0.1}])
def test_a_plan_says_what_a_setting_that_needs_pairs_adds_to_the_bill(changed, setting):
    planned = forecast(plan_diff(changed, setting))

    [key] = setting
    assert (planned.attempts, forecast(plan_diff(changed)).attempts) == (78, 39)
    assert planned.notes == (
        f"With `{key}`, each task runs 3 times on each arm: 78 attempts in place of 39.",
    )


@pytest.mark.parametrize(
    ("suites", "attempts"),
    [([EIGHT], 20), ([THIRTEEN], 20), ([EIGHT, THIRTEEN, EIGHT], 30), ([[[0.97]] * 50], 40)],
)
def test_the_figure_is_near_the_truth(suites, attempts):
    stated = stated_power(suites, attempts, runs=5)

    assert sum(stated) / len(stated) == pytest.approx(true_power(suites, attempts, trials=200), abs=0.15)


def share_caught(repo, names, price, **flags):
    """For how many of these tasks a threshold is missed, when each in turn fails every time."""

    def is_caught(broken):
        def outcome(name, arm):
            return (failing if (name, arm) == (broken, "head") else passing)(cost=price(name))

        return bool(missed_thresholds(scripted_result(repo, outcome, **flags).suites))

    return sum(map(is_caught, names)) / len(names)


@pytest.mark.parametrize(
    ("flags", "price"),
    [
        pytest.param(
            {"must_pass": [f"T{n}" for n in range(8)], "max_cost": 8},
            lambda name: 0.25,
            id="must_pass goes first",
        ),
        pytest.param({"min_success": 0, "max_cost": 7}, lambda name: 0.25, id="a floor's rounds go first"),
        pytest.param({"max_cost": 8}, lambda name: 0.9 if name < "T2" else 0.02, id="some tasks are dear"),
    ],
)
def test_power_knows_where_the_budget_really_goes(changed, flags, price):
    [suite] = scripted_result(changed, lambda name, arm: passing(cost=price(name)), **flags).suites

    truth = share_caught(changed, [f"T{n}" for n in range(13)], price, **flags)

    assert (suite.power, suite.power < 0.8) == (pytest.approx(truth, abs=0.25), True)


def test_a_new_skill_has_no_power_since_its_base_has_nothing_to_break(repo):
    repo.change({"README.md": ""}, {SKILL: skill(), SPEC: spec(*TASKS)})

    found = scripted_result(
        repo, lambda name, arm: passing(cost=0.25) if arm == "head" else failing(cost=0.25)
    )

    assert (found.suites[0].power, headline(found).sentence) == (
        None,
        "The new skill greet scores 100%, against 0% without it",
    )
