"""Anthropic's Messages format."""

import json
from typing import Any

from caliper_ci.rehearsal.conversation import Say
from caliper_ci.rehearsal.wire import Exchange, Step, ToolCall, new_id, parts, stream, tokens, whole


def read_request(request: dict[str, Any]) -> Exchange:
    exchange = Exchange({tool["name"]: tool.get("description", "") for tool in request.get("tools") or ()})
    exchange.texts += (("system", text) for text in parts(request.get("system")))
    for message in request["messages"]:
        content = message["content"]
        exchange.texts += ((message["role"], text) for text in parts(content))
        if message["role"] == "assistant" and parts(content):  # the scripted model speaks only to end a turn
            exchange.outputs.clear()
        for block in () if isinstance(content, str) else content:
            if block["type"] == "tool_use":
                exchange.calls[block["id"]] = ToolCall(block["name"], block["input"])
            elif block["type"] == "tool_result":
                exchange.outputs[block["tool_use_id"]] = "\n".join(parts(block.get("content")))
    return exchange


def write_reply(step: Step, request: dict[str, Any], model: str) -> tuple[str, bytes]:
    """The content type and the body. All but the last message is billed as cached."""
    block: dict[str, Any]
    empty: dict[str, Any]
    if isinstance(step, Say):
        block, empty = {"type": "text", "text": step.text}, {"text": ""}
        delta, stop = {"type": "text_delta", "text": step.text}, "end_turn"
    else:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": step.name, "input": step.arguments}
        empty = {"input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}, "tool_use"
    fresh = tokens(request["messages"][-1])
    usage = {"input_tokens": fresh, "cache_read_input_tokens": tokens(request) - fresh}
    usage["output_tokens"] = tokens(block)
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    if not request.get("stream"):
        return whole({**message, "content": [block], "stop_reason": stop, "usage": usage})
    events: dict[str, dict[str, Any]] = {
        "message_start": {"message": {**message, "content": [], "usage": usage}},
        "content_block_start": {"index": 0, "content_block": {**block, **empty}},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": stop}, "usage": usage},
        "message_stop": {},
    }
    return stream(events.items())
