"""What a change runs where evals lie outside their skill: split files, scenarios and copies."""

import json

import pytest

from tests.support.repos import SKILL, evals, skill
from tests.support.results import plan_diff

WAVE = "skills/wave/SKILL.md"
SHARED = "evals/evals.json"
EDITED = skill(shell="echo hi")
CASES = [
    {"id": name, "skill": name, "prompt": "Do it", "expectations": ["Works"]} for name in ("greet", "wave")
]
TWO = {SKILL: skill(), WAVE: skill("wave"), SHARED: json.dumps(CASES)}
SCENARIO = {
    "evals/one/task.md": "Greet.",
    "evals/one/criteria.json": '{"checklist": [{"description": "Warm"}]}',
}


@pytest.fixture
def plan(repo):
    return lambda base, head: plan_diff(repo.change(base, head)).impact


def planned(impact):
    return [(each.suite.path, each.folder) for each in impact.suites]


def test_only_the_changed_skills_cases_run(plan):
    assert planned(plan(TWO, {SKILL: EDITED})) == [(f"{SHARED}#greet", "skills/greet")]


def test_dropping_one_skills_cases_is_listed(plan):
    third = {"skills/bow/SKILL.md": skill("bow"), SHARED: json.dumps([*CASES, CASES[0] | {"skill": "bow"}])}

    impact = plan(TWO | third, {SHARED: json.dumps(CASES)})

    assert (impact.removed_suites, planned(impact)) == ((f"{SHARED}#bow",), [])


def test_an_edit_that_only_adds_an_unread_key_is_named(plan):
    impact = plan(TWO, {SHARED: json.dumps([CASES[0] | {"gates": ["Is warm"]}, CASES[1]])})

    assert (planned(impact), impact.errors, impact.unused[0].place) == ([], (), f"{SHARED}:1")


@pytest.mark.parametrize(("edited", "folder"), [(SKILL, "skills/greet"), ("SKILL.md", "")])
def test_evals_run_on_the_copy_that_was_edited(plan, edited, folder):
    impact = plan({"SKILL.md": skill(), SKILL: skill(), SHARED: evals()}, {edited: EDITED})

    assert (planned(impact), impact.untested) == ([(SHARED, folder)], ())


@pytest.mark.parametrize("edit", [{SKILL: EDITED}, {"evals/one/task.md": "Greet Ann."}])
def test_scenarios_run_when_their_skill_or_their_text_changes(plan, edit):
    impact = plan({SKILL: skill(), WAVE: skill("wave"), **SCENARIO}, edit)

    assert ([each.suite.format for each in impact.suites], impact.untested) == (["tessl"], ())


def test_a_skill_keeps_its_own_tables_and_loses_its_evals(plan):
    rows = "question,ground_truth\nWhy?,Because so\n"
    files = {f"skills/greet/{name}": rows for name in ("quiz.csv", "data/test.csv", "test-prompts.csv")}

    [affected] = plan({SKILL: skill(), **files}, {SKILL: EDITED}).suites

    assert [file.path for file in affected.head[0].files] == ["SKILL.md", "data/test.csv", "quiz.csv"]
