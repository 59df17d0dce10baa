"""Pull requests that change only the config, and the trend that scheduled runs leave."""

import json

import pytest

from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec

GREET = {SKILL: skill(), SPEC: spec()}
OLD, NEW = "claude-sonnet-4-5", "claude-haiku-4-5"


@pytest.fixture
def models_asked(model):
    """The names that reach the scripted model. Under the new name, it says goodbye for hello."""
    asked, reply_to = set(), model.reply_to

    def reply(path, request):
        asked.add(request["model"])
        if request["model"] == NEW:
            request = json.loads(json.dumps(request).replace("echo hello", "echo goodbye"))
        return reply_to(path, request)

    model.reply_to = reply
    return asked


def test_removing_the_config_gets_a_comment_that_links_to_the_run_and_the_manual(repo, jobs, env):
    repo.change(GREET | {CONFIG: GATED}, {CONFIG: None})
    env.update(GITHUB_ACTION_REPOSITORY="some/caliper-ci", GITHUB_ACTION_REF="v1")

    run = jobs.pull_request()

    assert run.code == 0
    assert "### ⚠️ This change loosens the check: `regressions`" in jobs.report
    assert "/actions/runs/100)" in jobs.report
    assert "(https://github.com/some/caliper-ci/blob/v1/docs/troubleshooting.md)" in jobs.report


def test_a_writers_new_model_is_held_against_the_old_and_then_is_the_baseline(
    repo, jobs, models_asked, tmp_path
):
    repo.change(GREET | {CONFIG: f"{GATED}model: {OLD}"}, {CONFIG: f"model: {NEW}"})
    jobs.pull, jobs.inputs = {"author": "maintainer"}, {"cache": tmp_path / "cache"}

    run = jobs.pull_request()

    assert (run.code, run.tasks["Greets"]["diagnosis"]["cause"]) == (3, "model")
    assert f"The move to claude-code:{NEW} makes 1 task worse" in jobs.report.replace("\u2060", "")
    assert {OLD, NEW} <= models_asked
    assert jobs.pull_request().result["attempts"] == 0

    repo.git("switch", "main")
    repo.git("merge", "change")
    repo.git("switch", "change")
    repo.commit({SKILL: skill(shell="echo hello again")})
    base = jobs.pull_request(k=1).tasks["Greets"]["base"]
    assert (base["cached"], base["passed"]) == (1, 0)


@pytest.mark.parametrize("by_command", [False, True])
def test_a_model_named_by_an_author_with_no_write_access_is_never_called(
    repo, jobs, models_asked, by_command
):
    repo.change(GREET | {CONFIG: f"{GATED}model: {OLD}"}, {CONFIG: f"{GATED}model: {NEW}"})
    jobs.pull = {"author": "contributor"}

    run = jobs.comment(f"/caliper run {jobs.head}") if by_command else jobs.pull_request()

    assert (run.code, models_asked) == (0, set())
    assert "Not tested: the new model" in jobs.report
    assert "no write access" in jobs.report


def test_a_scheduled_runs_summary_shows_when_a_suite_got_worse(repo, jobs, model, tmp_path):
    jobs.inputs = {"cache": tmp_path / "cache", "k": 1}
    commits, summaries = [], []
    for files in (GREET, {SKILL: skill(shell="echo goodbye")}, {"README.md": ""}):
        commits.append(repo.commit(files)[:7])
        summaries.append(jobs.run("schedule", {}).summary)

    first, second, third = commits
    assert "| Trend |" not in summaries[0]
    assert f"| greet | █▁▁ | 100% ({first}) → 0% ({second}) → 0% ({third}) |" in summaries[2]
    assert f"between {first} and {second}. Changed then: the skill." in summaries[2]


def test_removed_tasks_alone_keep_no_fork_waiting(repo, jobs):
    repo.change(GREET | {CONFIG: GATED}, {SKILL: skill(shell="true"), SPEC: None})
    jobs.pull = {"head_repository": "contributor/fork"}

    run = jobs.pull_request()

    assert (run.code, run.outputs["verdict"]) == (0, "nothing_to_run")
    assert "The removed tasks were not run" in run.summary
