"""Pull requests, permissions and commit statuses."""

from dataclasses import dataclass
from typing import Any, Literal

from github import UnknownObjectException
from github.Repository import Repository

from caliper_ci.github.client import Api

DEPENDABOT = "dependabot[bot]"
DESCRIPTION_CHARACTERS = 140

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
        """Whether its own workflow run gets no secrets and a read-only token."""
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
    status = {"state": state, "context": context, "description": description[:DESCRIPTION_CHARACTERS]}
    if url:
        status["target_url"] = url

    def work(repo: Repository) -> None:
        repo.requester.requestJsonAndCheck("POST", f"/repos/{api.repository}/statuses/{commit}", input=status)

    api.call(work, doing="set a commit status", permission="statuses: write")
