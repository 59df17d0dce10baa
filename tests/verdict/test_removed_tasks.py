"""A change cannot hide what it breaks by removing the task that shows it."""

import pytest

from caliper_ci.faults import FaultKind
from caliper_ci.report.headline import headline
from caliper_ci.report.junit import render_junit
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec, task
from tests.support.results import failing, scripted_result, voided

GREETS, BOWS = task("Greets"), task("Bows", "Bow to the mayor.")
BASE = {SKILL: skill(), SPEC: spec(GREETS, BOWS), CONFIG: GATED}
EDIT = {SKILL: skill(shell="echo hi")}
BREAKS_BOWS = {("Bows", "head"): [failing()]}


@pytest.mark.parametrize("evals", [spec(GREETS), None], ids=["one task", "the whole file"])
@pytest.mark.parametrize("config", [GATED, "thresholds: {regressions: fail, min_success: 1, max_drop: 0}"])
def test_a_removed_task_that_would_fail_is_the_headline_and_gates_nothing(repo, evals, config):
    result = scripted_result(repo.change(BASE | {CONFIG: config}, EDIT | {SPEC: evals}), BREAKS_BOWS)

    symbol, sentence, next_step = headline(result)
    assert (result.exit_code, symbol) == (0, "⚠️")
    assert sentence == "This change removes 1 task that it would fail: Bows"
    assert "`protect_tasks`" in next_step
    assert "<failure" not in render_junit(result)


def test_protect_tasks_gates_on_it_and_runs_it_once(repo):
    config = "thresholds: {regressions: fail, protect_tasks: true}"

    result = scripted_result(repo.change(BASE | {CONFIG: config}, EDIT | {SPEC: spec(GREETS)}), BREAKS_BOWS)

    assert (result.exit_code, [len(suite.tasks) for suite in result.suites]) == (3, [1, 1])


@pytest.mark.parametrize(("protects", "code", "symbol"), [("false", 0, "⚠️"), ("true", 3, "❌")])
def test_a_new_model_cannot_hide_behind_a_removed_task_either(repo, protects, code, symbol):
    bars = f"thresholds: {{regressions: fail, protect_tasks: {protects}}}\n"
    repo.change(BASE | {CONFIG: f"{bars}model: old-1"}, {CONFIG: f"{bars}model: new-2", SPEC: spec(GREETS)})

    result = scripted_result(repo, BREAKS_BOWS)

    assert (result.exit_code, headline(result).symbol) == (code, symbol)


def test_an_eval_file_that_is_pointed_at_another_skill_has_lost_its_tasks(repo):
    moved_away = {SPEC: spec(GREETS, BOWS, skills=["../wave/SKILL.md"])}
    repo.change(BASE | {"skills/wave/SKILL.md": skill("wave")}, EDIT | moved_away)

    assert headline(scripted_result(repo, BREAKS_BOWS)).sentence.endswith("that it would fail: Bows")


def test_one_that_still_passes_leaves_the_tick_and_is_not_counted_as_tested(repo):
    result = scripted_result(repo.change(BASE, EDIT | {SPEC: spec(GREETS)}), {})

    assert headline(result)[:2] == ("✅", "No regression in 1 task")


def test_a_skill_that_is_left_with_no_evals_is_not_tested_by_its_removed_ones(repo):
    result = scripted_result(repo.change(BASE, EDIT | {SPEC: None}), {})

    assert headline(result).sentence == "Not tested: no evals can run for greet"


def test_one_that_can_no_longer_run_fails_nothing_and_takes_the_tick(repo):
    broken_setup = [voided(FaultKind.HOOK, "setup exited with 127")]

    result = scripted_result(repo.change(BASE, EDIT | {SPEC: spec(GREETS)}), {("Bows", "head"): broken_setup})

    assert result.exit_code == 0
    assert headline(result)[:2] == ("⚪", "No regression in 1 task, but 1 removed task could not be run")


@pytest.mark.parametrize("budget", range(3, 16))
def test_under_any_budget_it_neither_turns_the_check_red_nor_gets_a_tick(repo, budget):
    repo.change(BASE, EDIT | {SPEC: spec(GREETS)})

    result = scripted_result(repo, BREAKS_BOWS, max_attempts=budget)

    assert result.exit_code == 0
    assert headline(result).symbol != "✅"


@pytest.mark.parametrize(
    "head",
    [
        {SPEC: spec(GREETS)},
        EDIT | {SPEC: spec(GREETS, BOWS | {"name": "Bows low"})},
        EDIT | {SPEC: spec(GREETS), "skills/greet/more.eval.yaml": spec(BOWS)},
        {SKILL: None, SPEC: None},
    ],
    ids=["skill unchanged", "renamed", "moved to another file", "skill deleted"],
)
def test_nothing_is_spent_where_it_could_show_nothing_new(plan, head):
    assert not any(suite.has_removed_tasks for suite in plan(BASE, head).suites)
