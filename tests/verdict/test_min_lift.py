"""The `min_lift` threshold of a diff."""

import pytest

from caliper_ci.jobs.forecast import forecast
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec, task
from tests.support.results import failing, plan_diff, scripted_result

BASE = {SKILL: skill(), SPEC: spec(task("A"), task("B")), CONFIG: "thresholds: {min_lift: 40%}"}
EDIT = {SKILL: skill(shell="echo hello there")}
NEEDED_FOR_A = {("A", "none"): [failing(loaded=())]}


@pytest.mark.parametrize(("outcomes", "lift", "code"), [(NEEDED_FOR_A, 0.5, 0), ({}, 0, 3)])
def test_a_third_arm_without_the_skill_is_run(repo, outcomes, lift, code):
    result = scripted_result(repo.change(BASE, EDIT), outcomes)

    [bar] = result.suites[0].thresholds
    assert (bar.name, bar.measured, result.exit_code, result.attempts) == ("min_lift", lift, code, 18)


def test_the_plan_counts_that_arm_and_it_has_no_skill(repo):
    plan = plan_diff(repo.change(BASE, EDIT))

    assert (forecast(plan).attempts, plan.suites[0].skills_of("none")) == (18, ())


def test_a_new_skills_base_is_that_arm(repo):
    result = scripted_result(repo.change({CONFIG: BASE[CONFIG]}, BASE), {("A", "base"): [failing()]})

    assert (result.suites[0].lift, result.attempts) == (0.5, 12)


def test_it_applies_when_only_the_evals_change(repo):
    result = scripted_result(repo.change(BASE, {SPEC: spec(task("B"))}), NEEDED_FOR_A)

    assert (result.exit_code, result.attempts) == (3, 6)


def test_activation_is_no_lift(repo):
    repo.change(BASE | {SPEC: spec(task(activates=["greet"]))}, EDIT)

    assert scripted_result(repo, {}).suites[0].thresholds[0].state == "not_applicable"


def test_the_journal_replays_all_three_arms(repo, tmp_path):
    scripted_result(repo.change(BASE, EDIT), NEEDED_FOR_A, tmp_path / "cache")

    again = scripted_result(repo, {}, tmp_path / "cache")

    assert (again.attempts, again.suites[0].lift) == (0, 0.5)
