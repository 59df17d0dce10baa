"""Runs inside a box, on Python 3.9 or later: an MCP server on standard input and output, with fixed answers.

The runner calls `answer_of` too, so that what is graded does not rest on a file which the agent can write.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Mapping
from typing import Any

PLACEHOLDER = re.compile(r"\{\{\s*(?:input\.([^\s{}]+)|file:\s*((?:[^\s{}]|\{input\.[^\s{}]+\})+))\s*\}\}")
IN_A_PATH = re.compile(r"\{input\.([^\s{}]+)\}")
ABSENT = object()


def value_at(data: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        if isinstance(data, list):
            data = {str(index): item for index, item in enumerate(data)}
        if not isinstance(data, dict) or key not in data:
            return ABSENT
        data = data[key]
    return data


def as_text(value: Any) -> str:
    if value is ABSENT:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def answer_of(mock: Mapping[str, Any], arguments: Any) -> tuple[str, bool]:
    """Returns the text of a mock's answer to a call, and whether it is an error."""
    files = dict(mock["files"])
    missing = []

    def fill(match: re.Match[str]) -> str:
        if match[1]:
            return as_text(value_at(arguments, match[1]))
        path = IN_A_PATH.sub(lambda inner: as_text(value_at(arguments, inner[1])), match[2]).removeprefix(
            "./"
        )
        if path not in files:
            missing.append(path)
        return str(files.get(path, ""))

    text = PLACEHOLDER.sub(fill, mock["answer"])
    if missing:
        return f"The mock has no file {missing[0]}.", True
    return text, mock["is_error"]


def result_for(method: str, parameters: dict[str, Any], mocks: dict[str, Any]) -> dict[str, Any] | None:
    if method == "initialize":
        about = {"name": "mock", "version": "1"}
        version = parameters.get("protocolVersion")
        return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        anything = {"type": "object", "additionalProperties": True}
        listings = {name: json.loads(mock["listing"]) for name, mock in mocks.items()}
        tools = [
            {
                "name": name,
                "description": listing.get("description", ""),
                "inputSchema": listing.get("inputSchema", anything),
            }
            for name, listing in listings.items()
        ]
        return {"tools": tools}
    if method == "tools/call" and parameters.get("name") in mocks:
        text, is_error = answer_of(mocks[parameters["name"]], parameters.get("arguments"))
        return {"content": [{"type": "text", "text": text}], "isError": is_error}
    return {} if method == "ping" else None


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        mocks = {mock["tool"]: mock for mock in json.load(file)}
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" not in request or "method" not in request:
            continue
        result = result_for(request["method"], request.get("params") or {}, mocks)
        reply: dict[str, Any] = {"result": result}
        if result is None:
            reply = {"error": {"code": -32601, "message": "The mock has no such method or tool."}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()
