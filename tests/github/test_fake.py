import jsonschema
import pytest
import requests
from github import Auth, Github, GithubException

from tests.support.github_fake import (
    NUMBER,
    REPOSITORY,
    FakeGitHub,
    issue_comment_event,
    merge_group_event,
    pull_request_event,
    push_event,
    workflow_run_event,
)

HEAD, BASE = "a" * 40, "b" * 40
FORK = "contributor/Hello-World"


def test_a_reply_that_breaks_githubs_schema_fails_the_test():
    def list_a_comment_without_its_address():
        with FakeGitHub() as github:
            del github.add_comment("Hello")["html_url"]
            url = f"{github.url}/repos/{REPOSITORY}/issues/{NUMBER}/comments"
            requests.get(url, headers={"Authorization": "token dummy"})

    with pytest.raises(jsonschema.ValidationError, match="html_url"):
        list_a_comment_without_its_address()


def test_the_event_names_the_given_commits_and_number():
    event = pull_request_event("a" * 40, "b" * 40, number=7)
    pull_request = event["pull_request"]
    assert (pull_request["head"]["sha"], pull_request["base"]["sha"]) == ("a" * 40, "b" * 40)
    assert event["number"] == pull_request["number"] == 7
    assert event["repository"]["full_name"] == pull_request["head"]["repo"]["full_name"] == REPOSITORY


@pytest.fixture
def served():
    """The fake, and its repository as PyGithub sees it."""
    with FakeGitHub(prefix="/api/v3") as github:
        unthrottled = {"seconds_between_requests": None, "seconds_between_writes": None}
        with Github(
            auth=Auth.Token("dummy"), base_url=github.url, retry=None, lazy=True, **unthrottled
        ) as client:
            yield github, client.get_repo(REPOSITORY)


def refusal(call, *arguments, **options):
    with pytest.raises(GithubException) as caught:
        call(*arguments, **options)
    return caught.value.status


def test_pull_requests_are_read_one_by_one_and_in_pages(served):
    github, repository = served
    for number in range(1, 34):
        github.add_pull(number, head_sha=HEAD, base_sha=BASE, state="closed" if number == 1 else "open")
    github.add_pull(head_sha=HEAD, base_sha=BASE, head_repository=FORK, draft=True, labels=["hold"])
    pull = repository.get_pull(NUMBER)
    assert (pull.head.sha, pull.base.sha, pull.head.repo.full_name) == (HEAD, BASE, FORK)
    assert (pull.draft, [label.name for label in pull.labels], pull.user.login) == (
        True,
        ["hold"],
        "contributor",
    )
    assert [pull.number for pull in repository.get_pulls(state="open")] == list(range(33, 1, -1))
    assert [pull.number for pull in repository.get_pulls(head="contributor:changes")] == [NUMBER]


def test_permissions_and_merge_bases_are_those_that_the_test_gave(served):
    github, repository = served
    github.permissions["app[bot]"] = "write"
    github.merge_bases[BASE, HEAD] = "c" * 40
    assert repository.get_collaborator_permission("app[bot]") == "write"
    assert refusal(repository.get_collaborator_permission, "stranger") == 404
    assert repository.compare(BASE, HEAD).merge_base_commit.sha == "c" * 40


def test_a_status_is_kept_unless_github_would_refuse_it(served):
    github, repository = served
    create = repository.get_commit(HEAD).create_status
    create("pending", context="ci", description="x" * 140)
    assert refusal(create, "pending", description="x" * 141) == refusal(create, "neutral") == 422
    for fields in ({"description": "🐛"}, {"context": "𠮷"}, {"context": "x" * 256}, {"target_url": "here"}):
        assert refusal(create, "pending", **fields) == 422
    github.read_only = True
    assert refusal(create, "success") == 403
    assert github.statuses == [
        {"sha": HEAD, "state": "pending", "context": "ci", "description": "x" * 140, "target_url": None}
    ]


def test_a_deleted_comment_is_gone_and_its_id_is_not_used_again(served):
    github, repository = served
    first = github.add_comment("First")["id"]
    github.delete_comment(first)
    second = github.add_comment("Second")["id"]
    issue = repository.get_issue(NUMBER)
    issue.get_comment(second).create_reaction("eyes")
    assert issue.get_comment(second).body == "Second"
    assert refusal(issue.get_comment(first).create_reaction, "eyes") == 404
    assert github.reactions == [(second, "eyes")]


def test_the_other_events_name_what_they_were_given(served):
    comment = served[0].add_comment("Hello", login="maintainer")
    assert issue_comment_event(comment)["sender"]["login"] == "maintainer"
    assert "pull_request" in issue_comment_event(comment)["issue"]
    assert "pull_request" not in issue_comment_event(comment, on_pull_request=False)["issue"]
    assert merge_group_event(HEAD, BASE, 7)["merge_group"]["head_ref"].endswith(f"/pr-7-{BASE}")
    assert push_event("0" * 40, HEAD)["created"]
    run = workflow_run_event(HEAD, head_repository=FORK)["workflow_run"]
    assert (run["head_sha"], run["head_repository"]["full_name"], run["pull_requests"]) == (HEAD, FORK, [])
