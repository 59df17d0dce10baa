"""Puts a task's MCP mocks in its box, and holds the agent's calls against what they expect."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from caliper_ci.grading.graders import ToolCall, compact
from caliper_ci.model import File, McpServer
from caliper_ci.plugin_types import Mock
from caliper_ci.runner import mock_server
from caliper_ci.runner.mock_server import ABSENT, answer_of, as_text, value_at
from caliper_ci.sandbox.base import PYTHON, Box
from caliper_ci.text.js_patterns import Search, count_matches, why_unusable
from caliper_ci.text.shorten import clip

FOLDER = "mocks"
SCRIPT = f"{FOLDER}/server.py"
TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
PATTERN = re.compile(r"/(.+)/([a-z]*)", re.DOTALL)


def mock_files(mocks: Sequence[Mock]) -> Iterator[File]:
    """What a call is expected to hold stays out of the box, since it gives the answer away."""
    if mocks:
        yield File(SCRIPT, Path(mock_server.__file__).read_bytes())
    for server in dict.fromkeys(mock.server for mock in mocks):
        own = [vars(mock) | {"expected": None} for mock in mocks if mock.server == server]
        yield File(f"{FOLDER}/{server}.json", json.dumps(own).encode())


def mock_servers(mocks: Sequence[Mock], box: Box) -> Iterator[McpServer]:
    for server in dict.fromkeys(mock.server for mock in mocks):
        command = (*box.tool(PYTHON), "-I", box.path(SCRIPT), box.path(f"{FOLDER}/{server}.json"))
        yield McpServer(server, "stdio", command)


def mock_calls(mocks: Sequence[Mock], calls: Sequence[ToolCall]) -> str | None:
    """The text that `mock_calls` graders see. None if there is no mock."""
    if not mocks:
        return None
    lines = []
    for mock, call in _mocked(mocks, calls):
        output, is_error = answer_of(vars(mock), call.arguments)
        outcome = {"isError": True, "verdict": "tool_error"} if is_error else {"verdict": "ok"}
        lines.append(compact({"tool": mock.full_name, "input": call.arguments, "output": output, **outcome}))
    return "\n".join(lines)


def find_breach(mocks: Sequence[Mock], calls: Sequence[ToolCall]) -> str | None:
    """Describes the first call whose input its mock does not expect."""
    for mock, call in _mocked(mocks, calls):
        for key, expected in json.loads(mock.expected).items():
            value = value_at(call.arguments, key)
            if not _fits(value, expected):
                given = "nothing" if value is ABSENT else clip(compact(value), 200)
                return f"{mock.tool} got {given} as `{key}`, where its mock expects {compact(expected)}."
    return None


def _mocked(mocks: Sequence[Mock], calls: Sequence[ToolCall]) -> Iterator[tuple[Mock, ToolCall]]:
    by_name = {mock.full_name: mock for mock in mocks}
    return ((by_name[call.tool], call) for call in calls if call.tool in by_name)


def _fits(value: Any, expected: Any) -> bool:
    """As in `claude plugin eval`, a literal is compared as text, so 1 and "1" are alike."""
    if value is ABSENT:
        return False
    if isinstance(expected, list):
        return as_text(value) in map(as_text, expected)
    if isinstance(expected, dict):
        return bool(value == expected)
    if isinstance(expected, str) and expected in TYPES:
        return type(value) in TYPES[expected]
    if isinstance(expected, str) and (pattern := PATTERN.fullmatch(expected)):
        search = Search(pattern[1], pattern[2], as_text(value))
        return not why_unusable(search.pattern, search.flags) and count_matches([search]) != [0]
    return as_text(value) == as_text(expected)
