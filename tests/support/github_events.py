"""GitHub's example events (see data/README.md), about REPOSITORY and the commits that a test names."""

import copy
import json

from tests.support.github_data import BRANCH, DATA, NUMBER, REPOSITORY


def pull_request_event(
    head_sha,
    base_sha,
    number=NUMBER,
    *,
    head_repository=REPOSITORY,
    author="contributor",
    draft=False,
    labels=(),
    base_branch="main",
):
    """A `synchronize` event."""
    event = _example("pull-request", sender=author)
    event.update(number=number, after=head_sha)
    pull_request = event["pull_request"]
    pull_request.update(
        number=number,
        html_url=f"https://github.com/{REPOSITORY}/pull/{number}",
        user=_account(author),
        draft=draft,
        labels=[{"name": name} for name in labels],
    )
    head = _repository(head_repository)
    owner = head["owner"]
    pull_request["head"].update(sha=head_sha, repo=head, user=owner, label=f"{owner['login']}:{BRANCH}")
    pull_request["base"].update(
        sha=base_sha, repo=_repository(REPOSITORY), ref=base_branch, label=f"Codertocat:{base_branch}"
    )
    return event


def issue_comment_event(comment, number=NUMBER, *, on_pull_request=True, action="created"):
    event = _example("issue-comment", sender=comment["user"]["login"] if comment["user"] else "ghost")
    event.update(action=action, comment=copy.deepcopy(comment))
    address = f"https://github.com/{REPOSITORY}/{'pull' if on_pull_request else 'issues'}/{number}"
    event["issue"].update(number=number, html_url=address)
    if on_pull_request:
        event["issue"]["pull_request"] = {"html_url": address}
    return event


def merge_group_event(head_sha, base_sha, number=NUMBER):
    event = _example("merge-group")
    head_ref = f"refs/heads/gh-readonly-queue/main/pr-{number}-{base_sha}"
    event["merge_group"].update(head_sha=head_sha, base_sha=base_sha, head_ref=head_ref)
    return event


def push_event(before, after):
    event = _example("push")
    event.update(ref="refs/heads/main", before=before, after=after)
    event.update(created=not before.strip("0"), deleted=not after.strip("0"))
    return event


def workflow_run_event(head_sha, *, head_repository=REPOSITORY, event="pull_request", actor="contributor"):
    """A run that has completed. As for a fork, it lists no pull request."""
    payload = _example("workflow-run", sender=actor)
    payload["workflow_run"].update(
        event=event,
        status="completed",
        conclusion="success",
        head_sha=head_sha,
        head_branch=BRANCH,
        head_repository=_repository(head_repository),
        repository=_repository(REPOSITORY),
        actor=_account(actor),
        triggering_actor=_account(actor),
        pull_requests=[],
    )
    return payload


def _example(name, sender="Codertocat"):
    return {**_read(name), "repository": _repository(REPOSITORY), "sender": _account(sender)}


def _read(name):
    return json.loads((DATA / f"{name}-event.json").read_text())


def _repository(full_name):
    owner, name = full_name.split("/")
    repository = _read("pull-request")["repository"]
    is_fork = full_name != REPOSITORY
    repository.update(
        id=repository["id"] + is_fork,
        name=name,
        full_name=full_name,
        fork=is_fork,
        html_url=f"https://github.com/{full_name}",
        default_branch="main",
        owner=_account(owner),
    )
    return repository


def _account(login):
    return {"login": login, "id": 1, "type": "Bot" if login.endswith("[bot]") else "User"}
