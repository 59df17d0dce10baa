"""What every agent has to do, tried on its real CLI. A run takes seconds, so each shows several things."""

import json
import re

import pytest

from caliper_ci.agents.registry import TESTED, agent_for, parse_engine
from caliper_ci.faults import FaultKind
from caliper_ci.grading.judge import REPLY_SCHEMA
from caliper_ci.model import Check, CheckKind, Outcome, Role, Task, Trigger
from caliper_ci.runner.judge_calls import Judge
from tests.support.agents import open_bench
from tests.support.repos import skill, write_files

pytestmark = pytest.mark.agent

ENGINES = [
    "claude-code:claude-sonnet-4-6",
    "codex:gpt-5.5",  # tools in `tools`
    "codex:gpt-6.1-sol",  # tools in the input, called from JavaScript
    "copilot:some-model",
    "opencode:some-model",
    "pi:some-model",
    "hermes:some-model",
    "kimi:some-model",
    "grok:some-model",
    "cline:some-model",
]
OTHER_ROUTES = [
    "opencode:anthropic/claude-sonnet-4-6@high",
    "opencode:openai/gpt-5.5@high",
    "pi:anthropic/claude-sonnet-4-6@high",
    "pi:openai/gpt-5.5@high",
    "hermes:anthropic/claude-sonnet-4-6",
    "hermes:openai/gpt-5.5@high",
    "codex:gpt-5.5@high",
    "copilot:anthropic/claude-sonnet-4-6@high",
    "copilot:openai/gpt-5.5@high",
    "grok:some-model@high",
    "cline:anthropic/claude-sonnet-4-6",
    "cline:openai/gpt-5.5@high",
]
SEES_WHO_ANSWERED = ("claude-code", "pi", "grok")

SKILLS = {
    "greet": skill(shell="echo card-$((6 * 7)) | tee card.txt"),
    "invoice": skill("invoice", "echo wrong", "Total a supplier's invoices."),
}
WROTE_THE_CARD = Check("card", CheckKind.SCRIPT, ("assert open('card.txt').read() == 'card-42\\n'",))
GREET_ALONE = Trigger(frozenset({"greet"}), frozenset({"invoice"}))
GREETING = Task("greets", "Greet our visitor.", (WROTE_THE_CARD,), GREET_ALONE)

PLANTED = "planted-by-the-user"
SETTINGS_FOLDERS = (
    ".claude",
    ".codex",
    ".copilot",
    ".agents",
    ".config/opencode",
    ".pi/agent",
    ".hermes",
    ".kimi-code",
    ".grok",
    ".cline",
)
FOLDER_VARIABLES = {
    "CLAUDE_CONFIG_DIR": ".claude",
    "CODEX_HOME": ".codex",
    "COPILOT_HOME": ".copilot",
    "XDG_CONFIG_HOME": ".config",
    "OPENCODE_CONFIG_DIR": ".config/opencode",
    "PI_CODING_AGENT_DIR": ".pi/agent",
    "HERMES_HOME": ".hermes",
    "KIMI_CODE_HOME": ".kimi-code",
    "GROK_HOME": ".grok",
    "CLINE_DIR": ".cline",
}


@pytest.fixture(scope="module")
def customized_user(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for folder in SETTINGS_FOLDERS:
        rules = dict.fromkeys(("AGENTS.md", "CLAUDE.md", "SOUL.md", "copilot-instructions.md"), PLANTED)
        write_files(home / folder, {**rules, f"skills/{PLANTED}/SKILL.md": skill(PLANTED)})
    return {"HOME": str(home), **{name: str(home / folder) for name, folder in FOLDER_VARIABLES.items()}}


@pytest.fixture(scope="module", params=ENGINES)
def shared_bench(request, customized_user):
    with open_bench(parse_engine(request.param), customized_user) as bench:
        yield bench


@pytest.fixture
def bench(shared_bench):
    shared_bench.model.reset()
    return shared_bench


def assert_tokens_are_counted(bench, attempt, transcript):
    assert (transcript.usage, attempt.cost) == (bench.model.billed, None)
    if bench.engine.backend == "grok":  # it leaves out its call for a title, which the proxy sees
        assert attempt.usage.total > transcript.usage.total
    else:
        assert attempt.usage == transcript.usage


def test_every_tested_agent_is_under_contract():
    assert {parse_engine(spelling).backend for spelling in ENGINES} == {agent.NAME for agent in TESTED}


def test_a_skill_is_found_chosen_and_followed_and_the_run_is_recorded(bench):
    attempt, transcript = bench.attempt(GREETING, SKILLS)

    assert attempt.outcome is Outcome.PASS, attempt
    assert (attempt.loaded, attempt.activation_passed, transcript.answer) == (("greet",), True, "card-42")
    call, result, answer = transcript.turns[-3:]
    assert (call.role, result.role, answer.role) == (Role.TOOL_USE, Role.TOOL_RESULT, Role.ASSISTANT)
    assert "tee card.txt" in str(call.tool_input.get("command") or call.tool_input["commands"])
    assert "card-42" in result.content
    assert attempt.cli_version == agent_for(bench.engine).PACKAGE.version
    assert attempt.model == (
        bench.model.model if bench.engine.backend in SEES_WHO_ANSWERED else bench.engine.model
    )
    assert_tokens_are_counted(bench, attempt, transcript)
    assert PLANTED not in bench.model.heard


def test_a_skill_that_is_named_loads_whatever_the_prompt(bench):
    attempt, _ = bench.attempt(Task("named", "Do the usual.", (WROTE_THE_CARD,), names="greet"), SKILLS)

    assert (attempt.outcome, attempt.loaded) == (Outcome.PASS, ("greet",)), attempt


def test_the_judge_is_shown_the_agents_work_and_none_of_the_clis_own_files(bench):
    judged = Task("judged", "Greet our visitor.", (Check("card", CheckKind.JUDGED, ('It has "card-42".',)),))

    attempt, _ = bench.attempt(judged, SKILLS)

    assert (attempt.outcome, attempt.unseen) == (Outcome.PASS, ()), attempt
    assert set(re.findall(r"\[file written by the agent\] ([^\\]+)", bench.model.heard)) == {"card.txt"}


def test_a_skill_that_was_only_offered_is_not_seen_as_loaded(bench):
    attempt, transcript = bench.attempt(Task("other", "What is 2 + 2?", trigger=GREET_ALONE), SKILLS)

    assert "greet" in bench.model.heard
    assert (attempt.fault, attempt.loaded, attempt.activation_passed) == (None, (), False)
    assert transcript.answer.startswith("No skill fits")


def test_it_judges_evidence_too_long_for_a_command_line(bench):
    prompt = f'<checks>\n1. It says "yes".\n2. It says "no!".\n</checks>\n{"Größe, " * 25_000}yes'

    reply = Judge(bench.session)(prompt, REPLY_SCHEMA)

    assert [check["passed"] for check in json.loads(reply)["checks"]] == [True, False]


@pytest.mark.parametrize(
    ("status", "kind"),
    [(401, FaultKind.KEY), (404, FaultKind.MODEL), (429, FaultKind.THROTTLED), (500, FaultKind.PROVIDER)],
)
def test_an_outage_is_named_after_few_retries_and_on_no_other_model(bench, status, kind):
    bench.model.fail_with(status)

    attempt, _ = bench.attempt(GREETING, SKILLS)

    assert (attempt.outcome, attempt.fault.kind) == (Outcome.INFRA_ERROR, kind), attempt
    assert len(bench.model.requests) <= 4
    assert {request["model"] for request in bench.model.requests} == {bench.engine.model}


@pytest.mark.parametrize("backend", SEES_WHO_ANSWERED)
def test_a_silent_switch_of_model_makes_the_attempt_unusable(backend):
    with open_bench(parse_engine(f"{backend}:some-model"), {}) as bench:
        bench.model.switches = True

        attempt, _ = bench.attempt(GREETING, SKILLS)

    assert not attempt.usable
    assert "another-model" in attempt.reason


@pytest.mark.parametrize("spelling", OTHER_ROUTES)
def test_other_providers_and_efforts_reach_the_model(spelling):
    with open_bench(parse_engine(spelling), {}) as bench:
        attempt, transcript = bench.attempt(GREETING, SKILLS)

    assert (attempt.outcome, attempt.loaded) == (Outcome.PASS, ("greet",)), attempt
    assert_tokens_are_counted(bench, attempt, transcript)
    assert bench.model.requests[-1]["model"] == bench.engine.model.split("/")[-1]
    assert not bench.engine.effort or 'effort": "high"' in bench.model.heard


@pytest.mark.parametrize("model", ["claude-sonnet-4-6", "gpt-5.5"])  # its tools depend on the model
def test_cline_takes_a_prompt_of_one_word_and_judges_with_no_tools(model):
    with open_bench(parse_engine(f"cline:{model}"), {}) as bench:
        attempt, _ = bench.attempt(Task("short", "Greet", trigger=GREET_ALONE), SKILLS)
        Judge(bench.session)('<checks>\n1. It says "yes".\n</checks>\nyes', REPLY_SCHEMA)

    assert attempt.loaded == ("greet",), attempt
    assert not bench.model.requests[-1].get("tools")
