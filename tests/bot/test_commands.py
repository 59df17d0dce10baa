import pytest

from caliper_ci.bot.thread import parse_command
from tests.support.github_fake import merge_group_event
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec, task

WAVE = {"wave/SKILL.md": skill("wave"), "wave/wave.eval.yaml": spec()}
BASE = {SKILL: skill(), SPEC: spec(), CONFIG: "k: 1\nmax_attempts: 6\nthresholds: {min_success: 1}"} | WAVE
BREAK = {SKILL: skill(shell="echo goodbye")}


@pytest.mark.parametrize(
    ("body", "command"),
    [
        ("/caliper", ("help", "")),
        ("/caliper RERUN greet\r\nthanks", ("rerun", "greet")),
        ("/caliper accept it is\nintended", ("accept", "it is intended")),
        ("> /caliper accept x", None),
        ("/caliper-ci run", None),
    ],
)
def test_commands_are_read_only_at_the_start(body, command):
    assert parse_command(body) == command


@pytest.mark.parametrize(
    "options",
    [{"login": "contributor"}, {"login": "stranger"}, {"on_pull_request": False}, {"action": "edited"}],
)
def test_only_a_writers_new_comment_on_a_pull_request_counts(repo, jobs, github, options):
    repo.change(BASE, BREAK)

    assert jobs.comment("/caliper help", **options).code == 0
    assert (len(github.comments), github.reactions) == (1, [])


@pytest.mark.parametrize(
    ("body", "reply"),
    [
        ("/caliper help", "rerun [skill]"),
        ("/caliper frob", "no command"),
        ("/caliper accept", "Say why"),
        ("/caliper accept x", "nothing to accept"),
    ],
)
def test_a_command_is_acknowledged_and_answered(repo, jobs, github, body, reply):
    repo.change(BASE, BREAK)

    jobs.comment(body)

    assert github.reactions == [(jobs.last_comment["id"], "eyes")]
    assert reply in github.comments[-1]["body"]


def test_an_accepted_regression_stops_gating_while_the_acceptance_stands(repo, jobs, github, model):
    repo.change(BASE, BREAK)
    jobs.inputs = {"status": "true"}
    assert (jobs.pull_request().code, jobs.status) == (3, "failure")

    accepted = jobs.comment("/caliper accept goodbye is the new hello")
    assert (accepted.code, accepted.result["attempts"], jobs.status) == (0, 0, "success")
    assert ("Accepted by maintainer" in jobs.report, "**Greets**" in jobs.report) == (True, True)

    queued = jobs.run("merge_group", merge_group_event(jobs.head, repo.git("rev-parse", "main")), "change")
    assert (queued.code, queued.result["attempts"]) == (0, 0)

    github.permissions["maintainer"] = "read"
    assert jobs.pull_request().code == 3
    github.permissions["maintainer"] = "write"
    assert jobs.pull_request().code == 0
    github.delete_comment(jobs.last_comment["id"])
    assert (jobs.pull_request().code, jobs.status) == (3, "failure")


def test_a_rerun_of_one_skill_keeps_the_others_verdict_and_writes_no_cache(repo, jobs, model, tmp_path):
    repo.change(BASE, BREAK | {"wave/SKILL.md": skill("wave", "echo hello there")})
    jobs.pull_request()
    jobs.inputs = {"status": "true", "cache": tmp_path / "cache"}

    run = jobs.comment("/caliper rerun wave")

    assert (run.code, run.result["attempts"], len(run.result["suites"]), jobs.status) == (3, 2, 2, "failure")
    assert "maintainer asked for fresh attempts on wave" in jobs.report
    assert not (tmp_path / "cache").exists()


def test_a_push_after_a_rerun_does_not_bring_the_old_verdict_back(repo, jobs, model, tmp_path):
    repo.change(BASE, {SKILL: skill(shell="echo hello there")})
    jobs.inputs = {"cache": tmp_path / "cache"}
    model.flakiness = 1
    assert jobs.pull_request().code == 3
    model.flakiness = 0
    assert jobs.comment("/caliper rerun").code == 0

    for text in ("once", "twice"):
        repo.commit({"README.md": text})
        run = jobs.pull_request()
        assert (run.code, run.result["attempts"], "`/caliper rerun` stands" in jobs.report) == (0, 0, True)

    repo.commit({SPEC: spec(task(), task("Also", "Greet a second visitor."))})
    run = jobs.pull_request()
    assert (run.code, run.result["saved_attempts"]) == (0, 0)
