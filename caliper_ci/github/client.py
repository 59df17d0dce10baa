"""Calls GitHub's API through PyGithub, with retries, and with errors that say what to do."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import requests
from github import Auth, Github, GithubException
from github.Repository import Repository

from caliper_ci.documents.loose_json import mapping, mappings
from caliper_ci.errors import Cancelled
from caliper_ci.github.retries import is_rate_limit, retrying

Value = TypeVar("Value")


class GitHubError(Exception):
    """A call of the API failed. The message gives the cause and the fix, and never the token."""


@dataclass(frozen=True)
class Api:
    url: str
    token: str = field(repr=False)
    repository: str
    sleep: Callable[[float], None] = time.sleep

    def call(self, work: Callable[[Repository], Value], *, doing: str, permission: str) -> Value:
        """Runs `work`, retrying all of it, so it must check for an earlier write before it makes one.

        `doing` ("list pull requests") and the `permission` that it needs go into the error's message.
        """
        if not re.fullmatch(r"[!-~]+", self.token.strip()):
            raise GitHubError(
                "The GitHub token is empty or malformed. Remove the `github-token` input to use the "
                "workflow's own token, or check the secret that it names."
            )
        try:
            with self._client() as client:
                return retrying(self.sleep)(work, client.get_repo(self.repository))
        except Cancelled:  # a signal came during the call
            raise
        # Beside its own exceptions, PyGithub raises assertion, type and JSON errors on odd replies.
        except Exception as error:
            raise GitHubError(self._explain(error, doing, permission)) from error

    def _client(self) -> Github:
        # PyGithub's own retry repeats a POST that GitHub may have saved. Our few writes need no throttling.
        return Github(
            auth=Auth.Token(self.token.strip()),
            base_url=self.url.rstrip("/"),
            retry=None,
            per_page=100,
            lazy=True,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )

    def _explain(self, error: Exception, doing: str, permission: str) -> str:
        kind = type(error).__name__
        if isinstance(error, requests.RequestException):
            return (
                f"Could not reach GitHub at {self.url} ({kind}). "
                "Check the runner's network and GITHUB_API_URL, then run the job again."
            )
        if not isinstance(error, GithubException):
            return f"{self.url} did not answer as GitHub's API does ({kind}). Check GITHUB_API_URL."

        answer = _quote(error)
        if is_rate_limit(error):
            return f"GitHub's rate limit outlasts our wait ({answer}). Run the job again later."
        if error.status == 401:
            fix = "Check that the `github-token` input has not expired."
            return f"GitHub rejected the token ({answer}). {fix}"
        if error.status == 403:
            return (
                f"The token may not {doing} ({answer}). Add `{permission}` to the workflow's `permissions`. "
                "A fork's pull request gets a read-only token whatever they say; read its job summary."
            )
        if error.status == 404:
            return f"GitHub cannot find what it takes to {doing} ({answer}). Check the token's access."
        if error.status >= 500:
            return f"GitHub kept failing ({answer}). Run the job again later."
        return f"GitHub refused to let us {doing} ({answer}). Read the report in the job summary."


def _quote(error: GithubException) -> str:
    """Returns the status and GitHub's own words, in one short line."""
    reply = mapping(error.data)
    parts = [reply, *mappings(reply.get("errors"))]
    words = ": ".join(str(part["message"]) for part in parts if "message" in part)
    return " ".join(f"{error.status} {words}".split())[:200]
