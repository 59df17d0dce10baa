"""Runs `action` as a job would: on a shallow checkout, with a real event and the GitHub fake."""

import itertools
import json
import re

import pytest

from tests.support import github_fake as fake
from tests.support.github_fake import NUMBER, REPOSITORY, FakeGitHub
from tests.support.repos import Repo


class Jobs:
    def __init__(self, repo, cli, env, github, folders):
        self.repo, self.cli, self.env, self.github, self.folders = repo, cli, env, github, folders
        self.inputs, self.pull = {}, {}
        self._run_ids = itertools.count(100)
        github.permissions.update(maintainer="write", contributor="read")

    @property
    def head(self):
        return self.repo.git("rev-parse", "change")

    @property
    def report(self):
        [comment] = [c for c in self.github.comments if c["body"].startswith("<!-- caliper-ci -->")]
        return comment["body"]

    @property
    def status(self):
        own = [status for status in self.github.statuses if status["sha"] == self.head]
        return own[-1]["state"] if own else None

    def publish(self):
        """What GitHub does when the branch is pushed. Returns the base as the event would give it."""
        repo, base = self.repo, self.pull.get("base_branch", "main")
        repo.git("switch", "--detach", base)
        repo.git("merge", "--no-ff", "--no-edit", "change")
        repo.git("update-ref", f"refs/pull/{NUMBER}/merge", "HEAD")
        repo.git("switch", "change")
        stale_base = repo.git("merge-base", base, "change")
        self.github.add_pull(head_sha=self.head, base_sha=stale_base, **self.pull)
        return stale_base

    def pull_request(self, check_out=f"refs/pull/{NUMBER}/merge", **inputs):
        event = fake.pull_request_event(self.head, self.publish(), **self.pull)
        return self.run("pull_request", event, check_out, **inputs)

    def edit(self, changes, check_out=f"refs/pull/{NUMBER}/merge", **inputs):
        event = fake.pull_request_event(self.head, self.publish(), **self.pull)
        return self.run("pull_request", event | {"action": "edited", "changes": changes}, check_out, **inputs)

    def comment(self, body, login="maintainer", **options):
        self.publish()
        self.last_comment = self.github.add_comment(body, login=login)
        return self.run("issue_comment", fake.issue_comment_event(self.last_comment, **options))

    def check_out(self, folder, ref):
        workspace = Repo(folder)
        workspace.git("remote", "add", "origin", self.repo.path.as_uri())
        workspace.git("fetch", "--depth=1", "origin", ref)
        workspace.git("checkout", "FETCH_HEAD")

    def run(self, name, event, check_out="main", run_id=None, **inputs):
        job, run_id = self.folders.mktemp("job"), run_id or next(self._run_ids)
        if name == "pull_request":
            self.github.start_run(run_id, event["pull_request"]["head"]["sha"])
        self.workspace = job / "w"
        self.check_out(self.workspace, check_out)
        (job / "event.json").write_text(json.dumps(event))
        for output in ("outputs", "summary"):
            (job / output).touch()
        for variable in [variable for variable in self.env if variable.startswith("INPUT_")]:
            del self.env[variable]
        given = {"github_token": "t", **self.inputs, **inputs}
        self.env.update(
            {f"INPUT_{key.upper().replace('_', '-')}": str(value) for key, value in given.items()},
            GITHUB_EVENT_NAME=name,
            GITHUB_EVENT_PATH=str(job / "event.json"),
            GITHUB_WORKSPACE=str(job / "w"),
            GITHUB_REPOSITORY=REPOSITORY,
            GITHUB_API_URL=self.github.url,
            GITHUB_RUN_ID=str(run_id),
            RUNNER_NAME=f"runner {run_id}",
            GITHUB_OUTPUT=str(job / "outputs"),
            GITHUB_STEP_SUMMARY=str(job / "summary"),
        )
        run = self.cli("action", out=job / "w" / given.get("out", "caliper-ci-out"))
        if name == "pull_request":
            self.github.end_run(run_id, "failure" if run.code else "success")
        run.summary = (job / "summary").read_text()
        outputs = re.finditer(r"(.+)<<(\w+)\n(.*)\n\2\n", (job / "outputs").read_text())
        run.outputs = {match[1]: match[3] for match in outputs}
        return run


@pytest.fixture
def github():
    """At the address that Enterprise Server has, which differs from github.com's only by its prefix."""
    with FakeGitHub(prefix="/api/v3") as server:
        yield server


@pytest.fixture
def jobs(repo, cli, env, github, tmp_path_factory):
    return Jobs(repo, cli, env, github, tmp_path_factory)


@pytest.fixture
def action(jobs):
    return jobs.pull_request
