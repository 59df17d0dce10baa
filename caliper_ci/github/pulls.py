"""Pull requests, permissions and commit statuses."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from github import GithubException, UnknownObjectException
from github.Repository import Repository

from caliper_ci.github.client import Api

DEPENDABOT = "dependabot[bot]"
DESCRIPTION_CHARACTERS = 140
CONTEXT_CHARACTERS = 255
# A status cannot hold a character that takes four bytes in UTF-8, as most emoji do.
FOUR_BYTES = re.compile("[\U00010000-\U0010ffff]")

StatusState = Literal["success", "failure", "error", "pending"]


@dataclass(frozen=True)
class PullRequest:
    number: int
    head: str
    base: str
    base_branch: str
    head_repository: str | None
    """None once a fork is deleted."""
    from_fork: bool
    author: str
    draft: bool
    labels: tuple[str, ...]
    is_open: bool

    @property
    def from_outside(self) -> bool:
        """Whether its own workflow run is kept from the repository's Actions secrets."""
        return self.from_fork or self.author == DEPENDABOT


def read_pull(data: dict[str, Any]) -> PullRequest:
    """Reads a pull request from an event or from the API, which give the same shape."""
    head, base = data["head"], data["base"]
    head_repository, base_repository = ((side.get("repo") or {}).get("full_name") for side in (head, base))
    return PullRequest(
        number=int(data["number"]),
        head=str(head["sha"]),
        base=str(base["sha"]),
        base_branch=str(base.get("ref", "")),
        head_repository=head_repository,
        from_fork=head_repository != base_repository,
        author=str((data.get("user") or {}).get("login", "")),
        draft=bool(data.get("draft")),
        labels=tuple(str(label["name"]) for label in data.get("labels") or ()),
        is_open=data.get("state", "open") == "open",
    )


def get_pull(api: Api, number: int) -> PullRequest:
    def work(repo: Repository) -> PullRequest:
        return read_pull(repo.get_pull(number).raw_data)

    return api.call(work, doing=f"read {api.repository}#{number}", permission="pull-requests: read")


def open_pulls_at(api: Api, head: str, head_repository: str) -> list[PullRequest]:
    """Finds pull requests by their head, since a `workflow_run` event does not name those of forks."""

    def work(repo: Repository) -> list[PullRequest]:
        found = [read_pull(pull.raw_data) for pull in repo.get_pulls(state="open") if pull.head.sha == head]
        return [pull for pull in found if pull.head_repository == head_repository]

    return api.call(work, doing="list pull requests", permission="pull-requests: read")


def merge_base(api: Api, base: str, head: str) -> str:
    def work(repo: Repository) -> str:
        return repo.compare(base, head).merge_base_commit.sha

    return api.call(work, doing=f"compare {base[:7]} with {head[:7]}", permission="contents: read")


def may_write(api: Api, login: str) -> bool:
    def work(repo: Repository) -> bool:
        try:
            return repo.get_collaborator_permission(login) in ("admin", "write")
        except UnknownObjectException:
            return False

    return api.call(work, doing=f"read {login}'s permission", permission="contents: read")


def set_status(
    api: Api, commit: str, state: StatusState, *, context: str, description: str, url: str
) -> None:
    # Two names that differ only in such characters must stay two statuses.
    name = FOUR_BYTES.sub(lambda found: f"u{ord(found[0]):x}", context)[:CONTEXT_CHARACTERS]
    text = FOUR_BYTES.sub("\N{REPLACEMENT CHARACTER}", description)
    if len(text) > DESCRIPTION_CHARACTERS:
        text = text[: DESCRIPTION_CHARACTERS - 1] + "…"
    bare = {"state": state, "context": name}
    status = {**bare, "description": text}
    if url:
        status["target_url"] = url

    def work(repo: Repository) -> None:
        address = f"/repos/{api.repository}/statuses/{commit}"
        try:
            repo.requester.requestJsonAndCheck("POST", address, input=status)
        except GithubException as error:
            if error.status != 422:
                raise
            # GitHub does not publish all that it refuses, and it is the state that gates the merge.
            repo.requester.requestJsonAndCheck("POST", address, input=bare)

    api.call(work, doing="set a commit status", permission="statuses: write")
