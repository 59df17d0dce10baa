"""MCP servers and earlier turns, in the files that Claude Code reads them from."""

import json
import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from caliper_ci.model import McpServer, PastTurn


def mcp_settings(server: McpServer) -> dict[str, object]:
    """Hermes takes the same keys."""
    if server.command:
        return {"command": server.command[0], "args": server.command[1:], "env": dict(server.values)}
    return {"url": server.url, "headers": dict(server.values)}


def session_log(history: Sequence[PastTurn]) -> bytes:
    shared = {"sessionId": str(uuid.uuid4()), "timestamp": datetime.now(UTC).isoformat()}
    lines, parent = [], None
    for role, block in _messages(history):
        message, own = {"role": role, "content": [block]}, str(uuid.uuid4())
        lines.append(
            json.dumps({"type": role, "uuid": own, "parentUuid": parent, **shared, "message": message})
        )
        parent = own
    return "".join(f"{line}\n" for line in lines).encode()


def _messages(history: Sequence[PastTurn]) -> Iterator[tuple[str, dict[str, object]]]:
    for turn in history:
        for command, output in turn.shell:
            call = f"toolu_{uuid.uuid4().hex}"
            yield "assistant", {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}}
            yield "user", {"type": "tool_result", "tool_use_id": call, "content": output}
        if turn.text:
            yield "user" if turn.by_user else "assistant", {"type": "text", "text": turn.text}
