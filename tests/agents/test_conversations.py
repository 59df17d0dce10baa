"""Follow-up turns and mocks reach each agent that claims them."""

import json

import pytest

from caliper_ci.agents.base import Feature
from caliper_ci.agents.registry import TESTED, parse_engine
from caliper_ci.model import Check, CheckKind, Outcome, PastTurn, Role, Task
from caliper_ci.plugin_types import Mock
from tests.support.agents import open_bench
from tests.support.repos import EVALS, SKILL, evals, skill
from tests.support.results import plan_diff

GREETS = (Check("greets", CheckKind.CONTAINS, ("hello",)),)


def engines_with(feature):
    names = (agent.NAME for agent in TESTED if feature in agent.FEATURES)
    return [parse_engine("codex:gpt-5.5" if name == "codex" else name) for name in names]


@pytest.mark.agent
@pytest.mark.parametrize("engine", engines_with(Feature.FOLLOW_UPS), ids=str)
def test_follow_ups_are_turns_of_one_conversation(engine):
    said = ["A first prompt.", "A second one.", "And the third."]
    history = (PastTurn(True, "Long ago."), PastTurn(False, "Noted.")) * (engine.backend == "claude-code")
    task = Task("talks", said[0], GREETS, names="greet", follow_ups=tuple(said[1:]), history=history)

    with open_bench(engine, {}) as bench:
        attempt, transcript = bench.attempt(task, {"greet": skill()})
        first, last = (json.dumps(bench.model.requests[index]) for index in (0, -1))

    assert attempt.outcome is Outcome.PASS, attempt
    assert [turn.content for turn in transcript.turns if turn.role is Role.USER] == said[1:]
    places = [last.index(text) for text in (*(turn.text for turn in history), *said)]
    assert (places == sorted(places), said[1] in first) == (True, False)


@pytest.mark.agent
@pytest.mark.parametrize("engine", engines_with(Feature.STDIO_MCP), ids=str)
def test_a_mock_answers_and_holds_the_agent_to_what_it_expects(engine):
    skills = {"asks": '---\nname: asks\ndescription: Asks.\n---\n```mcp\ndesk find {"who": "Ann"}\n```\n'}

    def task(who):
        mock = Mock("desk", "find", "hello {{input.who}}", expected=json.dumps({"who": who}))
        return Task("asks", "Go.", GREETS, names="asks", mocks=(mock,))

    with open_bench(engine, {}) as bench:
        (kept, _), (breached, _) = (bench.attempt(task(who), skills) for who in ("Ann", "Bo"))

    assert (kept.outcome, breached.outcome) == (Outcome.PASS, Outcome.TASK_FAIL)


def test_an_agent_that_cannot_resume_skips_the_case_by_name(repo):
    cases = [{"name": name, "prompt": "Go.", "expectations": ["Greets."]} for name in ("one", "two")]
    cases[1]["follow_ups"] = ["More."]
    repo.change({SKILL: skill(), EVALS: evals(*cases)}, {SKILL: skill(shell="true")})

    plan = plan_diff(repo, {"model": "cline"})

    assert [task.name for task in plan.suites[0].suite.tasks] == ["one"]
    assert [each.cause for each in plan.impact.skipped] == [
        "Case 'two' is skipped: cline cannot be given follow-up turns."
    ]
