"""What every reader has to survive, since the agent's own commands can write to its output and its logs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from caliper_ci.agents.registry import AGENTS
from caliper_ci.faults import FaultKind
from caliper_ci.system.process import Finished
from tests.support.agents import fault_in

WORDS = st.sampled_from(
    [
        "type",
        "role",
        "item",
        "part",
        "message",
        "content",
        "text",
        "usage",
        "tokens",
        "state",
        "input",
        "tool",
        "error",
        "data",
        "result",
        "errors",
        "name",
        "tool_calls",
        "function",
        "arguments",
        "args",
        "payload",
        "model",
        "modelUsage",
        "input_tokens",
        "assistant",
        "user",
        "tool_use",
        "item.completed",
        "turn.completed",
        "turn.failed",
        "step_finish",
        "message_end",
        "usage.record",
        "turn_context",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)
EVENTS = st.builds(
    lambda kind, rest: {**rest, "type": kind}, WORDS, st.dictionaries(WORDS, VALUES, max_size=4)
)
LOGS = (".codex/sessions/a.jsonl", ".kimi-code/sessions/wire.jsonl", ".hermes/record.jsonl")


def read(backend, *events, exit_code=0, stderr=b""):
    reader = AGENTS[backend].Reader(backend)
    for event in events:
        reader.feed(json.dumps(event))
    log = "\n".join(map(json.dumps, events)).encode()
    return reader.transcript(Finished(exit_code, stderr=stderr), dict.fromkeys(LOGS, log))


@given(st.lists(EVENTS, max_size=4))
def test_any_events_give_a_transcript_that_can_be_saved(events):
    for backend in AGENTS:
        transcript = read(backend, *events)

        assert transcript.usage is None or transcript.usage.total > 0
        assert json.dumps([transcript.answer, *map(vars, transcript.turns)], ensure_ascii=False).encode()


@pytest.mark.parametrize("backend", AGENTS)
def test_a_crash_is_a_fault_and_a_timeout_is_not(backend):
    crash = fault_in(read(backend, exit_code=134, stderr=b"no memory"))

    assert (crash.kind, "no memory" in crash.detail) == (FaultKind.CLI, True)
    assert read(backend, exit_code=None).error is None


def test_an_error_that_a_retry_made_good_is_no_fault():
    def said(**message):
        return {"type": "message_end", "message": {"role": "assistant", **message}}

    failed, recovered = (
        said(stopReason="error", errorMessage="429: slow down"),
        said(content=[{"type": "text", "text": "ok"}]),
    )

    assert fault_in(read("pi", failed)).kind is FaultKind.THROTTLED
    assert read("pi", failed, recovered).error is None


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ({"errorType": "quota", "errorCode": "quota_exceeded"}, FaultKind.PLAN_LIMIT),
        ({"errorType": "rate_limit", "errorCode": "user_weekly_rate_limited"}, FaultKind.PLAN_LIMIT),
        ({"errorType": "rate_limit", "errorCode": "rate_limited"}, FaultKind.THROTTLED),
        ({"errorType": "policy"}, FaultKind.KEY),
    ],
)
def test_copilots_own_errors_decide_on_a_plan(error, kind):
    """The codes are from the schema of events in its package."""
    event = {"type": "session.error", "data": {"message": "No.", **error}}

    assert fault_in(read("copilot", event, exit_code=1)).kind is kind


def test_codex_changing_model_is_a_fault():
    turns = [{"type": "turn_context", "payload": {"model": model}} for model in ("big", "small")]
    answer = {"type": "item.completed", "item": {"type": "agent_message", "text": "ok"}}

    assert read("codex", turns[0], answer).error is None
    assert "from big to small" in fault_in(read("codex", *turns, answer)).detail
