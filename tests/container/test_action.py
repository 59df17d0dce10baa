"""The whole product: act, the real image and the real agent, with a scripted model and a GitHub fake."""

import pytest

from caliper_ci.rehearsal.server import RehearsalServer
from tests.container.act import TOKEN, run_job
from tests.support.github_fake import FakeGitHub
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec, task

pytestmark = pytest.mark.container

GREET = {SKILL: skill(shell="touch done"), SPEC: spec(task(script="open('done')")), CONFIG: GATED}


@pytest.fixture
def agents(tmp_path):
    folder = tmp_path / "agents"
    folder.mkdir()
    folder.chmod(0o755)
    return folder


@pytest.fixture
def github():
    with FakeGitHub() as fake:
        yield fake


@pytest.fixture
def push(engine, image, repo, agents, github):
    """Run the workflow, as a push to the pull request would."""
    with RehearsalServer() as model:
        yield lambda: run_job(
            engine, repo.path, github_url=github.url, model_url=model.url, agents=agents, with_socket=True
        )


def test_a_regression_fails_the_check_and_its_fix_updates_the_comment(push, repo, agents, github):
    repo.change(GREET, {SKILL: skill()})
    broken = push()

    assert (broken.passed, broken.action_exit_code, broken.outputs["exit-code"]) == (False, 3, "3")
    assert int(broken.outputs["attempts"]) > 0
    assert list(agents.glob("claude-code-*/node_modules/.bin/claude"))
    [comment] = github.comments
    failing_body = comment["body"]
    assert failing_body.startswith("<!-- caliper-ci -->")
    assert "makes 1 task worse" in failing_body
    assert broken.outputs["comment-url"] == comment["html_url"]
    assert {request.token for request in github.requests} == {TOKEN}

    repo.commit({SKILL: skill(shell="echo > done")})
    fixed = push()

    assert (fixed.passed, fixed.outputs["exit-code"]) == (True, "0")
    assert fixed.outputs["verdict"] != broken.outputs["verdict"]
    [comment] = github.comments
    assert comment["body"] != failing_body
    assert fixed.outputs["comment-url"] == broken.outputs["comment-url"]


def test_a_change_to_no_skill_passes_with_no_agent_and_no_comment(push, repo, agents, github):
    repo.change(GREET, {"NOTES.md": "Not a skill.\n"})

    job = push()

    assert (job.passed, job.outputs["exit-code"], job.outputs["attempts"]) == (True, "0", "0")
    assert list(agents.iterdir()) == []
    assert github.comments == []
