"""The workflows that we hand to users, run as they are written."""

import json

import pytest

from caliper_ci.rehearsal.server import RehearsalServer
from tests.container.hosted import Hosted
from tests.support.github_fake import FakeGitHub, workflow_run_event
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec, task
from tests.test_recipes import recipe

pytestmark = pytest.mark.container

GREET = {
    SKILL: skill(shell="echo hello > said"),
    SPEC: spec(task(script="assert open('said').read() == 'hello\\n'")),
}
BREAK = {SKILL: skill(shell="echo goodbye > said")}


@pytest.fixture
def hosted(engine, image, repo, tmp_path_factory):
    with FakeGitHub() as github, RehearsalServer() as model:
        yield Hosted(engine, repo.path, github, model, tmp_path_factory.mktemp("store"))


def result(hosted, artifact="caliper-ci-1"):
    return json.loads((hosted.artifact(artifact) / "result.json").read_text())


def test_from_init_to_a_red_check_to_a_green_one(hosted, repo, cli):
    repo.commit(GREET)
    assert cli("init", cwd=repo.path).code == 0
    repo.change({}, BREAK)

    assert not hosted.push()
    [comment] = hosted.github.comments
    assert (result(hosted)["exit_code"], "makes 1 task worse" in comment["body"]) == (3, True)
    assert "isolation: docker" in comment["body"]
    assert not hosted.edit_title()
    assert (result(hosted)["exit_code"], result(hosted)["attempts"]) == (3, 0)

    repo.commit({SKILL: skill(shell="echo hello | tee said")})
    assert hosted.push()
    [comment] = hosted.github.comments
    assert "Earlier red verdicts" in comment["body"]
    # The red run's cache held the base.
    assert (result(hosted)["attempts"], result(hosted)["saved_attempts"]) == (4, 1)


def test_a_fork_waits_is_run_in_docker_on_request_and_is_accepted(hosted, repo, cli):
    hosted.provide_agents()
    repo.commit(GREET)
    assert cli("init", "--bot", cwd=repo.path).code == 0
    repo.change({}, BREAK)
    head, _ = hosted.open_pull(head_repository="contributor/fork")
    github = hosted.github

    def status():
        assert github.statuses[-1]["sha"] == head
        return github.statuses[-1]["state"]

    hosted.run("workflow_run", workflow_run_event(head, head_repository="contributor/fork"))
    assert status() == "pending"
    assert f"/caliper run {head}" in github.comments[0]["body"]

    # The action would ask GitHub about the author a second time.
    hosted.comment(f"/caliper run {head}", login="stranger")
    assert sum("/stranger/" in request.path for request in github.requests) == 1

    hosted.comment(f"/caliper run {head}")
    assert status() == "failure"
    assert "isolation: docker" in github.comments[0]["body"]
    assert not (hosted.store / "caches").exists()

    hosted.comment("/caliper accept goodbye is intended")
    assert status() == "success"


def test_the_sharded_workflow_gives_one_verdict(hosted, repo):
    hosted.provide_agents()
    wave = {"wave/SKILL.md": skill("wave"), "wave/wave.eval.yaml": spec(task(activates=["wave"]))}
    files = {
        ".github/workflows/caliper-ci.yml": recipe("sharded"),
        CONFIG: "k: 1\nthresholds: {min_success: 1}",
    }
    repo.change(GREET | wave | files, BREAK | {"wave/SKILL.md": skill("wave", "echo hello there")})

    assert not hosted.push()
    [comment] = hosted.github.comments
    assert "min_success" in comment["body"]
    merged = result(hosted, "caliper-ci-result..1")
    assert (merged["exit_code"], len(merged["suites"])) == (3, 2)

    assert not hosted.edit_title()
    repeated = result(hosted, "caliper-ci-result..1")
    assert (repeated["exit_code"], repeated["attempts"]) == (3, 0)
