"""The part of GitHub's API that the action uses, on loopback, for real PyGithub to talk to."""

import itertools
import json
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tests.support import github_data
from tests.support.github_data import NUMBER, REPOSITORY
from tests.support.github_events import (
    issue_comment_event,
    merge_group_event,
    pull_request_event,
    push_event,
    workflow_run_event,
)
from tests.support.github_routes import FORBIDDEN, Reply, error_reply, route

__all__ = [
    "ACTIONS_BOT",
    "NUMBER",
    "REPOSITORY",
    "FakeGitHub",
    "issue_comment_event",
    "merge_group_event",
    "pull_request_event",
    "push_event",
    "workflow_run_event",
]

ACTIONS_BOT = "github-actions[bot]"


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    token: str
    json: dict | None


@dataclass
class Failure:
    reply: Reply
    method: str | None
    path: str | None
    times: float
    after_saving: bool


class FakeGitHub:
    """`with FakeGitHub() as github:` serves at `github.url`, and takes any token as `login`'s.

    `comments` holds comments as GitHub returns them, oldest first; `requests` holds all that was asked.
    A test fills `permissions` (login: "admin", "write" or "read") and `merge_bases` ((base, head): sha),
    and reads `statuses` (dicts, oldest first) and `reactions` ((comment id, content) pairs).
    Leaving the block raises if a reply did not fit GitHub's OpenAPI description.
    """

    def __init__(self, *, login=ACTIONS_BOT, read_only=False, prefix=""):
        self.login = login
        self.read_only = read_only
        self.comments = []
        self.pulls = {}
        self.permissions = {}
        self.merge_bases = {}
        self.runs, self.jobs = {}, {}
        self.statuses = []
        self.reactions = []
        self.requests = []
        self.prefix = prefix
        self._comment_ids = itertools.count(1)
        self._failures = []
        self._own_errors = []
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}{self.prefix}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
        if self._own_errors:
            raise self._own_errors[0]

    def add_comment(self, body, *, login=ACTIONS_BOT, repository=REPOSITORY, number=NUMBER):
        """`login=None` is a deleted account."""
        comment_id = next(self._comment_ids)
        comment = github_data.comment(
            self.url, repository=repository, number=number, comment_id=comment_id, login=login, body=body
        )
        self.comments.append(comment)
        return comment

    def delete_comment(self, comment_id):
        self.comments[:] = [comment for comment in self.comments if comment["id"] != comment_id]

    def add_pull(
        self,
        number=NUMBER,
        *,
        head_sha,
        base_sha,
        head_repository=REPOSITORY,
        author="contributor",
        draft=False,
        labels=(),
        state="open",
        base_branch="main",
    ):
        """Replaces any pull request of that number."""
        self.pulls[number] = github_data.pull(
            self.url,
            number=number,
            head_sha=head_sha,
            base_sha=base_sha,
            head_repository=head_repository,
            author=author,
            draft=draft,
            labels=labels,
            state=state,
            base_branch=base_branch,
        )
        return self.pulls[number]

    def start_run(self, run_id, head_sha, *, event="pull_request", workflow_id=1):
        """A run of one job, on a runner that is named after the run. A run of that id starts again."""
        url = f"{self.url}/repos/{REPOSITORY}/actions/runs/{run_id}"
        under_way = {"status": "in_progress", "conclusion": None}
        self.runs[run_id] = {
            **under_way,
            "id": run_id,
            "url": url,
            "jobs_url": f"{url}/jobs",
            "workflow_id": workflow_id,
            "event": event,
            "head_branch": github_data.BRANCH,
            "head_sha": head_sha,
            "run_started_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        }
        self.jobs[run_id] = [{**under_way, "name": "Skill evals", "runner_name": f"runner {run_id}"}]

    def end_run(self, run_id, conclusion):
        for each in (*self.jobs[run_id], self.runs[run_id]):
            each.update(status="completed", conclusion=conclusion)

    def fail(self, status, message="", *, method=None, path=None, times=1, headers=None, after_saving=False):
        """Answer the next matching requests with an error. Status 0 drops the connection."""
        reply = error_reply(status, message or (FORBIDDEN if status == 403 else "Server Error"), headers)
        self._failures.append(Failure(reply, method, path, times, after_saving))

    def rate_limit(self, *, status=403, retry_after=None, reset=None, **which):
        """The primary limit if `reset` (epoch seconds) is given, else the secondary one."""
        if reset is not None:
            headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(reset)}
            self.fail(status, "API rate limit exceeded for installation ID 1.", headers=headers, **which)
        else:
            headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
            self.fail(status, "You have exceeded a secondary rate limit.", headers=headers, **which)

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            try:
                reply = self._fail_or_route(request)
                if reply.schema:
                    github_data.check(reply.schema, reply.content)
            except Exception as error:
                self._own_errors.append(error)
                return error_reply(400, "The fake is broken")
            return reply

    def _fail_or_route(self, request):
        for failure in self._failures:
            if (
                failure.times
                and failure.method in (None, request.method)
                and failure.path in (None, request.path)
            ):
                failure.times -= 1
                if failure.after_saving:
                    route(self, request)
                return failure.reply
        return route(self, request)


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").partition(" ")[2]
        request = Request(
            self.command, url.path, dict(parse_qsl(url.query)), token, json.loads(sent or "null")
        )
        reply = self.server.github.answer(request)
        if reply.status == 0:
            return
        content = json.dumps(reply.content).encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": str(len(content)), **reply.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = _serve

    def log_message(self, *arguments):
        pass
