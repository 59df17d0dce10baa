import math
import time

import pytest

from caliper_ci.github.client import Api, GitHubError
from caliper_ci.github.comments import upsert_comment
from caliper_ci.github.retries import MAX_SECONDS, MAX_TRIES
from tests.support.github_fake import NUMBER, REPOSITORY, FakeGitHub

MARKER = "<!-- caliper-ci -->"
OLD, NEW = f"{MARKER}\nold", f"{MARKER}\nnew ✅"
TOKEN = "dummy-token"


@pytest.fixture
def github():
    with FakeGitHub() as fake:
        yield fake


@pytest.fixture
def waits():
    return []


@pytest.fixture
def upsert(github, waits):
    def call(*, body=NEW, create=True, marker=MARKER, number=NUMBER, api_url=github.url, token=TOKEN):
        api = Api(api_url, token, REPOSITORY, waits.append)
        return upsert_comment(api, number, marker, lambda current: body if current or create else None)

    return call


def bodies(github):
    return [comment["body"] for comment in github.comments]


def test_creates_a_comment_and_then_edits_it(github, upsert):
    first, second = upsert(body=OLD), upsert()
    assert bodies(github) == [NEW]
    assert first == second == github.comments[0]["html_url"]
    assert {request.token for request in github.requests} == {TOKEN}


def test_an_unchanged_comment_is_not_written_again(github, upsert):
    comment = github.add_comment(NEW)
    assert upsert() == comment["html_url"]
    assert [request.method for request in github.requests if "/comments" in request.path] == ["GET"]


def test_finds_the_comment_on_a_later_page(github, upsert):
    for _ in range(205):
        github.add_comment("Looks good", login="reviewer")
    github.add_comment(OLD)
    upsert()
    assert bodies(github)[205:] == [NEW]


@pytest.mark.parametrize(
    "other",
    [
        {"body": OLD, "login": "mallory"},
        {"body": OLD, "login": "other-app[bot]"},
        {"body": OLD, "login": None},
        {"body": OLD, "number": NUMBER + 1},
        {"body": f"Another action quotes {OLD}"},
    ],
    ids=["user", "other bot", "deleted account", "other pull request", "marker not first"],
)
def test_leaves_other_comments_alone(github, upsert, other):
    github.add_comment(**other)
    upsert()
    assert bodies(github) == [other["body"], NEW]


@pytest.mark.parametrize("login", ["octocat", "our-app[bot]"])
def test_a_personal_or_app_token_edits_its_own_comment(github, upsert, login):
    github.login = login
    github.add_comment(OLD)
    upsert(body=OLD)
    upsert()
    assert bodies(github) == [OLD, NEW]


def test_takes_itself_for_the_actions_bot_if_graphql_is_closed(github, upsert):
    github.add_comment(OLD, login="other-app[bot]")
    github.add_comment(OLD)
    github.fail(403, path="/graphql")
    upsert()
    assert bodies(github) == [OLD, NEW]


@pytest.mark.parametrize(("login", "failures"), [("github-actions[bot]", math.inf), ("our-app[bot]", 1)])
def test_a_graphql_outage_makes_no_second_comment(github, upsert, login, failures):
    github.login = login
    github.add_comment(OLD, login=login)
    github.fail(502, path="/graphql", times=failures)
    upsert()
    assert bodies(github) == [NEW]


def test_without_create_it_only_edits(github, upsert):
    assert upsert(create=False) is None
    assert github.comments == []
    comment = github.add_comment(OLD)
    assert upsert(create=False) == comment["html_url"]
    assert bodies(github) == [NEW]


def test_works_under_the_path_of_an_enterprise_server(upsert):
    with FakeGitHub(prefix="/api/v3") as enterprise:
        upsert(api_url=enterprise.url, body=OLD)
        upsert(api_url=enterprise.url + "/")
    assert bodies(enterprise) == [NEW]


@pytest.mark.parametrize("status", [502, 0], ids=["502", "connection dropped"])
@pytest.mark.parametrize("saved", [True, False])
def test_a_failed_post_ends_in_one_comment(github, upsert, waits, status, saved):
    github.fail(status, method="POST", after_saving=saved)
    assert upsert() == github.comments[0]["html_url"]
    assert bodies(github) == [NEW]
    assert len(waits) == 1


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize(("retry_after", "expected"), [(7, 7), (None, 60), ("soon", 60)])
def test_waits_out_a_secondary_rate_limit(github, upsert, waits, status, retry_after, expected):
    github.rate_limit(status=status, retry_after=retry_after, method="POST")
    upsert()
    assert (bodies(github), waits) == ([NEW], [expected])


def test_waits_for_the_primary_rate_limit_to_reset(github, upsert, waits, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 2_000_000_000)
    github.rate_limit(reset=2_000_000_030)
    upsert()
    assert (bodies(github), waits) == ([NEW], [31])


def test_a_rate_limit_on_asking_who_we_are_makes_no_second_comment(github, upsert):
    github.login = "octocat"
    github.add_comment(OLD, login="octocat")
    github.rate_limit(retry_after=1, path="/user")
    upsert()
    assert bodies(github) == [NEW]


def test_does_not_begin_a_wait_that_is_too_long(github, upsert, waits):
    github.rate_limit(reset=int(time.time()) + 3600)
    with pytest.raises(GitHubError, match="rate limit") as raised:
        upsert()
    assert waits == []
    assert "pull-requests: write" not in str(raised.value)


def test_waits_are_bounded_in_all(github, upsert, waits):
    github.rate_limit(retry_after=50, times=math.inf)
    with pytest.raises(GitHubError, match="rate limit"):
        upsert()
    assert MAX_SECONDS - 50 < sum(waits) <= MAX_SECONDS


@pytest.mark.parametrize(("status", "cause"), [(503, "kept failing"), (0, "Could not reach GitHub")])
def test_gives_up_on_a_lasting_outage(github, upsert, status, cause):
    github.fail(status, times=math.inf)
    with pytest.raises(GitHubError, match=cause):
        upsert()
    assert len(github.requests) == MAX_TRIES


def test_a_read_only_token_is_told_the_permission_at_once(github, upsert, waits):
    github.read_only = True
    with pytest.raises(GitHubError, match=r"`pull-requests: write`.*fork's.*read-only"):
        upsert()
    assert waits == []


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (401, "Bad credentials", "rejected the token"),
        (404, "Not Found", f"cannot find .* {REPOSITORY}#{NUMBER}"),
    ],
)
def test_a_refusal_is_explained_and_not_retried(github, upsert, status, message, cause):
    github.fail(status, message)
    with pytest.raises(GitHubError, match=f"{cause} .{status} {message}"):
        upsert()
    assert len(github.requests) == 1


def test_quotes_why_a_body_is_refused(upsert):
    with pytest.raises(GitHubError, match="422 Validation Failed: Body is too long"):
        upsert(body=MARKER + "x" * 65536)


@pytest.mark.parametrize("token", ["", " \n", "secret\nsecret", "secret✓"])
def test_a_malformed_token_is_neither_sent_nor_shown(github, upsert, token):
    with pytest.raises(GitHubError, match="github-token") as raised:
        upsert(token=token)
    assert token.strip() == "" or token not in str(raised.value)
    assert github.requests == []


def test_a_reply_that_is_not_githubs_is_a_comment_error(github, upsert):
    github.fail(200, "Welcome")
    with pytest.raises(GitHubError, match="GITHUB_API_URL"):
        upsert()


def test_a_malformed_api_url_is_a_comment_error(upsert):
    with pytest.raises(GitHubError, match="GITHUB_API_URL"):
        upsert(api_url="")
