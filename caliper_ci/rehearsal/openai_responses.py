"""OpenAI's Responses format, with tools in `tools` or, as Codex sends them to newer models, in the input."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from caliper_ci.rehearsal.wire import Exchange, Step, ToolCall, new_id, stream, texts_in, tokens, whole


def read_request(request: dict[str, Any]) -> Exchange:
    exchange = Exchange(dict(_tools(request.get("tools") or ())))
    exchange.texts += (("system", text) for text in texts_in(request.get("instructions")))
    for item in request["input"]:
        match item.get("type", "message"):
            case "message":
                exchange.texts += ((item["role"], text) for text in texts_in(item["content"]))
            case "additional_tools":
                exchange.tools.update(_tools(item["tools"]))
            case "function_call":
                exchange.calls[item["call_id"]] = ToolCall(item["name"], json.loads(item["arguments"]))
            case "custom_tool_call":
                exchange.calls[item["call_id"]] = ToolCall(item["name"], item["input"])
            case "function_call_output" | "custom_tool_call_output":
                exchange.outputs[item["call_id"]] = "\n".join(texts_in(item["output"]))
    return exchange


def _tools(tools: Iterable[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    for tool in tools:
        if "tools" in tool:  # a namespace
            yield from _tools(tool["tools"])
        else:
            yield tool.get("name", tool["type"]), tool.get("description", "")


def write_reply(step: Step, request: dict[str, Any], model: str) -> tuple[str, bytes]:
    item: dict[str, Any]
    place = {"item_id": new_id("item"), "output_index": 0}
    middle: dict[str, dict[str, Any]] = {}
    if isinstance(step, str):
        part = {"type": "output_text", "text": step, "annotations": []}
        item, empty = {"type": "message", "role": "assistant", "content": [part]}, dict[str, Any](content=[])
        middle["response.content_part.added"] = {**place, "content_index": 0, "part": {**part, "text": ""}}
        middle["response.output_text.delta"] = {**place, "content_index": 0, "delta": step}
    elif isinstance(step.arguments, str):
        item, empty = {"type": "custom_tool_call", "input": step.arguments}, {"input": ""}
    else:
        item, empty = {"type": "function_call", "arguments": json.dumps(step.arguments)}, {"arguments": ""}
        middle["response.function_call_arguments.delta"] = {**place, "delta": item["arguments"]}
    if isinstance(step, ToolCall):
        item |= {"name": step.name, "call_id": new_id("call")}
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
    head = {"id": new_id("resp"), "object": "response", "created_at": 0, "model": model}
    response = {**head, "status": "completed", "output": [item], "usage": usage}
    if not request.get("stream"):
        return whole(response)
    events: dict[str, dict[str, Any]] = {
        "response.created": {"response": {**head, "status": "in_progress", "output": []}},
        "response.output_item.added": {"output_index": 0, "item": {**item, **empty}},
        **middle,
        "response.output_item.done": {"output_index": 0, "item": item},
        "response.completed": {"response": response},
    }
    return stream(events)
