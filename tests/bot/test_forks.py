"""Forks, which have no key and a token that cannot write, and Dependabot, which may have both."""

import pytest

from caliper_ci.bot.thread import State
from caliper_ci.results.result import Verdict
from tests.support.github_fake import REPOSITORY, workflow_run_event
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec

GREET = {SKILL: skill(), SPEC: spec(), CONFIG: GATED}
EDIT = {SKILL: skill(shell="true")}
FORK = {"head_repository": "contributor/fork"}
DEPENDABOT = {"author": "dependabot[bot]"}


def report_for(jobs, head=None):
    jobs.publish()
    origin = {
        "head_repository": jobs.pull.get("head_repository", REPOSITORY),
        "actor": jobs.pull.get("author", "x"),
    }
    return jobs.run("workflow_run", workflow_run_event(head or jobs.head, **origin), status="true")


@pytest.mark.parametrize("pull", [FORK, DEPENDABOT])
@pytest.mark.parametrize(("status", "code"), [("false", 2), ("true", 0)])
def test_their_own_run_gives_the_plan_and_the_command_in_the_summary(repo, jobs, github, pull, status, code):
    repo.change(GREET, EDIT)
    jobs.pull, github.read_only = pull, True

    run = jobs.pull_request(status=status)

    assert (run.code, github.comments, github.statuses) == (code, [], [])
    assert f"/caliper run {jobs.head}\n" in run.summary
    assert "5 attempts if nothing looks worse: \\$1.25 at a guessed \\$0.25 each." in run.summary
    assert ("::notice::" in run.stdout, "::warning::" in run.stdout) == (True, False)


@pytest.mark.parametrize("pull", [FORK, DEPENDABOT])
@pytest.mark.parametrize(
    ("change", "status", "comments"),
    [(EDIT, "pending", 1), ({"README.md": ""}, "success", 0), ({SPEC: "["}, "failure", 1)],
)
def test_a_workflow_run_step_reports_for_them(repo, jobs, github, pull, change, status, comments):
    repo.change(GREET, change)
    jobs.pull = pull

    report_for(jobs)

    assert (jobs.status, len(github.comments)) == (status, comments)


@pytest.mark.parametrize(("pull", "head"), [({}, None), (FORK, "1" * 40)])
def test_it_leaves_other_pull_requests_and_older_commits_alone(repo, jobs, github, pull, head):
    repo.change(GREET, EDIT)
    jobs.pull = pull

    assert (report_for(jobs, head).code, github.statuses, github.comments) == (0, [], [])


def test_a_change_not_worth_measuring_can_be_accepted_until_the_skill_changes(repo, jobs):
    repo.change(GREET, EDIT)
    jobs.pull, jobs.inputs = FORK, {"status": "true"}
    report_for(jobs)

    jobs.comment("/caliper accept only a typo")
    assert (jobs.status, "maintainer accepted greet, until it changes: “only a typo”" in jobs.report) == (
        "success",
        True,
    )

    repo.commit({"README.md": "more"})
    report_for(jobs)
    assert jobs.status == "success"

    repo.commit({SKILL: skill(shell="false")})
    report_for(jobs)
    assert jobs.status == "pending"


def test_a_forks_code_runs_only_in_docker_and_only_once_a_maintainer_names_the_commit(
    repo, jobs, github, env, model
):
    repo.change(GREET | {CONFIG: "sandbox: local"}, EDIT)
    jobs.pull, jobs.inputs = FORK, {"status": "true"}
    env.update(DOCKER_HOST=f"unix://{repo.path}/no.sock")

    for refused in ("/caliper rerun", f"/caliper run {jobs.head[:12]}"):
        jobs.comment(refused)
        assert (jobs.head in github.comments[-1]["body"], github.statuses) == (True, [])

    run = jobs.comment(f"/caliper run {jobs.head}")
    assert (run.code, run.result["attempts"], jobs.status) == (2, 0, "error")
    assert "docker" in run.result["problems"][0]["cause"].lower()


@pytest.mark.parametrize(("held_keys", "verdict_stands"), [(("a",), True), (("a", "new"), False)])
def test_a_wait_hides_a_verdict_only_if_it_is_for_other_suites(held_keys, verdict_stands):
    verdict = State(head="1", started=1, verdict=Verdict.PASSED, keys=("a",))
    wait = State(head="1", started=2, verdict=Verdict.HELD, keys=held_keys)

    assert (verdict.supersedes(wait), wait.supersedes(verdict)) == (verdict_stands, False)


def test_an_acceptance_does_not_cover_a_report_that_came_after_it(repo, jobs, github):
    repo.change(GREET, EDIT)
    jobs.pull, jobs.inputs = FORK, {"status": "true"}
    report_for(jobs)
    github.comments[0]["updated_at"] = "2099-01-01T00:00:00Z"

    jobs.comment("/caliper accept only a typo")

    assert (jobs.status, "repeat the command" in github.comments[-1]["body"]) == ("pending", True)


def test_dependabots_own_run_posts_its_plan_with_the_token_that_the_workflow_asks_for(repo, jobs):
    repo.change(GREET, EDIT)
    jobs.pull = DEPENDABOT

    jobs.pull_request(status="true")

    assert (jobs.status, "Dependabot secret" in jobs.report) == ("pending", True)


@pytest.mark.parametrize(
    ("key", "code", "status"), [(None, 3, "failure"), ("sk-revoked-0123456789", 2, "error")]
)
def test_with_a_key_dependabot_is_measured_and_the_bot_leaves_its_verdict(
    repo, jobs, github, env, model, key, code, status
):
    repo.change(GREET | {CONFIG: "k: 1\nthresholds: {min_success: 1}"}, EDIT)
    jobs.pull = DEPENDABOT
    env["ANTHROPIC_API_KEY"] = key or env["ANTHROPIC_API_KEY"]
    assert (jobs.pull_request(status="true").code, jobs.status) == (code, status)
    before = (jobs.report, list(github.statuses))
    del env["ANTHROPIC_API_KEY"]

    report_for(jobs)

    assert (jobs.report, github.statuses) == before


@pytest.mark.parametrize(
    ("variables", "is_planned"),
    [
        ({"CALIPER_CI_SHARDS_HAVE_A_KEY": "true"}, True),
        ({"CALIPER_CI_SHARDS_HAVE_A_KEY": "false"}, False),
        ({"AWS_ACCESS_KEY_ID": "dummy"}, True),
        ({"CLAUDE_CODE_USE_BEDROCK": "1"}, False),
        ({"CLAUDE_CODE_OAUTH_TOKEN": "dummy"}, True),
        ({"CLAUDE_CODE_OAUTH_TOKEN": ""}, False),
    ],
)
def test_dependabots_shards_start_only_if_they_will_have_credentials(repo, jobs, env, variables, is_planned):
    repo.change(GREET, EDIT)
    jobs.pull = DEPENDABOT
    env.update(variables)

    assert (jobs.pull_request(shards=8).outputs["shards"] != "[]") == is_planned


@pytest.mark.parametrize("cloud", ["BEDROCK", "VERTEX"])
@pytest.mark.parametrize(("change", "verdict"), [(EDIT, "held"), ({"README.md": ""}, "nothing_to_run")])
def test_a_fork_needs_no_clouds_credentials(repo, jobs, env, cloud, change, verdict):
    repo.change(GREET, change)
    jobs.pull = FORK
    env[f"CLAUDE_CODE_USE_{cloud}"] = "1"

    assert jobs.pull_request().outputs["verdict"] == verdict
