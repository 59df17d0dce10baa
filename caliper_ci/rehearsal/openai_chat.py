"""OpenAI's Chat Completions format."""

import json
from typing import Any

from caliper_ci.rehearsal.wire import Exchange, Step, ToolCall, new_id, texts_in, tokens, whole


def read_request(request: dict[str, Any]) -> Exchange:
    functions = [tool["function"] for tool in request.get("tools") or ()]
    exchange = Exchange({function["name"]: function.get("description", "") for function in functions})
    for message in request["messages"]:
        if message["role"] == "tool":
            exchange.outputs[message["tool_call_id"]] = "\n".join(texts_in(message["content"]))
            continue
        exchange.texts += ((message["role"], text) for text in texts_in(message.get("content")))
        for call in message.get("tool_calls") or ():
            function = call["function"]
            exchange.calls[call["id"]] = ToolCall(function["name"], json.loads(function["arguments"]))
    return exchange


def write_reply(step: Step, request: dict[str, Any], model: str) -> tuple[str, bytes]:
    message: dict[str, Any] = {"role": "assistant"}
    if isinstance(step, str):
        message["content"], stop = step, "stop"
    else:
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
        message["tool_calls"], stop = [call], "tool_calls"
    usage = {
        "prompt_tokens": tokens(request),
        "prompt_tokens_details": {"cached_tokens": tokens(request) - tokens(request["messages"][-1])},
        "completion_tokens": tokens(message),
        "total_tokens": tokens(request) + tokens(message),
    }
    head = {"id": new_id("chatcmpl"), "created": 0, "model": model}
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": stop}
        return whole({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]},
        {"choices": [], "usage": usage},
    ]
    lines = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return "text/event-stream", "".join(f"data: {line}\n\n" for line in (*lines, "[DONE]")).encode()
