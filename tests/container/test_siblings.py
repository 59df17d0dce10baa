"""Where attempts run inside the action: beside its container if it has the engine's socket, else in it."""

import time

import pytest

from caliper_ci.rehearsal.server import RehearsalServer
from caliper_ci.sandbox.docker.engine import LABEL
from tests.container.act import run_job
from tests.support.github_fake import FakeGitHub
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec, task

pytestmark = pytest.mark.container

# act keeps the checkout at its path on the host. Of the model key only the name is printed, if it is seen.
LOOK = (
    "{ grep -l extraheader /tmp/*/workspace/.git/config; find /run/ -name docker.sock -writable;"
    " env | grep dummy- | cut -d= -f1; grep -l dummy- /proc/*/environ; echo looked; } >> found 2> /dev/null"
)
NOTHING_FOUND = f"""
import os
os.system({LOOK!r})
assert open("found").read().split() == ["looked"] * 3, open("found").read()
"""


@pytest.mark.parametrize(("with_socket", "isolation"), [(True, "docker"), (False, "another uid")])
def test_skill_hook_and_assert_reach_the_model_and_nothing_of_the_job(
    engine, image, repo, with_socket, isolation
):
    evals = spec(task(setup=LOOK, script=NOTHING_FOUND, expect='It says "hello".'))
    # With no engine a box has no network of its own, which the base has to accept.
    config = "k: 1\nthresholds: {min_success: 1}" + ("" if with_socket else "\nnetwork: open")
    repo.change(
        {SKILL: skill(shell=f"{LOOK}; echo hello"), SPEC: evals, CONFIG: config},
        {SKILL: skill(shell=f"{LOOK}; echo hello there")},
    )
    since = str(time.time())

    with FakeGitHub() as github, RehearsalServer() as model:
        job = run_job(engine, repo.path, github_url=github.url, model_url=model.url, with_socket=with_socket)

    [comment] = github.comments
    assert (job.passed, job.outputs["attempts"]) == (True, "2"), comment["body"]
    assert f"isolation: {isolation} " in comment["body"]
    assert ("No Docker socket is mounted" in comment["body"]) != with_socket
    ours = ["--filter", f"label={LABEL}"]
    events = engine.docker(
        "events", "--since", since, "--until", time.time(), "--filter", "event=start", *ours
    )
    # For the load check, one to try its sandbox out and one for the head. For the evals, one to try the
    # sandbox out and one to try the judge, then one for each arm and for its judge.
    assert len(events.stdout.splitlines()) == (8 if with_socket else 0)
    assert engine.docker("ps", "--all", "--quiet", *ours).stdout == ""
