"""Reads a pull request's comments, and keeps one comment of ours there, edited in place."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from github import GithubException
from github.IssueComment import IssueComment
from github.Repository import Repository

from caliper_ci.documents.loose_json import text
from caliper_ci.github.client import Api
from caliper_ci.github.retries import is_rate_limit, is_transient

_ACTIONS_BOT = "github-actions[bot]"
_PERMISSION = "pull-requests: write"


def upsert_comment(
    api: Api, number: int, marker: str, revise: Callable[[str | None], str | None]
) -> str | None:
    """Writes our comment that starts with `marker`, and returns its address if there is one.

    `revise` is given its text, or None if there is none yet. It returns the new text, or None to leave it.
    """

    def find_then_write(repo: Repository) -> str | None:
        issue = repo.get_issue(number)
        ours = _first_of_ours(repo, list(issue.get_comments()), marker)
        body = revise(ours.body if ours else None)
        if ours is None:
            return None if body is None else issue.create_comment(body).html_url
        if body is not None and body != ours.body:
            ours.edit(body)
        return ours.html_url

    return api.call(find_then_write, doing=f"comment on {api.repository}#{number}", permission=_PERMISSION)


class Comment(NamedTuple):
    author: str
    body: str
    created: datetime
    updated: datetime


def read_comments(api: Api, number: int, marker: str) -> tuple[Comment | None, dict[int, Comment]]:
    """Returns our comment that starts with `marker`, and every comment by id."""

    def work(repo: Repository) -> tuple[Comment | None, dict[int, Comment]]:
        listed = list(repo.get_issue(number).get_comments())
        ours = _first_of_ours(repo, listed, marker)
        by_id = {
            c.id: Comment(c.user.login, c.body or "", c.created_at, c.updated_at) for c in listed if c.user
        }
        return by_id[ours.id] if ours else None, by_id

    return api.call(work, doing=f"read {api.repository}#{number}", permission=_PERMISSION)


def react(api: Api, number: int, comment_id: int, reaction: str) -> None:
    def work(repo: Repository) -> None:
        repo.get_issue(number).get_comment(comment_id).create_reaction(reaction)

    api.call(work, doing="react to a comment", permission=_PERMISSION)


def _first_of_ours(repo: Repository, comments: list[IssueComment], marker: str) -> IssueComment | None:
    """Finds the first marked comment by the token's owner. Anyone else could paste the marker."""
    marked = [comment for comment in comments if comment.user and (comment.body or "").startswith(marker)]
    authors = [comment.user.login for comment in marked]
    if not authors:
        return None
    login = _user_login(repo) or _bot_login(repo, authors)
    return marked[authors.index(login)] if login in authors else None


def _user_login(repo: Repository) -> str | None:
    """Returns None for the token of a workflow or an App, to which `GET /user` is closed."""
    try:
        return text(repo.requester.requestJsonAndCheck("GET", "/user")[1].get("login"))
    except GithubException as error:
        if error.status in (403, 404) and not is_rate_limit(error):
            return None
        raise


def _bot_login(repo: Repository, authors: list[str]) -> str:
    """Returns the login of an installation token, which only GraphQL tells."""
    try:
        _, reply = repo.requester.graphql_query("query { viewer { login } }", {})
    except GithubException as error:
        # Guessing during an outage would duplicate an App's comment, if there is one.
        if is_transient(error) and any(name.endswith("[bot]") and name != _ACTIONS_BOT for name in authors):
            raise
        return _ACTIONS_BOT
    login: str = reply["data"]["viewer"]["login"]
    return login.removesuffix("[bot]") + "[bot]"
