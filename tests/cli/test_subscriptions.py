"""A subscription's token: it enters a box only if the base asks, and the proxy never adds it to a call."""

import json
import os
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
import urllib3

from caliper_ci.agents import copilot
from caliper_ci.errors import CannotMeasure
from caliper_ci.measure.measure import open_session_for
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.prepare.choose_config import under_request
from caliper_ci.prepare.request import Request
from caliper_ci.proxy.server import KeyProxy
from caliper_ci.proxy.subscription import find_subscription
from caliper_ci.proxy.upstream import ATTEMPT_HEADER
from caliper_ci.system.cancellation import Cancellation
from tests.support.agents import search_path
from tests.support.gateway import Gateway, refuses
from tests.support.plugins import case, plugin
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec
from tests.support.results import plan_diff

pytestmark = pytest.mark.slow

VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"
TOKEN = "sk-ant-oat01-dummy-0123456789"
KEY = "sk-dummy-0123456789"
ONCE = "k: 1\nsandbox: local\n"
OPTED_IN = f"{ONCE}pass_env: [{VARIABLE}]\n"
# The CLI keeps the token from its shell, so this looks where a change's code would.
LOOKS = "echo hello; cat /proc/*/environ 2> /dev/null | tr '\\0' '\\n' | grep -m1 -o 'sk-ant-oat.*'; true"


@pytest.fixture
def provider(env, claude_folder):
    with Gateway() as gateway:
        env["PATH"] += f"{os.pathsep}{claude_folder}"
        env.update({"ANTHROPIC_BASE_URL": gateway.url, VARIABLE: f"{TOKEN}\n"})
        yield gateway


def change(repo, base_config, **on_head):
    repo.change({SKILL: skill(), SPEC: spec(), CONFIG: base_config}, {SKILL: skill(shell=LOOKS), **on_head})


def said(run):
    return " ".join((run.stdout + run.stderr).split())


def test_opted_in_the_cli_sends_it_for_attempts_and_judge_and_the_proxy_meters(repo, diff, env, provider):
    change(repo, OPTED_IN)
    env["ANTHROPIC_API_KEY"], provider.model = KEY, "claude-sonnet-4-6"

    run = diff()

    assert (run.code, run.tasks["Greets"]["head"]["passed"]) == (0, 1), run.comment
    for headers in provider.headers:
        assert headers["authorization"] == f"Bearer {TOKEN}"
        assert "oauth-" in headers["anthropic-beta"]
        assert (headers["x-api-key"], headers[ATTEMPT_HEADER]) == (None, None)
    assert run.result["cost"] > 0
    assert "ran on a subscription" in run.comment
    assert run.transcripts("head")[0]["answer"] == "hello\n[redacted]"
    assert not [path for path in run.out.rglob("*") if path.is_file() and TOKEN in path.read_text()]


def test_no_judge_is_asked_without_the_cli(repo, diff, provider):
    graded = case(graders=[{"type": "llm", "criteria": 'Says "hello".'}])
    repo.change({**plugin(), **graded, SKILL: skill(), CONFIG: OPTED_IN}, {SKILL: skill() + "More.\n"})

    run = diff()

    assert (run.code, run.result["attempts"]) == (0, 2), run.comment
    assert {headers["user-agent"].partition("/")[0] for headers in provider.headers} == {"claude-cli"}


@pytest.mark.parametrize("empty_key", [{}, {"ANTHROPIC_API_KEY": ""}])
def test_alone_it_goes_nowhere_even_if_the_change_asks(repo, diff, env, provider, empty_key):
    change(repo, ONCE, **{CONFIG: OPTED_IN})
    env.update(empty_key)

    run = diff("--head", "HEAD")

    assert (run.code, provider.calls) == (2, [])
    assert "Set ANTHROPIC_API_KEY" in said(run)
    assert f"`pass_env: [{VARIABLE}]`" in said(run)


@pytest.mark.parametrize(("config", "token"), [(ONCE, TOKEN), (OPTED_IN, ""), (OPTED_IN, " \n")])
def test_unless_it_is_both_listed_and_set_the_key_is_used(repo, diff, env, provider, config, token):
    change(repo, config)
    env.update({"ANTHROPIC_API_KEY": KEY, VARIABLE: token})

    run = diff()

    assert run.code == 0
    assert {(headers["x-api-key"], headers["authorization"]) for headers in provider.headers} == {(KEY, None)}
    assert run.transcripts("head")[0]["answer"] == "hello"


def test_a_rehearsal_does_not_use_it(repo, diff, provider):
    change(repo, OPTED_IN)

    run = diff("--rehearse")

    assert (run.code, provider.calls, run.transcripts("head")[0]["answer"]) == (0, [], "hello")


@pytest.mark.parametrize(
    ("environ", "cause"),
    [
        ({VARIABLE: ""}, f"`pass_env` lists {VARIABLE}, but it is not set"),
        ({"ANTHROPIC_API_KEY": TOKEN}, "ANTHROPIC_API_KEY holds a Claude subscription's token"),
    ],
)
def test_a_token_in_the_wrong_place_is_named(repo, diff, env, environ, cause):
    change(repo, OPTED_IN)
    env.update(environ)

    run = diff()

    assert (run.code, cause in said(run)) == (2, True), said(run)


def test_a_forks_code_never_gets_it(repo):
    change(repo, OPTED_IN)
    plan = plan_diff(repo)
    config = under_request(plan.config, Request(None, {}, from_a_stranger=True))
    world = OutsideWorld({VARIABLE: TOKEN}, Cancellation(), SimpleNamespace(say=print))

    with pytest.raises(CannotMeasure, match="a fork's code never gets it"):
        open_session_for(replace(plan, config=config, from_a_stranger=True), [], world).__enter__()


def test_a_used_up_plan_stops_the_run_with_that_cause(repo, diff, provider):
    change(repo, OPTED_IN.replace("k: 1", "k: 5"))
    limit = {"status": "rejected", "representative-claim": "five_hour", "reset": str(int(time.time()) + 90)}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    used_up = refuses(429, "This request would exceed your account's rate limit.", **headers)
    provider.misbehave = lambda body: None if "<checks>" in body else used_up

    run = diff("--workers", "1")

    assert (run.code, run.result["faults"]) == (2, {"plan limit": 1})
    assert "plan is used up (the five hour limit was reached, and resets at" in said(run)


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        ({ATTEMPT_HEADER: "{grant}", "authorization": f"Bearer {TOKEN}"}, 200),
        ({"authorization": f"Bearer {TOKEN}"}, 401),
        ({ATTEMPT_HEADER: "{grant}"}, 404),
        ({ATTEMPT_HEADER: "{grant}", "authorization": "Bearer another-account"}, 404),
        ({"authorization": "Bearer {grant}"}, 404),
        ({"x-api-key": "{grant}"}, 404),
    ],
)
def test_the_proxy_relays_only_a_running_attempts_call_that_has_the_token(sent, status):
    body = json.dumps({"messages": [{"role": "user", "content": "Hello."}]})
    with Gateway() as gateway:
        upstream = find_subscription({VARIABLE: TOKEN, "ANTHROPIC_BASE_URL": gateway.url})
        with KeyProxy(upstream, {}) as proxy, proxy.grant() as grant:
            headers = {name: value.format(grant=grant.token) for name, value in sent.items()}
            reply = urllib3.request("POST", f"{proxy.url}/v1/messages", body=body, headers=headers)

    assert (reply.status, len(gateway.calls)) == (status, int(status == 200))


def test_init_and_doctor_follow_the_config(repo, cli, env, provider):
    repo.commit({SKILL: skill(), SPEC: spec(), CONFIG: OPTED_IN})

    cli("init", "--repo", repo.path)
    doctor = cli("doctor", cwd=repo.path)

    workflow = (repo.path / ".github/workflows/caliper-ci.yml").read_text()
    assert (f"secrets.{VARIABLE}" in workflow, "ANTHROPIC_API_KEY" in workflow) == (True, False)
    assert (doctor.code, f"uses {VARIABLE}" in said(doctor)) == (0, True), said(doctor)


@pytest.mark.agent
class TestOnACopilotPlan:
    @pytest.fixture(autouse=True)
    def token(self, env):
        env.update(PATH=search_path(copilot), COPILOT_GITHUB_TOKEN="github_pat_dummy_0123456789")

    @pytest.mark.parametrize("is_set", [True, False])
    def test_unless_it_is_listed_the_run_says_how_to_use_a_plan(self, repo, diff, env, is_set):
        change(repo, ONCE)
        if not is_set:
            del env["COPILOT_GITHUB_TOKEN"]

        run = diff("--model", "copilot")

        assert (run.code, "`pass_env: [COPILOT_GITHUB_TOKEN]`" in said(run)) == (2, True), said(run)

    def test_listed_it_takes_the_cli_to_github_through_the_boxs_network(self, repo, cli):
        repo.commit({CONFIG: f"{ONCE}network: none\npass_env: [COPILOT_GITHUB_TOKEN]\n"})

        run = cli("doctor", "--model", "copilot", cwd=repo.path)

        assert (run.code, "api.github.com" in said(run)) == (2, True), said(run)

    def test_one_that_the_cli_refuses_stops_the_run(self, repo, diff, env):
        change(repo, f"{ONCE}network: none\npass_env: [COPILOT_GITHUB_TOKEN]\n")
        env["COPILOT_GITHUB_TOKEN"] = "ghp_classic_0123456789"

        run = diff("--model", "copilot")

        assert run.code == 2
        assert "Classic Personal Access Tokens" in said(run)
        assert "Set COPILOT_GITHUB_TOKEN to a valid key" in said(run)
