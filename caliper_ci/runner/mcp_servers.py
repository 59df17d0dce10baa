"""Makes a suite's MCP servers ready for one box, and checks that they start."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from caliper_ci.agents.registry import MCP_VARIABLE
from caliper_ci.faults import Fault, FaultKind
from caliper_ci.model import IN_REPOSITORY, McpServer
from caliper_ci.runner.assignment import SUPPORT
from caliper_ci.sandbox.base import HOME, PYTHON, Box, Command

GREETING_SECONDS = 120
GREETER = Path(__file__).with_name("greet_mcp_server.py")


def servers_in(box: Box, servers: Sequence[McpServer], env: Mapping[str, str]) -> tuple[McpServer, ...]:
    """Returns the servers with the box's paths and variables filled in."""
    variables = {**env, "HOME": box.path(HOME)}

    def expand(text: str) -> str:
        return MCP_VARIABLE.sub(lambda match: variables[match[1]], text)

    return tuple(
        replace(
            server,
            command=tuple(word.replace(IN_REPOSITORY, f"{box.path(SUPPORT)}/") for word in server.command),
            url=expand(server.url),
            values=tuple((name, expand(value)) for name, value in server.values),
        )
        for server in servers
    )


def check_servers(box: Box, servers: Sequence[McpServer], env: Mapping[str, str]) -> Fault | None:
    """Returns a fault if a server does not answer. An agent would go on without it, and fail the skill."""
    for server in servers:
        settings = json.dumps([server.transport, server.command, server.url, dict(server.values)]).encode()
        argv = [*box.tool(PYTHON), "-I", "-c", GREETER.read_text()]
        finished = box.run(Command(argv, GREETING_SECONDS, env, stdin=settings))
        if finished.exit_code != 0:
            detail = finished.message or f"no answer in {GREETING_SECONDS} s"
            return Fault(FaultKind.HOOK, f"The MCP server '{server.name}' did not start: {detail}")
    return None
