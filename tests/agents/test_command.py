"""Agents that are declared in the config, and the presets, whose CLIs no test runs."""

import json

import pytest
import yaml

from caliper_ci.agents.base import Call
from caliper_ci.agents.registry import agent_for, configured_engine, configured_judge
from caliper_ci.config import Config
from caliper_ci.errors import BadInput
from caliper_ci.model import Endpoint, Engine, Role
from caliper_ci.rehearsal.server import RehearsalServer
from caliper_ci.system.process import Finished
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec, task

TINY = {"command": ["tiny", "--model={model}"], "skills_folder": "~/.tiny/skills"}
WITH_EVENTS = {**TINY, "command": ["tiny", "--json", "--model={model}", "{prompt}"], "output": "json"}
HARMLESS = {SKILL: skill(shell="echo hello there")}


def config(agent, model="command"):
    return yaml.safe_dump({"model": model, "agent": agent, "k": 1, "thresholds": {"regressions": "fail"}})


def launch(spelling, prompt="Go.", **settings):
    engine = configured_engine(spelling, Config.model_validate(settings))
    return agent_for(engine).launch(Call(engine, prompt, Endpoint("http://proxy", "token"), "/home"))


@pytest.mark.usefixtures("tiny_agent")
class TestDiff:
    def test_a_declared_agent_runs_judges_and_catches_a_regression(self, repo, diff):
        base = {SKILL: skill(), SPEC: spec(), CONFIG: config(WITH_EVENTS, "command:big")}
        repo.change(base, {SKILL: skill(shell="echo goodbye")})

        run = diff("--rehearse")

        assert (run.code, run.tasks["Greets"]["status"]) == (3, "regressed")
        assert (run.result["setup"]["served_models"], run.result["setup"]["cli_version"]) == (
            ["big"],
            "3.1.4",
        )
        assert run.tasks["Greets"]["head"]["tokens"] > 0

    def test_plain_text_measures_only_tasks_that_name_their_skill(self, repo, diff):
        tasks = spec(task("Named", "/greet Do the usual."), task("Chosen"))
        repo.change({SKILL: skill(), SPEC: tasks, CONFIG: config(TINY)}, HARMLESS)

        tasks = diff("--rehearse").tasks

        assert (tasks["Named"]["status"], tasks["Named"]["head"]["passed"]) == ("unchanged", 1)
        assert tasks["Chosen"]["status"] == "unmeasured"

    def test_an_outage_is_seen_although_the_agent_exits_with_0(self, repo, diff, env):
        repo.change({SKILL: skill(), SPEC: spec(), CONFIG: config(TINY)}, HARMLESS)

        with RehearsalServer(key="another-key") as server:
            env.update(OPENAI_BASE_URL=f"{server.url}/v1", OPENAI_API_KEY="sk-dummy-rejected")
            run = diff()

        assert run.code == 2
        assert "Set OPENAI_API_KEY to a valid key" in run.stdout

    def test_a_pull_request_cannot_declare_its_own_agent(self, repo, diff):
        repo.change({SKILL: skill(), SPEC: spec()}, HARMLESS | {CONFIG: config(TINY)})

        run = diff("--rehearse", "--head", "change")

        assert run.code == 1
        assert "Only the base's config may" in run.stderr + run.stdout


def test_placeholders_are_filled_once_and_one_with_no_value_drops_its_argument():
    agent = {
        **TINY,
        "command": ["tiny", "--model={model}", "--effort={effort}", "${home} {other}", "{prompt}"],
        "env": {"WHERE": "{url}/x", "EFFORT": "{effort}"},
        "files": {".tiny/key": "{token} in {home}"},
        "api": "anthropic",
    }

    started = launch("command:big", "Say {token}.", agent=agent)

    assert (started.arguments, started.stdin) == (("--model=big", "${home} {other}", "Say {token}."), "")
    assert started.env == {
        "ANTHROPIC_BASE_URL": "http://proxy",
        "ANTHROPIC_API_KEY": "token",
        "WHERE": "http://proxy/x",
    }
    assert started.home_files[0].content == b"token in /home"


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("command@high", "no place for the effort"),
        ("openclaw", "given its model"),
        ("kimi@high", "no effort"),
    ],
)
def test_a_model_or_effort_that_would_go_nowhere_is_refused(spelling, cause):
    with pytest.raises(BadInput, match=cause):
        launch(spelling, agent=TINY)


@pytest.mark.parametrize(
    "change",
    [
        {"skills_folder": "../x"},
        {"skills_folder": "/x"},
        {"files": {"a/../../b": ""}},
        {"package": "--global"},
    ],
)
def test_a_declaration_stays_inside_the_home_folder(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        Config.model_validate({"agent": TINY | change})


@pytest.mark.parametrize(("package", "installer"), [("@a/b@1.2.3", "npm"), ("b[x]==1.2.3", "pip")])
def test_a_declared_package_is_installed_from_its_registry(package, installer):
    engine = configured_engine("command", Config.model_validate({"agent": {**TINY, "package": package}}))

    assert (str(agent_for(engine).PACKAGE), agent_for(engine).PACKAGE.installer) == (package, installer)


@pytest.mark.parametrize("preset", ["antigravity", "cursor", "openclaw"])
def test_a_preset_is_given_the_prompt_and_the_model(preset):
    started = launch(f"{preset}:big")

    assert "Go." in " ".join((*started.arguments, started.stdin))
    assert "big" in " ".join(started.arguments)
    assert all(json.loads(file.content) for file in started.home_files)


def test_events_are_read_in_outline():
    read = {"args": {"path": "/home/.cursor/skills/greet/SKILL.md"}}
    events = [
        {"tool_call": {"readToolCall": read}},
        {"tool_call": {"readToolCall": {**read, "result": {"content": "see other/SKILL.md"}}}},
        {"step_update": {"tool_info": {"name": "use_skill", "parameters": {"skill": "invoice"}}}},
        {"event": {"toolName": "use_skill", "output": "Its text."}},
        {"result": {"response": "Done."}},
    ]
    reader = agent_for(Engine("cursor")).Reader("cursor-agent")
    for event in events:
        reader.feed(json.dumps(event))

    transcript = reader.transcript(Finished(0), {})

    assert (transcript.turns[-2].role, transcript.turns[-2].content) == (Role.TOOL_RESULT, "Its text.")
    assert [turn.tool_name for turn in transcript.turns if turn.role is Role.TOOL_USE] == [
        "readToolCall",
        "use_skill",
    ]
    assert set(transcript.skill_files_read) == {"/home/.cursor/skills/greet/SKILL.md"}
    assert (transcript.skill_calls, transcript.answer, transcript.usage) == (
        {"invoice"},
        "Done.",
        None,
    )


@pytest.mark.parametrize(("agent", "judge"), [("codex:big@high", "codex"), ("pi:big@high", "pi:big")])
def test_the_default_judge_needs_no_other_provider(agent, judge):
    assert str(configured_judge(configured_engine(agent, Config()), Config())) == judge
