"""Anthropic's Messages format."""

import json
from typing import Any

from caliper_ci.rehearsal.wire import Exchange, Step, ToolCall, new_id, stream, texts_in, tokens, whole


def read_request(request: dict[str, Any]) -> Exchange:
    exchange = Exchange({tool["name"]: tool.get("description", "") for tool in request.get("tools") or ()})
    exchange.texts += (("system", text) for text in texts_in(request.get("system")))
    for message in request["messages"]:
        content = message["content"]
        exchange.texts += ((message["role"], text) for text in texts_in(content))
        if message["role"] == "assistant" and texts_in(content):  # an answer, which ended an earlier turn
            exchange.outputs.clear()
        if isinstance(content, str):
            continue
        for block in content:
            if block["type"] == "tool_use":
                exchange.calls[block["id"]] = ToolCall(block["name"], block["input"])
            elif block["type"] == "tool_result":
                exchange.outputs[block["tool_use_id"]] = "\n".join(texts_in(block.get("content")))
    return exchange


def write_reply(step: Step, request: dict[str, Any], model: str) -> tuple[str, bytes]:
    """Returns the content type and the body. All but the last message is billed as cached."""
    block: dict[str, Any]
    if isinstance(step, str):
        block = {"type": "text", "text": step}
        start, delta, stop = {**block, "text": ""}, {"type": "text_delta", "text": step}, "end_turn"
    else:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": step.name, "input": step.arguments}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        start, stop = {**block, "input": {}}, "tool_use"
    fresh = tokens(request["messages"][-1])
    usage = {"input_tokens": fresh, "cache_read_input_tokens": tokens(request) - fresh}
    usage["output_tokens"] = tokens(block)
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    if not request.get("stream"):
        return whole({**message, "content": [block], "stop_reason": stop, "usage": usage})
    events: dict[str, dict[str, Any]] = {
        "message_start": {"message": {**message, "content": [], "usage": usage}},
        "content_block_start": {"index": 0, "content_block": start},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": stop}, "usage": usage},
        "message_stop": {},
    }
    return stream(events)
