"""MCP servers reach each agent that claims them."""

import contextlib
import subprocess
import sys

import pytest

from caliper_ci.agents.registry import agent_for, parse_engine
from caliper_ci.model import Check, CheckKind, McpServer, Outcome, Task
from tests.support.agents import PYTHON_IN_A_BOX, open_bench
from tests.support.cli import ROOT

pytestmark = pytest.mark.agent

SERVER = ROOT / "tests/support/mcp_server.py"


@pytest.fixture(scope="module")
def servers():
    found = [
        McpServer("stdio", "stdio", (PYTHON_IN_A_BOX, "-c", SERVER.read_text()), values=(("UNIT", "stdio"),))
    ]
    with contextlib.ExitStack() as stack:
        for transport, path in (("http", "mcp"), ("sse", "sse")):
            process = stack.enter_context(
                subprocess.Popen([sys.executable, SERVER, transport], stdout=subprocess.PIPE)
            )
            stack.callback(process.kill)
            url = f"http://127.0.0.1:{int(process.stdout.readline())}/{path}"
            found.append(McpServer(transport, transport, url=url, values=(("x-unit", transport),)))
        yield found


@pytest.mark.parametrize(
    "spelling", ["claude-code", "codex:gpt-5.5", "codex:gpt-6.1-sol", "copilot", "opencode", "hermes"]
)
def test_a_tool_is_called_over_each_transport_with_its_variables_and_headers(spelling, servers):
    engine = parse_engine(spelling)
    claimed = tuple(s for s in servers if f"{s.transport} MCP servers" in agent_for(engine).FEATURES)
    steps = "".join(f'```mcp\n{server.name} add {{"a": 40, "b": 2}}\n```\n' for server in claimed)
    checks = tuple(Check(server.name, CheckKind.CONTAINS, (f"42 {server.name}",)) for server in claimed)

    with open_bench(engine, {}, [server.url for server in claimed]) as bench:
        skills = {"adds": f"---\nname: adds\ndescription: Adds.\n---\n{steps}"}
        attempt, transcript = bench.attempt(
            Task("adds", "Go.", checks, names="adds"), skills, mcp_servers=claimed
        )

    assert attempt.outcome is Outcome.PASS, (attempt, transcript)
    assert [turn.tool_input for turn in transcript.turns].count({"a": 40, "b": 2}) == len(claimed) > 0
