"""`init` on real repositories."""

import itertools
import os
import re
import shlex
import subprocess

import pytest
import yaml

from caliper_ci.config import Config
from caliper_ci.onboarding.bill import MAX_SECONDS, plan_last_month
from caliper_ci.onboarding.setup_files import CACHE_FOLDER
from caliper_ci.repo.git import open_repo
from tests.support.paid_model import PaidModel, each_attempt_costs
from tests.support.repos import CONFIG, SKILL, SPEC, Link, Repo, skill, spec, task
from tests.support.results import plan_diff

WORKFLOW = ".github/workflows/caliper-ci.yml"
BOT_WORKFLOW = ".github/workflows/caliper-ci-bot.yml"
GREET = {SKILL: skill(), SPEC: spec()}
BIG = {
    "skills/big/SKILL.md": skill("big"),
    "skills/big/big.eval.yaml": spec(*(task(name) for name in "abcde")),
}


@pytest.fixture
def init(cli, repo):
    return lambda *flags: cli("init", "--repo", repo.path, *flags)


def trial(run):
    return shlex.split(re.search(r"^ +caliper-ci (diff .*)$", run.stdout, re.MULTILINE)[1])


def edits(repo, path, name, count):
    for number in range(count):
        repo.commit({path: skill(name, shell=f"echo hello {number}")})


def test_the_config_gates_on_a_pinned_model_with_another_as_judge(repo, init):
    repo.commit(GREET)

    run = init()

    plan = plan_diff(repo, base="HEAD", head=None)
    assert (run.code, plan.config.thresholds.regressions) == (0, "fail")
    assert re.fullmatch(
        r"claude-sonnet-[\d-]+ claude-haiku-[\d-]+", f"{plan.engines[0].model} {plan.judge.model}"
    )
    assert repo.git("status", "--porcelain", "--untracked-files").split() == ["??", CONFIG, "??", WORKFLOW]
    assert "replace OWNER" in run.stdout
    assert "`Skill evals`" in run.stdout


def test_a_named_action_is_used_and_needs_no_replacing(repo, init):
    action = "octo-org/caliper-ci@" + "a" * 40

    run = init("--bot", "--action", action)

    for path in (WORKFLOW, BOT_WORKFLOW):
        assert f"uses: {action}\n" in (repo.path / path).read_text()
    assert "OWNER" not in run.stdout
    assert "status `caliper-ci`" in run.stdout


@pytest.mark.parametrize("action", ["", "caliper-ci", "o/caliper-ci", "o/caliper-ci@v1\nrun: true"])
def test_a_malformed_action_is_refused_before_anything_is_written(repo, init, action):
    run = init("--action", action)

    assert (run.code, repo.git("status", "--porcelain")) == (1, "")
    assert "OWNER/caliper-ci@REF" in run.stderr


def test_a_second_run_changes_nothing(repo, init):
    init("--bot")
    repo.commit()

    run = init("--bot")

    assert (run.code, repo.git("status", "--porcelain")) == (0, "")
    assert "already" in run.stdout


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (WORKFLOW, "# mine\n"),
        (BOT_WORKFLOW, Link("missing.yml")),
        (".github/workflows/skills.yaml", "jobs:\n  a:\n    steps:\n      - uses: octo-org/caliper-ci@v1\n"),
    ],
)
def test_no_workflow_is_written_over_or_beside_the_users(repo, init, path, content):
    repo.commit({path: content, ".caliper-ci.yaml": "k: 2\n"})

    run = init("--bot")

    assert (run.code, repo.git("status", "--porcelain")) == (0, "")
    assert f"kept yours: {path}" in run.stdout
    assert "Add `thresholds: {regressions: fail}`" in run.stdout


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({CONFIG: "k: lots\n"}, f"{CONFIG}:1"),
        ({CONFIG: Link("gone")}, "not a file"),
        ({".github": ""}, WORKFLOW),
    ],
)
def test_what_stands_in_the_way_is_named(repo, init, files, words):
    repo.commit(files)

    run = init()

    assert run.code == 1
    assert words in run.stderr


def test_the_job_outlasts_the_budget_and_seeds_from_origins_default_branch(repo, cli, tmp_path):
    repo.git("switch", "--create", "release/trunk")
    repo.commit({CONFIG: "max_minutes: 200\n"})
    repo.git("clone", repo.path, tmp_path / "clone")
    Repo(tmp_path / "clone").git("switch", "--create", "main")

    cli("init", "--repo", tmp_path / "clone", "--seed-baseline")

    workflow = yaml.load((tmp_path / "clone" / WORKFLOW).read_text(), yaml.BaseLoader)
    assert workflow["on"]["push"] == {"branches": ["release/trunk"]}
    assert int(workflow["jobs"]["evals"]["timeout-minutes"]) > 210


def test_the_typical_cost_is_the_median_of_past_commits_under_todays_config(repo, init):
    repo.commit(GREET | BIG)
    edits(repo, SKILL, "greet", 2)
    edits(repo, "skills/big/SKILL.md", "big", 1)
    repo.commit({"README.md": "hello"})
    repo.write({CONFIG: "k: 2\n"})

    run = init()

    assert "Of the last 4 commits (1 day), 3 would have run evals, for about $7.00 in all." in run.stdout
    assert "A typical pull request takes 4 attempts, and the largest 20." in run.stdout
    assert "$1.00 if an attempt costs $0.25" in run.stdout


def test_commits_from_before_the_last_month_are_not_counted(repo):
    repo.commit(GREET)
    for day in ("01-01", "02-20", "03-01"):
        repo.write({SKILL: skill(shell=f"echo {day}")})
        date = {"GIT_COMMITTER_DATE": f"2026-{day}T12:00:00Z"}
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(
            ["git", *identity, "commit", "-qam", day], cwd=repo.path, env=os.environ | date, check=True
        )

    with open_repo(repo.path) as opened:
        assert plan_last_month(opened, Config()) == (2, 30, [5, 5])


def test_a_new_config_gets_the_budget_that_the_largest_skill_needs(repo, init, cli):
    many = spec(*(task(f"T{number}") for number in range(60)))
    repo.commit(GREET | {"skills/big/SKILL.md": skill("big"), "skills/big/big.eval.yaml": many})

    run = init()
    repo.commit({})
    repo.write({"skills/big/SKILL.md": skill("big", "true")})

    plan = cli("plan", "--base", "HEAD", "--json", cwd=repo.path).json
    assert "That budget would catch a broken task of big" in run.stdout
    assert "The default of $10.00 would be too little to tell" in run.stdout
    assert (plan["max_cost"] > 10, plan["suites"][0]["power"] >= 0.8) == (True, True)


def test_a_config_that_is_kept_is_told_what_budget_would_do(repo, init):
    repo.commit(GREET | BIG | {CONFIG: "max_cost: 2\n"})

    assert re.search(r"too little to tell: .* It would take `max_cost: \d+`", init().stdout)
    assert (repo.path / CONFIG).read_text() == "max_cost: 2\n"


def test_reading_the_history_stops_when_its_time_is_up(repo):
    repo.commit(GREET)
    edits(repo, SKILL, "greet", 4)
    clock = itertools.count(step=MAX_SECONDS * 0.6)

    with open_repo(repo.path) as opened:
        history = plan_last_month(opened, Config(), lambda: next(clock))

    assert (history.commits, history.runs) == (2, [5, 5])


def test_a_shallow_clone_gets_a_figure_from_its_suites(repo, cli, tmp_path):
    repo.commit(BIG | {"skills/big/broken.eval.yaml": "tasks: ["})
    edits(repo, "skills/big/SKILL.md", "big", 1)
    repo.git("clone", "--depth=1", repo.path.as_uri(), tmp_path / "clone")

    run = cli("init", cwd=tmp_path / "clone")

    assert "typically takes 15 attempts" in run.stdout
    assert "1 eval file cannot run" in run.stdout


def test_a_repository_without_evals_is_offered_a_draft_and_no_trial(repo, init):
    repo.commit({SKILL: skill()})

    run = init()

    assert "1 skill is untested" in run.stdout
    assert "caliper-ci draft " in run.stdout
    assert "`untested: draft`" in run.stdout
    assert "caliper-ci diff" not in run.stdout


def test_the_trial_runs_the_smallest_suite_and_teaches_init_the_price(repo, init, cli, env, model, tmp_path):
    repo.write(GREET | BIG)

    with PaidModel(each_attempt_costs(0.4)) as paid:
        env.update(paid.environment(env))
        run = cli(*trial(init()), "--out", tmp_path / "out", out=tmp_path / "out")

    assert (run.code, run.result["attempts"]) == (0, 1)
    assert [suite["spec"] for suite in run.result["suites"]] == [SPEC]
    assert "at the $0.40 that an attempt has cost you" in init().stdout
    assert CACHE_FOLDER not in repo.git("status", "--porcelain")


def test_the_key_and_the_program_are_those_of_the_configs_agent(repo, init):
    repo.commit(GREET | {CONFIG: "model: codex"})

    run = init()

    assert "with `codex` on PATH and OPENAI_API_KEY set" in run.stdout
    [step] = [
        s for s in yaml.safe_load((repo.path / WORKFLOW).read_text())["jobs"]["evals"]["steps"] if "env" in s
    ]
    assert step["env"] == {"OPENAI_API_KEY": "${{ secrets.OPENAI_API_KEY }}"}


@pytest.mark.parametrize(
    ("trigger", "is_named"),
    [("pull_request", True), ("{pull_request: {types: [opened, edited]}}", False), ("issue_comment", False)],
)
def test_an_older_workflow_that_would_miss_a_new_base_is_named(repo, cli, trigger, is_named):
    job = "{if: github.event.issue.pull_request, steps: [{uses: octo-org/caliper-ci@v1}]}"
    repo.commit({".github/workflows/old.yml": f"on: {trigger}\njobs: {{evals: {job}}}\n"})

    assert ("old.yml keeps the old verdict" in cli("init", cwd=repo.path).stdout) == is_named
