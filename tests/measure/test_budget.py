"""The budget is kept, and is shared fairly among the changed skills."""

import random

import pytest

from caliper_ci.faults import FaultKind
from caliper_ci.gate.budget import Budget
from caliper_ci.measure.gates import open_gate
from caliper_ci.model import Check, CheckKind, Task, Trigger
from caliper_ci.report.comment import render_comment
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec, task
from tests.support.results import failing, passing, plan_diff, scripted_result, voided
from tests.support.virtual_time import run_gate

TASKS = [Task(str(number), "", (Check("expect", CheckKind.JUDGED, ("",)),)) for number in range(40)]


def most_at_once(gate):
    return max(running for _, running, _ in gate.pool.starts)


@pytest.mark.parametrize("k", [None, 3])
@pytest.mark.parametrize("workers", [1, 4, 16])
@pytest.mark.parametrize(
    ("max_cost", "price"), [(2, 0.5), (2, 0.9), (2, 0.1), (10, 0.25), (10, 3), (0.1, 0.5)]
)
def test_a_run_keeps_within_one_attempt_of_max_cost(max_cost, price, workers, k):
    budget = Budget(dollars=max_cost)

    gate = run_gate(TASKS, lambda task, arm: passing(cost=price), k=k, workers=workers, budget=budget)

    assert max_cost - 2 * price < gate.spend.dollars <= max_cost + price
    assert gate.spend.limit_reached == "max_cost"


@pytest.mark.parametrize("max_cost", [2, 10])
def test_cheap_attempts_that_finish_first_do_not_lure_a_run_past_its_budget(max_cost):
    def spent(seed):
        rng = random.Random(seed)
        prices = [rng.choice([0.1, 0.1, 0.9]) for _ in TASKS]

        def flip(task, arm):
            return passing(cost=prices[task], seconds=100 * prices[task])

        return run_gate(TASKS, flip, seed=seed, workers=16, budget=Budget(dollars=max_cost)).spend.dollars

    assert max(map(spent, range(40))) <= max(1.1 * max_cost, max_cost + 0.9)


def test_the_price_of_a_probe_is_no_guide_to_that_of_a_graded_task():
    probes = [Task(f"p{number}", "", trigger=Trigger(frozenset(), frozenset())) for number in range(40)]

    def flip(task, arm):
        if task < len(probes):
            return passing(cost=0.001, seconds=1, checks=(), activation_passed=True)
        return passing(cost=0.9, seconds=100)

    gate = run_gate([*probes, *TASKS], flip, workers=16, budget=Budget(dollars=2))

    assert gate.spend.dollars <= 2.9


@pytest.mark.parametrize(("cost", "max_cost"), [(None, 1), (0.25, 1000)])
def test_all_workers_are_used_once_the_price_allows_it_or_there_is_none(cost, max_cost):
    gate = run_gate(TASKS, lambda task, arm: passing(cost=cost), workers=16, budget=Budget(dollars=max_cost))

    assert (most_at_once(gate), gate.spend.attempts, gate.spend.limit_reached) == (16, 120, None)


@pytest.fixture
def nine_skills(repo):
    def files(shell):
        return {f"s{n}/SKILL.md": skill(f"s{n}", shell) for n in range(9)}

    specs = {f"s{n}/s.eval.yaml": spec(*(task(f"s{n}-{t}") for t in range(5))) for n in range(9)}
    return repo.change(files("true") | specs | {CONFIG: GATED}, files("false"))


def at_a_quarter(name, arm):
    loaded = (name.partition("-")[0],)
    is_broken = arm == "head" and name.startswith("s0")
    return failing(loaded=loaded, cost=0.25) if is_broken else passing(loaded, cost=0.25)


@pytest.mark.parametrize("flags", [{}, {"k": 3}, {"min_success": 0}])
def test_every_changed_skill_gets_an_attempt_before_any_gets_more(nine_skills, flags):
    found = scripted_result(nine_skills, at_a_quarter, max_cost=2.5, **flags)

    assert [bool(suite.tasks) for suite in found.suites] == [True] * 9
    assert 2.25 <= found.cost <= 2.5


def test_a_changed_skill_that_the_money_does_not_reach_is_exit_2(nine_skills):
    found = scripted_result(nine_skills, lambda name, arm: at_a_quarter(name, "base"), max_cost=2)

    assert (found.exit_code, found.cost) == (2, 2)
    assert str(found.problems[0]) == "The budget ran out before s8 got any attempt. Raise `max_cost`."


@pytest.fixture
def changed(repo):
    tasks = [task(name) for name in "ABCDE"]
    return repo.change({SKILL: skill(), SPEC: spec(*tasks), CONFIG: GATED}, {SKILL: skill(shell="true")})


@pytest.mark.parametrize(("graded", "exit_code"), [(0, 2), (3, 0)])
def test_an_attempt_that_the_proxy_refused_is_void_and_ends_the_run(changed, graded, exit_code):
    attempts = iter([passing()] * graded + [voided(FaultKind.BUDGET)])

    found = scripted_result(changed, lambda name, arm: next(attempts))

    assert (found.exit_code, found.faults, len(found.suites[0].tasks)) == (exit_code, {"budget": 1}, graded)
    assert "✅" not in render_comment(found)


def test_a_floor_is_judged_on_k_heads_of_each_task_and_costs_no_further_base(changed):
    found = scripted_result(changed, {}, min_success=0.9)

    assert [(each.base.usable, each.head.usable) for each in found.suites[0].tasks] == [(1, 3)] * 5


def test_a_task_that_must_pass_gets_its_attempts_before_a_suspect_does(changed):
    outcomes = {(name, "head"): [failing()] for name in "ABCD"}

    [suite] = scripted_result(changed, outcomes, must_pass=["E"], max_attempts=6).suites

    assert (suite.thresholds[-1].state, suite.thresholds[-1].measured) == ("met", "3/3")


def test_a_task_that_the_change_edits_starts_with_a_pair(changed):
    changed.commit({SPEC: spec(*(task(name) for name in "ABCD"), task("E", "Another prompt"))})

    [only] = scripted_result(changed, {}, max_attempts=2).suites[0].tasks

    assert (only.name, only.base.usable, only.head.usable) == ("E", 1, 1)


def test_a_skill_that_only_warns_cannot_help_to_fail_another(nine_skills):
    nine_skills.git("switch", "main")
    nine_skills.commit({CONFIG: GATED + "\nskills: {s0: {thresholds: {regressions: warn}}}"})
    plan = plan_diff(nine_skills)

    pots = [suite.losses.pot for suite in open_gate(plan).suites]

    assert [pot is pots[1] for pot in pots] == [False] + [True] * 8
    assert scripted_result(nine_skills, at_a_quarter, max_cost=100).verdict == "worse"


def test_a_pair_that_the_money_ends_in_keeps_its_head_and_is_not_paid_for_again(changed, tmp_path):
    def run():
        return scripted_result(
            changed, lambda name, arm: passing(cost=0.9), tmp_path / "cache", k=3, max_cost=1
        )

    first, again = run(), run()

    assert (first.exit_code, first.attempts, first.suites[0].tasks[0].head.usable) == (0, 1, 1)
    assert (again.exit_code, again.attempts) == (0, 0)


def test_a_drop_that_its_bar_allows_does_not_hide_another_skills_suspect(nine_skills):
    nine_skills.git("switch", "main")
    nine_skills.commit({CONFIG: GATED + "\nskills: {s0: {thresholds: {regressions: warn, max_drop: 1}}}"})

    def outcome(name, arm):
        is_broken = arm == "head" and name[:2] in ("s0", "s1")
        return (failing if is_broken else passing)(loaded=(name[:2],))

    results = [
        scripted_result(nine_skills, outcome, max_attempts=limit, max_cost=100) for limit in range(22, 50, 2)
    ]

    assert all(found.exit_code != 0 for found in results if found.suites[1].tasks[0].head.usable >= 3)


def test_one_failure_among_many_skills_with_one_attempt_each_is_not_red(nine_skills):
    assert scripted_result(nine_skills, at_a_quarter, max_attempts=9).exit_code == 0
