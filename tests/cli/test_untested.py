"""`untested: list | draft | fail`."""

import json
import shutil

import pytest

from tests.support.paid_model import MODEL, PaidModel, each_call_costs
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec, task, write_files

STRICT = "untested: draft\nthresholds: {regressions: fail, min_success: 1}\n"
BASE = {SKILL: skill(), CONFIG: STRICT}
BREAK = {SKILL: skill(shell="echo bye")}
EDIT = {SKILL: skill() + "Be warm.\n"}
WAVE = {
    "wave/SKILL.md": skill("wave", description="Wave."),
    "wave/wave.eval.yaml": spec(task(prompt="/wave")),
}
DRAFT = "drafts/greet/evals/evals.json"


@pytest.fixture
def questions(model):
    """The prompts in which a draft was asked for."""
    asked, decide = [], model.decide

    def noting(conversation):
        if "near_misses" in conversation.prompt:
            asked.append(conversation.prompt)
        return decide(conversation)

    model.decide = noting
    return asked


@pytest.mark.parametrize(
    ("base", "head", "flags", "code"),
    [
        ({CONFIG: GATED}, EDIT, [], 0),
        ({CONFIG: "untested: fail"}, EDIT, [], 3),
        ({}, EDIT, ["--untested", "fail"], 3),
        ({CONFIG: "untested: fail"}, {"new/SKILL.md": skill("new")}, [], 3),
        ({CONFIG: "untested: fail"}, EDIT | {CONFIG: "untested: list"}, [], 3),
        ({CONFIG: "untested: fail", SPEC: spec()}, EDIT | {SPEC: None}, [], 3),
        ({CONFIG: "untested: fail"}, {SKILL: skill(license="MIT")}, [], 0),
        ({CONFIG: "untested: fail"}, {SKILL: None}, [], 0),
        ({CONFIG: "untested: fail\nskills: {skills/greet: {untested: list}}"}, EDIT, [], 0),
        ({}, EDIT, ["--untested", "ignore"], 1),
    ],
)
def test_fail_is_for_a_changed_skill_with_no_evals(repo, diff, base, head, flags, code):
    repo.change({SKILL: skill()} | base, head)

    run = diff("--head", "change", *flags)

    assert run.code == code
    assert ("`untested` is `fail`" in run.comment) == (code == 3)


def test_the_base_writes_the_test_and_a_regression_on_it_fails_nothing(repo, diff, questions):
    repo.change(BASE, BREAK)

    run = diff()

    [suite] = run.result["suites"]
    assert (run.code, suite["drafted"], suite["regressed"], suite["thresholds"]) == (0, True, True, [])
    assert ("echo hello" in questions[0], "echo bye" in questions[0], len(questions)) == (True, False, 1)
    assert "### ⚠️ On drafted evals, this change makes 1 task worse" in run.comment
    assert "#### greet (drafted): 1" in run.comment
    assert "<failure" not in (run.out / "junit.xml").read_text()
    assert repo.git("status", "--short") == ""

    shutil.copytree(run.out / "drafts/greet/evals", repo.path / "skills/greet/evals")
    committed = diff()
    assert (committed.code, len(questions), (run.out / DRAFT).exists()) == (3, 1, False)


def test_a_draft_is_cached_by_the_content_that_it_was_made_from(repo, diff, questions, tmp_path):
    repo.change(BASE, EDIT)
    cache = ("--cache", tmp_path / "cache")
    first = diff(*cache)
    assert "### ⚪ On drafted evals: no regression in 2 tasks" in first.comment

    again = diff(*cache)
    assert (len(questions), again.result["attempts"], (again.out / DRAFT).exists()) == (1, 0, True)

    repo.commit({SKILL: skill() + "Be brief.\n"})
    diff(*cache)
    assert len(questions) == 1

    diff(*cache, "--base", "HEAD^")
    assert len(questions) == 2


@pytest.mark.parametrize(("most", "drafts"), [(4, 0), (9, 1)])
def test_drafts_get_only_what_the_other_suites_leave(repo, diff, questions, most, drafts):
    config = {CONFIG: "untested: draft"}
    repo.change(BASE | WAVE | config, EDIT | {"wave/SKILL.md": WAVE["wave/SKILL.md"] + "More.\n"})

    run = diff("--max-attempts", most, "--k", "2")

    assert (run.code, len(questions), run.tasks["Greets"]["head"]["passed"]) == (0, drafts, 2)
    assert 4 + drafts <= run.result["attempts"] <= most
    assert ("No evals were drafted for greet. Too little of the budget" in run.comment) == (not drafts)


def test_the_bill_has_the_draft(repo, diff, env, model):
    repo.change(BASE, EDIT)
    with PaidModel(each_call_costs(0.01)) as paid:
        calls, decide = [], paid.decide
        paid.decide = lambda conversation: calls.append(conversation) or decide(conversation)
        env.update(paid.environment(env))

        run = diff("--model", f"claude-code:{MODEL}", "--judge-model", f"claude-code:{MODEL}")

    assert run.result["cost"] == pytest.approx(0.01 * len(calls))


@pytest.mark.parametrize("trouble", ["no key", "no draft", "no agent"])
def test_no_trouble_with_drafts_fails_the_check_or_reads_as_a_pass(repo, diff, env, model, trouble):
    repo.change(BASE, BREAK)
    decide = model.decide
    if trouble == "no key":
        del env["ANTHROPIC_API_KEY"]
    elif trouble == "no draft":
        model.decide = lambda conversation: "No."
    else:
        model.decide = lambda conversation: [][0] if conversation.has_tools else decide(conversation)

    run = diff()

    assert (run.code, run.result["verdict"]) == (0, "nothing_to_run")
    assert "### ⚪ Not tested: no evals can run for greet" in run.comment
    assert (
        "On drafted evals, which fails nothing" if trouble == "no agent" else "No evals were"
    ) in run.comment


def test_a_new_skill_cannot_write_its_own_test(repo, diff, questions):
    repo.change({CONFIG: STRICT}, EDIT)

    run = diff()

    assert (run.code, questions, run.result["untested"]) == (0, [], ["greet"])
    assert "Drafts are made from the base's skill" in run.comment


def test_a_moved_skills_new_description_is_tried_on_the_trigger_set(repo, diff, model):
    repo.change(BASE, {SKILL: None, "kept/greet/SKILL.md": skill(description="Sum invoices.")})

    run = diff()

    regressed = {suite["spec"] for suite in run.result["suites"] if suite["regressed"]}
    assert (run.code, "kept/greet/evals/trigger-evals.json" in regressed) == (0, True)


def test_a_file_in_the_output_folder_that_no_run_wrote_stays(repo, diff, model, tmp_path):
    repo.change(BASE, EDIT)
    write_files(tmp_path / "out", {DRAFT: "mine"})

    run = diff()

    assert (run.code, (run.out / DRAFT).read_text()) == (0, "mine")
    assert "A draft was not saved" in run.comment


@pytest.mark.parametrize(("setting", "words"), [("draft", "will be drafted for"), ("fail", "will fail for")])
def test_plan_says_what_will_happen(repo, cli, setting, words):
    repo.change({SKILL: skill()}, EDIT)

    run = cli("plan", "--repo", repo.path, "--base", "main", "--untested", setting, "--json")

    assert f"{words} greet" in json.dumps(run.json["notes"])
