"""What an attempt costs and when it is refused, with real agents and a scripted model that has a price."""

import contextlib
import dataclasses
import threading

import pytest

from caliper_ci.agents.registry import agent_for, parse_engine
from caliper_ci.config import Config
from caliper_ci.faults import FaultKind
from caliper_ci.model import Check, CheckKind, Outcome, Task, Trigger, Usage
from caliper_ci.proxy.meter import Meter
from caliper_ci.runner.session import open_session
from tests.support.agents import PYTHON_IN_A_BOX, Bench, search_path
from tests.support.paid_model import PaidModel, each_attempt_costs, each_call_costs
from tests.support.repos import SKILL, SPEC, skill, spec

pytestmark = pytest.mark.agent

CLAUDE_CODE = "claude-code:claude-sonnet-4-6"
ONE_FOR_EACH_FORMAT = [CLAUDE_CODE, "codex:gpt-5.5", "pi:some-model"]
GREETS = {"greet": skill()}
SCRIPTED = Task("greets", "Greet our visitor.", (Check("runs", CheckKind.SCRIPT, ("pass",)),))
JUDGED = Task("greets", "Greet our visitor.", (Check("says", CheckKind.JUDGED, ('It says "hello".',)),))
PROBE = Task("loads", "Greet our visitor.", trigger=Trigger(frozenset({"greet"}), frozenset()))
OWN_CALLS = f"""{PYTHON_IN_A_BOX} - <<'END'
import json, os, urllib.request
body = json.dumps(dict(model="any", messages=[dict(role="user", content="Own call.")])).encode()
headers = dict(authorization="Bearer " + os.environ["ANTHROPIC_API_KEY"])
call = urllib.request.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body, headers)
answered = 0
while answered < 4:
    try:
        answered += bool(urllib.request.urlopen(call).read())
    except OSError:
        pass
print("hello")
END"""


@pytest.fixture
def bench_for():
    """Each call costs $0.10, for 4,000 tokens."""
    with contextlib.ExitStack() as stack:

        def open_bench(spelling, max_cost=None):
            engine, model = parse_engine(spelling), stack.enter_context(PaidModel(each_call_costs(0.1)))
            session = open_session(
                Config(sandbox="local", timeout=300, allow_unisolated=True),
                [engine],
                engine,
                hidden=[],
                environ=model.environment({"PATH": search_path(agent_for(engine))}),
                stopping=threading.Event(),
                say=print,
                meter=Meter(max_cost),
            )
            return Bench(engine, stack.enter_context(session), model)

        yield open_bench


def never_ends(handler):
    """Sends a reply's first event, and no more until the caller hangs up."""
    _, whole = handler.server.reply_to(handler.route, handler.request_body)
    handler.start()
    handler.wfile.write(whole.partition(b"\n\n")[0] + b"\n\n")
    handler.rfile.read()


@pytest.mark.parametrize("spelling", ONE_FOR_EACH_FORMAT)
def test_an_attempt_costs_the_agents_calls_and_the_judges(bench_for, spelling):
    bench = bench_for(spelling)

    attempt, _ = bench.attempt(JUDGED, GREETS)

    assert (attempt.outcome, attempt.usage) == (Outcome.PASS, Usage(0, 3 * 4000)), attempt
    assert attempt.cost == pytest.approx(0.1 * len(bench.model.calls)) == bench.session.meter.dollars
    assert len(bench.model.calls) > 3


@pytest.mark.parametrize("spelling", ONE_FOR_EACH_FORMAT)
def test_a_probe_that_is_ended_early_is_paid_for(bench_for, spelling):
    bench = bench_for(spelling)
    bench.model.misbehave = lambda body: never_ends if len(bench.model.calls) > 1 else None

    attempt, _ = bench.attempt(PROBE, GREETS)

    assert (attempt.outcome, attempt.activation_passed) == (Outcome.NOT_CHECKED, True), attempt
    assert attempt.usage.output >= 4000
    assert 0.1 <= attempt.cost == bench.session.meter.dollars


@pytest.mark.parametrize("spelling", ONE_FOR_EACH_FORMAT)
def test_an_attempt_that_runs_out_of_time_pays_for_the_call_that_was_open(bench_for, spelling):
    bench = bench_for(spelling)
    bench.session = dataclasses.replace(bench.session, timeout=15)
    bench.model.misbehave = lambda body: never_ends if len(bench.model.calls) > 1 else None

    attempt, _ = bench.attempt(SCRIPTED, GREETS)

    assert (attempt.passed, len(bench.model.calls), bench.session.meter.estimated_calls) == (False, 2, 1)
    assert attempt.usage.total > 4000
    assert 0.1 < attempt.cost == bench.session.meter.dollars


def test_a_skills_own_calls_are_paid_for(bench_for):
    attempt, transcript = bench_for(CLAUDE_CODE).attempt(SCRIPTED, {"greet": skill(shell=OWN_CALLS)})

    assert (transcript.answer, transcript.usage.output) == ("hello", 3 * 4000)
    assert (attempt.usage.output, attempt.cost) == (7 * 4000, pytest.approx(0.7))


def test_a_local_model_is_not_billed_as_claude(bench_for):
    bench = bench_for(CLAUDE_CODE)
    bench.model.model = "qwen3:8b"

    attempt, _ = bench.attempt(JUDGED, GREETS)

    assert (attempt.outcome, attempt.cost, attempt.usage.output) == (Outcome.PASS, None, 3 * 4000)
    assert bench.session.meter.unpriced_models == ("qwen3:8b",)


@pytest.mark.parametrize("spelling", ONE_FOR_EACH_FORMAT)
def test_an_agent_that_is_refused_is_void(bench_for, spelling):
    bench = bench_for(spelling, max_cost=0.15)

    attempt, _ = bench.attempt(SCRIPTED, GREETS)

    assert (attempt.outcome, attempt.fault.kind) == (Outcome.INFRA_ERROR, FaultKind.BUDGET)
    assert (len(bench.model.calls), attempt.cost) == (2, pytest.approx(0.2))


def test_a_skill_that_retries_its_own_refused_call_is_ended_and_void(bench_for):
    bench = bench_for(CLAUDE_CODE, max_cost=0.35)

    attempt, transcript = bench.attempt(SCRIPTED, {"greet": skill(shell=OWN_CALLS)})

    assert (attempt.fault.kind, attempt.cost) == (FaultKind.BUDGET, pytest.approx(0.4))
    assert "timed out" not in str(transcript.turns)


def test_a_judge_that_is_refused_voids_the_attempt_and_is_not_asked_again(bench_for, monkeypatch):
    bench = bench_for(CLAUDE_CODE, max_cost=0.25)
    [proxy] = bench.session.proxies.values()
    runs, grant = [], proxy.grant
    monkeypatch.setattr(proxy, "grant", lambda: runs.append(1) or grant())

    attempt, _ = bench.attempt(JUDGED, GREETS)

    assert (attempt.outcome, attempt.fault.kind) == (Outcome.JUDGE_ERROR, FaultKind.BUDGET)
    assert (len(runs), attempt.cost) == (2, pytest.approx(0.3))


def test_a_diff_reports_what_its_attempts_cost(repo, env, diff, claude_folder):
    repo.change({SKILL: skill(), SPEC: spec()}, {SKILL: skill() + "More."})
    with PaidModel(each_attempt_costs(0.25)) as model:
        env.update(model.environment(env), PATH=f"{env['PATH']}:{claude_folder}")
        run = diff("--k", 1)

    assert (run.code, run.result["attempts"], run.result["cost"]) == (0, 2, 0.5)
