"""What a report says that it could not see."""

import pytest

from caliper_ci.model import Attempt, Baseline, Outcome
from caliper_ci.report.headline import headline
from caliper_ci.report.remarks import remarks
from caliper_ci.results.lift import Lift
from caliper_ci.results.result import Result, SuiteResult
from tests.support.repos import SKILL, SPEC, skill, spec, task
from tests.support.results import GREET, failing, scripted_result

EDIT = {SKILL: skill(shell="exit 1")}


@pytest.mark.parametrize(
    ("head", "sentence", "notes"),
    [
        (EDIT, "Not tested: no attempt read the changed files", ()),
        ({SKILL: skill(description="Say hello.")}, "No regression in 1 task", ()),
        (
            {SKILL: skill(shell="exit 1", description="Say hello.")},
            "No regression in 1 task",
            ("No graded attempt loaded greet, so the change to its body was not tested.",),
        ),
    ],
)
def test_probes_test_a_description_and_no_body(repo, head, sentence, notes):
    repo.change({SKILL: skill(), SPEC: spec(task(activates=["greet"]))}, head)

    result = scripted_result(
        repo, lambda *_: Attempt(Outcome.NOT_CHECKED, loaded=GREET, activation_passed=True)
    )

    assert (headline(result).sentence, result.notes) == (sentence, notes)


@pytest.mark.parametrize("model", ["codex", "claude-code"])
def test_blaming_a_description_that_the_agent_hides_comes_with_a_note(repo, model):
    repo.change({SKILL: skill(), SPEC: spec()}, EDIT)

    result = scripted_result(repo, {("Greets", "head"): [failing(loaded=())]}, model=[model])

    assert ("shows the model no descriptions" in str(result.notes)) == (model == "codex")


@pytest.mark.parametrize(("lift", "is_new"), [(None, True), (Lift(verdict="PASS"), False)])
def test_a_base_without_the_skill_makes_it_new_except_in_a_lift_run(lift, is_new):
    suite = SuiteResult(skill="greet", spec=SPEC, tasks=(), baseline=Baseline.WITHOUT_SKILL)
    result = Result(exit_code=0, verdict="passed", suites=[suite], lift=lift)

    assert any("a new skill" in remark for remark in remarks(result)) == is_new


def test_a_preset_is_marked_as_the_judge_too(repo):
    result = scripted_result(repo.change({SKILL: skill(), SPEC: spec()}, EDIT), {}, judge_model="cursor")

    assert "The cursor preset is written from its docs" in str(result.notes)


def test_a_diff_says_that_it_loads_no_user_customizations(repo):
    result = scripted_result(repo.change({SKILL: skill(), SPEC: spec(user_customizations=True)}, EDIT), {})

    assert "only `run --user-customizations` loads them" in result.suites[0].notes[0]
