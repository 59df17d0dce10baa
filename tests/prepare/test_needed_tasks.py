"""What a reader is told of the tasks that were left out, and how to run them all the same."""

import json

import pytest

from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request, TwoCommits
from caliper_ci.report.comment import render_comment
from caliper_ci.report.headline import has_news, headline
from caliper_ci.verdict.build_result import Findings, build_result
from tests.support.cli import run_cli
from tests.support.repos import CONFIG, EVALS, SKILL, evals, skill
from tests.support.results import plan_diff, scripted_result

TRIGGERS = "skills/greet/evals/triggers.json"
CASES = [{"name": name, "prompt": f"Be {name}.", "expectations": ["Fine."]} for name in ("warm", "brief")]
PROMPTS = [{"query": "hello", "should_trigger": True}, {"query": "bye", "should_trigger": False}]
GREET = {SKILL: skill(), EVALS: evals(*CASES), TRIGGERS: json.dumps(PROMPTS)}
BODY_EDIT = {SKILL: skill(shell="echo hi")}
NOTE = (
    f"Left out of {TRIGGERS}: 2 of 2 tasks, which only check what skill is chosen. No front matter changed."
)


@pytest.mark.parametrize(
    ("source", "tasks", "expected", "notes"),
    [
        ({}, (), ["warm", "brief"], (NOTE,)),
        ({}, ("bye",), ["bye"], ()),
        ({"specs": (TRIGGERS,)}, ("bye",), ["bye"], ()),
        ({"specs": (TRIGGERS,)}, (), ["hello", "bye"], ()),
        ({"specs": (EVALS,)}, (), ["warm", "brief"], ()),
        ({"head_only": True}, (), ["warm", "brief", "hello", "bye"], ()),
        ({"base": None}, (), ["warm", "brief", "hello", "bye"], ()),
    ],
)
def test_what_is_asked_for_runs(repo, source, tasks, expected, notes):
    repo.change(GREET, BODY_EDIT)

    plan = prepare(Request(TwoCommits(repo.path, **({"base": "main"} | source)), tasks=tasks))

    assert [
        task.name for planned in plan.suites for task in planned.suite.tasks if not task.derived
    ] == expected
    assert plan.notes == notes


def test_plan_says_what_it_leaves_out(repo, env):
    repo.change(GREET, BODY_EDIT)

    text = run_cli("plan", "--base", "main", env=env, cwd=repo.path).stdout
    data = json.loads(run_cli("plan", "--base", "main", "--json", env=env, cwd=repo.path).stdout)

    assert NOTE in text
    assert (data["notes"], data["untested"]) == ([NOTE], [])


def test_the_comment_does_not_blame_the_budget(repo):
    result = scripted_result(repo.change(GREET, BODY_EDIT), {})

    assert (result.notes, result.unread_files) == ((NOTE,), ())
    assert "2 of 2 tasks, which only check" in render_comment(result)
    assert "budget" not in render_comment(result)


def test_one_prompt_does_not_count_as_a_test_of_the_body(repo):
    result = scripted_result(repo.change(GREET | {EVALS: None}, BODY_EDIT), {})

    assert (result.unread_files, result.untested) == ((SKILL,), ())
    assert headline(result).sentence.startswith("Not tested")


@pytest.mark.parametrize(("config", "name"), [("", "brief"), ("held_out: [brief]", "a held-out task")])
def test_a_removal_is_news_though_nothing_runs(repo, config, name):
    plan = plan_diff(repo.change(GREET | {CONFIG: config}, {EVALS: evals(CASES[0])}))

    result = build_result(plan, Findings())

    assert (plan.suites, has_news(result), headline(result).sentence) == ((), True, "Nothing to measure")
    assert result.notes == (
        f"Left out of {EVALS}: 1 of 1 task, which this change does not touch.",
        f"This change removes 1 task from {EVALS}: {name}.",
    )


@pytest.mark.parametrize(("must_pass", "unknown"), [("warm", ()), ("hello", ()), ("brief", ("brief",))])
def test_must_pass_misses_only_a_task_that_is_gone(repo, must_pass, unknown):
    config = f"thresholds: {{must_pass: [{must_pass}]}}"

    plan = plan_diff(repo.change(GREET | {CONFIG: config}, {EVALS: evals(CASES[0])}))

    assert plan.impact.unknown_tasks == unknown
