"""Reads requests and writes replies in Anthropic's Messages, and OpenAI's Chat Completions and Responses."""

import json
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Mapping[str, Any] | str
    """Text, for a tool that takes code."""
    namespace: str | None = None


Step = ToolCall | str
"""A string is the answer that ends the turn."""


@dataclass
class Exchange:
    """The content of a request: the tools on offer, and the conversation so far."""

    tools: dict[str, str]
    """Descriptions by name."""
    texts: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a role and what it said."""
    calls: dict[str, ToolCall] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    """Like `calls`, by the call's id."""


def _read_messages(request: dict[str, Any]) -> Exchange:
    exchange = Exchange({tool["name"]: tool.get("description", "") for tool in request.get("tools") or ()})
    exchange.texts += (("system", text) for text in _texts_in(request.get("system")))
    for message in request["messages"]:
        content = message["content"]
        exchange.texts += ((message["role"], text) for text in _texts_in(content))
        if message["role"] == "assistant" and _texts_in(content):  # an answer, which ended an earlier turn
            exchange.outputs.clear()
        if isinstance(content, str):
            continue
        for block in content:
            if block["type"] == "tool_use":
                exchange.calls[block["id"]] = ToolCall(block["name"], block["input"])
            elif block["type"] == "tool_result":
                exchange.outputs[block["tool_use_id"]] = "\n".join(_texts_in(block.get("content")))
    return exchange


def _write_messages(step: Step, request: dict[str, Any], model: str) -> tuple[str, bytes]:
    block: dict[str, Any]
    if isinstance(step, str):
        block = {"type": "text", "text": step}
        start, delta, stop = {**block, "text": ""}, {"type": "text_delta", "text": step}, "end_turn"
    else:
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": step.name, "input": step.arguments}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        start, stop = {**block, "input": {}}, "tool_use"
    fresh = tokens(request["messages"][-1])
    usage = {"input_tokens": fresh, "cache_read_input_tokens": tokens(request) - fresh}
    usage["output_tokens"] = tokens(block)
    message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": model}
    if not request.get("stream"):
        return _json_reply({**message, "content": [block], "stop_reason": stop, "usage": usage})
    events: dict[str, dict[str, Any]] = {
        "message_start": {"message": {**message, "content": [], "usage": usage}},
        "content_block_start": {"index": 0, "content_block": start},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": stop}, "usage": usage},
        "message_stop": {},
    }
    return _stream_reply(events)


def _read_chat(request: dict[str, Any]) -> Exchange:
    functions = [tool["function"] for tool in request.get("tools") or ()]
    exchange = Exchange({function["name"]: function.get("description", "") for function in functions})
    for message in request["messages"]:
        if message["role"] == "tool":
            exchange.outputs[message["tool_call_id"]] = "\n".join(_texts_in(message["content"]))
            continue
        exchange.texts += ((message["role"], text) for text in _texts_in(message.get("content")))
        for call in message.get("tool_calls") or ():
            function = call["function"]
            exchange.calls[call["id"]] = ToolCall(function["name"], json.loads(function["arguments"]))
    return exchange


def _write_chat(step: Step, request: dict[str, Any], model: str) -> tuple[str, bytes]:
    message: dict[str, Any] = {"role": "assistant"}
    if isinstance(step, str):
        message["content"], stop = step, "stop"
    else:
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": _new_id("call"), "type": "function", "function": function}
        message["tool_calls"], stop = [call], "tool_calls"
    usage = {
        "prompt_tokens": tokens(request),
        "prompt_tokens_details": {"cached_tokens": tokens(request) - tokens(request["messages"][-1])},
        "completion_tokens": tokens(message),
        "total_tokens": tokens(request) + tokens(message),
    }
    head = {"id": _new_id("chatcmpl"), "created": 0, "model": model}
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": stop}
        return _json_reply({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]},
        {"choices": [], "usage": usage},
    ]
    lines = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return "text/event-stream", "".join(f"data: {line}\n\n" for line in (*lines, "[DONE]")).encode()


def _read_responses(request: dict[str, Any]) -> Exchange:
    """Finds tools in `tools` and also in the input, where Codex sends them to newer models."""
    exchange = Exchange(dict(_tools(request.get("tools") or ())))
    exchange.texts += (("system", text) for text in _texts_in(request.get("instructions")))
    for item in request["input"]:
        match item.get("type", "message"):
            case "message":
                exchange.texts += ((item["role"], text) for text in _texts_in(item["content"]))
            case "additional_tools":
                exchange.tools.update(_tools(item["tools"]))
            case "function_call":
                exchange.calls[item["call_id"]] = ToolCall(item["name"], json.loads(item["arguments"]))
            case "custom_tool_call":
                exchange.calls[item["call_id"]] = ToolCall(item["name"], item["input"])
            case "function_call_output" | "custom_tool_call_output":
                exchange.outputs[item["call_id"]] = "\n".join(_texts_in(item["output"]))
    return exchange


def _tools(tools: Iterable[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    for tool in tools:
        if "tools" in tool:  # a namespace
            yield from _tools(tool["tools"])
        else:
            yield tool.get("name", tool["type"]), tool.get("description", "")


def _write_responses(step: Step, request: dict[str, Any], model: str) -> tuple[str, bytes]:
    item: dict[str, Any]
    place = {"item_id": _new_id("item"), "output_index": 0}
    deltas: dict[str, dict[str, Any]] = {}
    if isinstance(step, str):
        part = {"type": "output_text", "text": step, "annotations": []}
        item, empty = {"type": "message", "role": "assistant", "content": [part]}, dict[str, Any](content=[])
        deltas["response.content_part.added"] = {**place, "content_index": 0, "part": {**part, "text": ""}}
        deltas["response.output_text.delta"] = {**place, "content_index": 0, "delta": step}
    elif isinstance(step.arguments, str):
        item, empty = {"type": "custom_tool_call", "input": step.arguments}, {"input": ""}
    else:
        item, empty = {"type": "function_call", "arguments": json.dumps(step.arguments)}, {"arguments": ""}
        deltas["response.function_call_arguments.delta"] = {**place, "delta": item["arguments"]}
    if isinstance(step, ToolCall):
        item |= {"name": step.name, "call_id": _new_id("call")}
        if step.namespace:
            item["namespace"] = step.namespace
    item |= {"id": place["item_id"], "status": "completed"}
    usage = {
        "input_tokens": tokens(request),
        "input_tokens_details": {"cached_tokens": tokens(request) - tokens(request["input"][-1])},
        "output_tokens": tokens(item),
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": tokens(request) + tokens(item),
    }
    head = {"id": _new_id("resp"), "object": "response", "created_at": 0, "model": model}
    response = {**head, "status": "completed", "output": [item], "usage": usage}
    if not request.get("stream"):
        return _json_reply(response)
    events: dict[str, dict[str, Any]] = {
        "response.created": {"response": {**head, "status": "in_progress", "output": []}},
        "response.output_item.added": {"output_index": 0, "item": {**item, **empty}},
        **deltas,
        "response.output_item.done": {"output_index": 0, "item": item},
        "response.completed": {"response": response},
    }
    return _stream_reply(events)


def _texts_in(content: str | list[dict[str, Any]] | None) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or () if "text" in part]


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(8)}"


def tokens(value: object) -> int:
    return len(json.dumps(value)) // 4


def _json_reply(body: Mapping[str, Any]) -> tuple[str, bytes]:
    return "application/json", json.dumps(body).encode()


def _stream_reply(events: Mapping[str, Mapping[str, Any]]) -> tuple[str, bytes]:
    lines = (f"event: {kind}\ndata: {json.dumps({'type': kind, **events[kind]})}\n\n" for kind in events)
    return "text/event-stream", "".join(lines).encode()


# For each path, the function that reads a request and the one that gives a reply's content type and body.
# Each bills all but the last message as cached.
FORMATS = {
    "/v1/messages": (_read_messages, _write_messages),
    "/v1/chat/completions": (_read_chat, _write_chat),
    "/v1/responses": (_read_responses, _write_responses),
}
