"""What the wire formats have in common: a request's content, and the one step that answers it."""

import json
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from caliper_ci.rehearsal.conversation import Say


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Mapping[str, Any] | str
    """Text, for a tool that takes code."""
    namespace: str | None = None


Step = Say | ToolCall


@dataclass
class Exchange:
    tools: dict[str, str]
    """Descriptions by name."""
    texts: list[tuple[str, str]] = field(default_factory=list)
    """Each with the role that said it."""
    calls: dict[str, ToolCall] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    """Both by the call's id."""


def parts(content: str | list[dict[str, Any]] | None) -> list[str]:
    return (
        [content] if isinstance(content, str) else [part["text"] for part in content or () if "text" in part]
    )


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(8)}"


def tokens(value: object) -> int:
    return len(json.dumps(value)) // 4


def whole(body: Mapping[str, Any]) -> tuple[str, bytes]:
    return "application/json", json.dumps(body).encode()


def stream(events: Iterable[tuple[str, Mapping[str, Any]]]) -> tuple[str, bytes]:
    lines = (f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events)
    return "text/event-stream", "".join(lines).encode()
