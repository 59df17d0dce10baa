"""What sets stored attempts aside, and what a judge has to show before it is trusted."""

import re

import pytest

from caliper_ci.measure.conditions import conditions_keys
from tests.support.isolations import STAND_IN, use_stand_in
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec
from tests.support.results import plan_diff

SETTINGS = "pass_env: [MODE, API_TOKEN, DB]\nskills: {skills/greet: {watch: [tools]}}\n"
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1"}
URL = "ANTHROPIC_BASE_URL"
PINNED = {"CALIPER_CI_AGENTS": "/nowhere"}


@pytest.fixture
def key(repo):
    def of(**environ):
        [found] = conditions_keys(plan_diff(repo), PINNED | environ)
        return found

    return of


def test_a_plain_run_has_the_key_that_format_1_gave_it(repo, key):
    repo.change({SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell="true")})

    assert key() == "6bb2f1ab7277cc3a5a6fec87d248962cd92a9d5117c98f1fc39ef8ce41352d91"


@pytest.mark.parametrize(
    ("before", "after", "is_shared"),
    [
        ({}, {"API_TOKEN": "first"}, False),
        ({"MODE": "test"}, {"MODE": "production"}, False),
        (BEDROCK | {"ANTHROPIC_MODEL": "a"}, BEDROCK | {"ANTHROPIC_MODEL": "b"}, False),
        ({}, BEDROCK, False),
        ({}, {"ANTHROPIC_BASE_URL": "https://gateway.invalid"}, False),
        ({URL: "https://a.invalid?route=1"}, {URL: "https://a.invalid?route=2"}, False),
        ({URL: "https://a.invalid?api-key=1"}, {URL: "https://a.invalid?api-key=2"}, True),
        ({"API_TOKEN": "first"}, {"API_TOKEN": "second"}, True),
        ({"DB": "postgres://u:first@db/x"}, {"DB": "postgres://u:second@db/x"}, True),
        ({"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}, {"ANTHROPIC_BASE_URL": "http://127.0.0.1:2"}, True),
        ({}, {"UNLISTED": "set"}, True),
    ],
)
def test_the_environment_counts_where_it_can_change_an_attempt(repo, key, before, after, is_shared):
    repo.change({SKILL: skill(), SPEC: spec(), CONFIG: SETTINGS}, {SKILL: skill(shell="true")})

    assert (key(**before) == key(**after)) == is_shared


def test_content_under_a_watched_path_counts(repo, key):
    repo.change({SKILL: skill(), SPEC: spec(), CONFIG: SETTINGS}, {"tools/cli.py": "first"})
    first = key()

    repo.commit({"README.md": "Unwatched."})
    assert key() == first
    repo.commit({"tools/cli.py": "second"})
    assert key() != first


@pytest.fixture
def judged_by(repo, diff, env, tmp_path):
    """A judge with one verdict for every check."""
    repo.change({SKILL: skill(shell=":"), SPEC: spec()}, {SKILL: skill(shell="true")})

    def run(verdict):
        use_stand_in(env, tmp_path / "agent", re.sub("true|false", verdict, STAND_IN))
        return diff("--k", 1)

    return run


def test_a_judge_that_passes_everything_is_found_out_before_any_attempt(judged_by):
    run = judged_by("true")

    assert (run.code, run.result["attempts"], "plainly wrong" in run.comment) == (2, 0, True)


def test_a_judge_that_fails_everything_is_not_green(judged_by):
    run = judged_by("false")

    assert (run.code, "passed no check" in run.comment) == (2, True)


@pytest.mark.parametrize(
    ("flags", "code", "attempts", "headline"),
    [(("--min-success", 1), 2, 0, "Could not measure"), ((), 0, 2, "Not tested: the judge has not shown")],
    ids=["gated", "only reporting"],
)
def test_a_judge_that_only_ever_passes_the_first_check_is_not_green(
    repo, diff, env, tmp_path, flags, code, attempts, headline
):
    repo.change({SKILL: skill(shell=":"), SPEC: spec()}, {SKILL: skill(shell="true")})
    use_stand_in(env, tmp_path / "agent", STAND_IN.replace(r",{\"id\":2,\"passed\":false}", ""))

    run = diff("--k", 1, "--cache", tmp_path / "cache", *flags)

    assert (run.code, run.result["attempts"]) == (code, attempts)
    assert headline in run.comment
    assert not list(tmp_path.glob("cache/judges/*"))


def test_a_judge_is_tried_once(repo, model, diff, tmp_path, monkeypatch):
    asked, reply_to = [], model.reply_to
    monkeypatch.setattr(model, "reply_to", lambda path, body: asked.append(str(body)) or reply_to(path, body))
    repo.change({SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell="echo hello there")})
    diff("--k", 1, "--cache", tmp_path / "cache")
    repo.commit({SKILL: skill(shell="echo hello again")})

    run = diff("--k", 1, "--cache", tmp_path / "cache")

    assert (run.code, run.result["notes"], sum("closing time" in request for request in asked)) == (0, [], 1)
