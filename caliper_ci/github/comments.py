"""Keep one comment on a pull request, edited in place."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from github import Github, GithubException
from github.IssueComment import IssueComment

from caliper_ci.github.client import Api
from caliper_ci.github.retries import is_rate_limit, is_transient

_ACTIONS_BOT = "github-actions[bot]"


def upsert_comment(
    api: Api, number: int, marker: str, revise: Callable[[str | None], str | None]
) -> str | None:
    """Write our comment that starts with `marker`, and return its address if there is one.

    `revise` is given its text, or None if there is none yet. It returns the new text, or None to leave it.
    """

    def find_then_write(client: Github) -> str | None:
        issue = client.get_repo(api.repository).get_issue(number)
        ours = _first_of_ours(client, _marked(list(issue.get_comments()), marker))
        body = revise(ours.body if ours else None)
        if ours is None:
            return None if body is None else issue.create_comment(body).html_url
        if body is not None and body != ours.body:
            ours.edit(body)
        return ours.html_url

    return api.call(
        find_then_write, doing=f"comment on {api.repository}#{number}", permission="pull-requests: write"
    )


class Comment(NamedTuple):
    author: str
    body: str
    created: datetime
    updated: datetime


def read_comments(api: Api, number: int, marker: str) -> tuple[Comment | None, dict[int, Comment]]:
    """Our comment, and every comment by id."""

    def work(client: Github) -> tuple[Comment | None, dict[int, Comment]]:
        listed = list(client.get_repo(api.repository).get_issue(number).get_comments())
        ours = _first_of_ours(client, _marked(listed, marker))
        by_id = {
            c.id: Comment(c.user.login, c.body or "", c.created_at, c.updated_at) for c in listed if c.user
        }
        return by_id[ours.id] if ours else None, by_id

    return api.call(work, doing=f"read {api.repository}#{number}", permission="pull-requests: write")


def react(api: Api, number: int, comment_id: int, reaction: str) -> None:
    def work(client: Github) -> None:
        client.get_repo(api.repository).get_issue(number).get_comment(comment_id).create_reaction(reaction)

    api.call(work, doing="react to a comment", permission="pull-requests: write")


def _marked(comments: list[IssueComment], marker: str) -> list[IssueComment]:
    return [comment for comment in comments if (comment.body or "").startswith(marker)]


def _first_of_ours(client: Github, marked: list[IssueComment]) -> IssueComment | None:
    """Anyone can paste the marker, so the author must be the token's owner too."""
    authors = [comment.user.login if comment.user else "" for comment in marked]
    if not authors:
        return None
    login = _user_login(client) or _bot_login(client, authors)
    return marked[authors.index(login)] if login in authors else None


def _user_login(client: Github) -> str | None:
    """None for the token of a workflow or an App, to which `GET /user` is closed."""
    try:
        return client.get_user().login
    except GithubException as error:
        if error.status in (403, 404) and not is_rate_limit(error):
            return None
        raise


def _bot_login(client: Github, authors: list[str]) -> str:
    """Only GraphQL tells an installation token whose it is."""
    try:
        _, reply = client.requester.graphql_query("query { viewer { login } }", {})
    except GithubException as error:
        # Guessing during an outage would duplicate an App's comment, if there is one.
        if is_transient(error) and any(name.endswith("[bot]") and name != _ACTIONS_BOT for name in authors):
            raise
        return _ACTIONS_BOT
    login: str = reply["data"]["viewer"]["login"]
    return login.removesuffix("[bot]") + "[bot]"
