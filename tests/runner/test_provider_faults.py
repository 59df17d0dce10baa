"""A provider's fault is never graded, never cached and never green."""

import pytest

from tests.support.gateway import breaks_off, fails_inside_a_200, only_pings, refuses
from tests.support.repos import CONFIG, EVALS, GATED, SKILL, evals, skill

pytestmark = pytest.mark.agent

CLAUDE, CODEX, PI = "claude-code:claude-sonnet-4-6", "codex:gpt-5.5", "pi:some-model"
ONE_PAIR = ("--k", 1, "--max-attempts", 2)
# Any error text passes this check.
EASY = evals({"id": 1, "prompt": "Go.", "assertions": [{"type": "not_contains", "value": "goodbye"}]})
TOO_LONG = "request (9000 tokens) exceeds the available context size (4096 tokens)"
FAULTS = {
    "400": (refuses(400, "some-model does not support tools"), "request"),
    "400 overflow": (refuses(400, TOO_LONG), "context overflow"),
    "401": (refuses(401), "key"),
    "402": (refuses(402), "spending cap"),
    "404": (refuses(404, "The model `x` does not exist"), "model"),
    "413": (refuses(413), "context overflow"),
    "429": (refuses(429, **{"retry-after": "3600"}), "request"),
    "500": (refuses(500), "provider"),
    "stall": (only_pings, "provider"),
    "cut stream": (breaks_off, "provider"),
    "error inside a 200": (fails_inside_a_200("server_error", "Something broke."), "provider"),
    "rate limit inside a 200": (fails_inside_a_200("rate_limit_exceeded", "Try again in 3600s."), "request"),
}


@pytest.fixture
def change(repo):
    def commit(head=skill(shell="echo hello there"), config=GATED):  # noqa: B008
        repo.change({SKILL: skill(), EVALS: EASY, CONFIG: config}, {SKILL: head})

    return commit


@pytest.mark.parametrize("engine", [CLAUDE, CODEX])
@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_exits_2_and_is_not_cached(change, gateway, diff_on, cached, engine, name):
    reply, kind = FAULTS[name]
    gateway.misbehave = lambda body: reply
    change()

    run = diff_on(engine, *ONE_PAIR, "--timeout", 15 if name == "stall" else 600)

    assert (run.code, list(run.result["faults"]), cached()) == (2, [kind], []), run.comment
    assert {attempt["outcome"] for attempt in run.transcripts()} == {"infra_error"}


def test_a_mended_gateway_is_measured_afresh(change, gateway, diff_on, cached):
    change(skill(shell="echo goodbye"), "thresholds: {min_success: 1}")
    gateway.misbehave = lambda body: refuses(413)
    assert diff_on(CLAUDE, *ONE_PAIR).code == 2

    gateway.misbehave = lambda body: None

    assert (diff_on(CLAUDE, *ONE_PAIR).code, "journal" in cached()) == (3, True)


@pytest.mark.parametrize("engine", [CLAUDE, CODEX, PI])
def test_a_head_that_outgrows_the_context_fails(change, gateway, diff_on, engine):
    gateway.misbehave = lambda body: refuses(400, TOO_LONG) if "and so on" in body else None
    change(skill() + "and so on " * 50, "thresholds: {min_success: 1}")

    run = diff_on(engine, *ONE_PAIR)

    [head] = run.transcripts("head")
    assert (run.code, head["outcome"], head["breakdown"]) == (3, "task_fail", "context overflow")
    assert "exceeds the available context size" in run.comment


@pytest.mark.parametrize(
    ("engine", "variable", "wrong", "fix"),
    [
        (CLAUDE, "ANTHROPIC_BASE_URL", "{url}/v1", "Set ANTHROPIC_BASE_URL to {url}."),
        (CODEX, "OPENAI_BASE_URL", "{url}", "Set OPENAI_BASE_URL to {url}/v1."),
        (CLAUDE, "ANTHROPIC_BASE_URL", "http://127.0.0.1:9", "Start the server"),
        (PI, "OPENAI_BASE_URL", "https://127.0.0.1:{port}/v1", "with http://"),
    ],
)
def test_a_wrong_address_stops_the_run_at_once(change, gateway, diff_on, env, engine, variable, wrong, fix):
    gateway.misbehave = lambda body: refuses(404, "Not found")
    env[variable] = wrong.format(url=gateway.url, port=gateway.port)
    change()

    run = diff_on(engine, "--workers", 1)

    [problem] = run.result["problems"]
    assert (run.code, len(run.transcripts())) == (2, 1)
    assert env[variable] in problem["cause"]
    assert fix.format(url=gateway.url) in problem["fix"]


def test_a_rate_limit_inside_a_200_throttles_and_the_run_recovers(change, gateway, diff_on):
    limited = fails_inside_a_200("rate_limit_exceeded", "Rate limit reached. Try again in 1s.")
    gateway.misbehave = lambda body: limited if len(gateway.calls) <= 3 else None
    change()

    run = diff_on(CODEX, *ONE_PAIR, "--workers", 1)

    assert (run.code, run.result["faults"]) == (0, {"throttled": 1})


def test_a_gateways_headers_reach_it_and_no_report(change, gateway, diff_on, env):
    env["ANTHROPIC_CUSTOM_HEADERS"] = "X-Gateway-Key: canary-0123456789\nX-Team: docs"
    change(skill(shell="env"))

    run = diff_on(CLAUDE, *ONE_PAIR)

    assert {(seen["x-gateway-key"], seen["x-team"]) for seen in gateway.headers} == {
        ("canary-0123456789", "docs")
    }
    assert "CUSTOM_HEADERS" not in run.transcripts("head")[0]["answer"]
    assert "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK=1" in run.transcripts("head")[0]["answer"]
