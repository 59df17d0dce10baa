import json

import pytest

from caliper_ci.agents import claude_code
from caliper_ci.agents.registry import parse_engine
from caliper_ci.errors import BadInput
from caliper_ci.faults import FaultKind
from caliper_ci.model import Engine
from caliper_ci.system.process import Finished
from tests.support.agents import fault_in


def read(*events, exit_code=0, stderr=b""):
    reader = claude_code.Reader("claude")
    for event in events:
        reader.feed(event if isinstance(event, str) else json.dumps(event))
    return reader.transcript(Finished(exit_code, stderr=stderr), {})


def assistant(*blocks):
    return {"type": "assistant", "message": {"model": "m", "content": list(blocks)}}


def error(status, text):
    return {
        "type": "result",
        "subtype": "success",
        "is_error": True,
        "api_error_status": status,
        "result": text,
    }


@pytest.mark.parametrize(
    ("event", "kind"),
    [
        (error(401, "Failed to authenticate"), FaultKind.KEY),
        (error(404, "No such model"), FaultKind.MODEL),
        (error(400, "Credit balance is too low"), FaultKind.SPENDING_CAP),
        (error(429, "Rate limited"), FaultKind.THROTTLED),
        (error(500, "Oops"), FaultKind.PROVIDER),
        (error(400, "Prompt is too long"), FaultKind.OVERFLOW),
        ({"type": "result", "result": "On a 429 rate limit, check your credit balance."}, None),
    ],
)
def test_only_the_clis_own_errors_are_faults(event, kind):
    fault = fault_in(read(event, exit_code=1))

    assert (fault and fault.kind) == kind


def test_a_crash_is_a_fault_and_a_timeout_only_while_retrying():
    retry = {"type": "system", "subtype": "api_retry", "error_status": 529}

    assert "no memory" in fault_in(read(exit_code=1, stderr=b"no memory\xff")).detail
    assert fault_in(read(retry, exit_code=None)).kind is FaultKind.THROTTLED
    assert read(retry, assistant({"type": "text", "text": "on"}), exit_code=None).error is None


def test_a_skill_that_failed_to_load_does_not_count():
    calls = [{"type": "tool_use", "id": n, "name": "Skill", "input": {"skill": n}} for n in ("good", "bad")]
    refusal = {
        "type": "user",
        "message": {"content": [{"type": "tool_result", "tool_use_id": "bad", "is_error": True}]},
    }

    assert read(assistant(*calls), refusal).skill_calls == {"good"}


def test_junk_is_skipped_and_missing_tokens_are_not_zero():
    transcript = read(
        "not json", "[1]", '{"type": "assistant", "message": 5}', {"type": "result", "result": "\ud800 ok"}
    )

    assert (transcript.answer, transcript.usage, transcript.cost) == ("? ok", None, None)


@pytest.mark.parametrize(
    ("spelling", "engine"),
    [
        ("claude", Engine("claude-code")),
        ("copilot", Engine("copilot")),
        ("opus[1m]", Engine("claude-code", "opus[1m]")),
        ("glm-4.6", Engine("claude-code", "glm-4.6")),
        ("claude-code:deepseek-chat", Engine("claude-code", "deepseek-chat")),
        ("sonnet@high", Engine("claude-code", "sonnet", "high")),
        ("claude-code:us.anthropic.claude-v1:0", Engine("claude-code", "us.anthropic.claude-v1:0")),
        ("claude-code:model@20250101", Engine("claude-code", "model@20250101")),
    ],
)
def test_engines_are_spelt_as_in_caliper(spelling, engine):
    assert parse_engine(spelling) == engine


@pytest.mark.parametrize(
    "spelling",
    ["", "--help", "claude-cod", "gpt:5", "a b", "gemini", "aider@high", "github-copilot", "claude-cli"],
)
def test_other_spellings_are_bad_input(spelling):
    with pytest.raises(BadInput):
        parse_engine(spelling)
