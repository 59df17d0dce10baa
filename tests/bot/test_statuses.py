"""The commit status is never left at "Running"."""

import pytest

from caliper_ci.bot.bot import Bot, Target
from caliper_ci.bot.step import Step
from caliper_ci.bot.thread import State
from caliper_ci.errors import Cancelled
from tests.support.github_fake import NUMBER, REPOSITORY
from tests.support.repos import SKILL, SPEC, skill, spec, task

GREET = {SKILL: skill(), SPEC: spec()}


@pytest.mark.parametrize("name", ["🐛 bugs", "🐛" * 200], ids=["short", "long"])
def test_names_that_github_would_refuse_are_respelt(repo, jobs, github, model, name):
    repo.change({SKILL: skill(shell="echo goodbye"), SPEC: spec(task(name))}, {SKILL: skill(shell="true")})

    jobs.pull_request(status="true", comment_id="𠮷", k=1, must_pass=name)

    last = github.statuses[-1]
    assert (last["state"], last["context"]) == ("failure", "caliper-ci/u20bb7")
    assert last["description"].startswith("greet misses `must_pass`: \N{REPLACEMENT CHARACTER}")


def test_the_state_is_set_alone_if_the_rest_is_refused(repo, jobs, github, env):
    repo.change(GREET, {"README.md": ""})
    env["GITHUB_SERVER_URL"] = "no-scheme"

    jobs.pull_request(status="true")

    assert [(status["state"], status["target_url"]) for status in github.statuses] == [
        ("pending", None),
        ("success", None),
    ]


@pytest.fixture
def evaluate(repo, github):
    def with_run(run):
        head = repo.commit(GREET)
        environ = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY, "INPUT_STATUS": "true"}
        step = Step(environ | {"GITHUB_WORKSPACE": str(repo.path), "INPUT_GITHUB-TOKEN": "t"})
        bot = Bot(step, lambda job, out: run(head), print)
        bot.evaluate(
            Target(head, bot.thread(NUMBER)), lambda checkout: step.job(checkout.between(None, head))
        )

    return with_run


def test_a_cancelled_run_says_so(evaluate, github):
    def cancel(head):
        raise Cancelled

    evaluate(cancel)

    assert [status["state"] for status in github.statuses] == ["pending", "error"]


def test_a_cancelled_run_leaves_a_newer_runs_status(evaluate, github):
    def be_overtaken(head):
        github.add_comment("<!-- caliper-ci -->" + State(head=head, started=2**40).line())
        raise Cancelled

    evaluate(be_overtaken)

    assert [status["state"] for status in github.statuses] == ["pending"]


def test_a_crash_while_reporting_says_so(evaluate, github):
    with pytest.raises(AttributeError):
        evaluate(lambda head: "no result")

    assert [status["state"] for status in github.statuses] == ["pending", "error"]
