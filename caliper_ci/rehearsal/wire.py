"""What the wire formats have in common: a request's content, and the one step that answers it."""

import json
import secrets
from collections.abc import Mapping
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


def texts_in(content: str | list[dict[str, Any]] | None) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or () if "text" in part]


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(8)}"


def tokens(value: object) -> int:
    return len(json.dumps(value)) // 4


def whole(body: Mapping[str, Any]) -> tuple[str, bytes]:
    return "application/json", json.dumps(body).encode()


def stream(events: Mapping[str, Mapping[str, Any]]) -> tuple[str, bytes]:
    lines = (f"event: {kind}\ndata: {json.dumps({'type': kind, **events[kind]})}\n\n" for kind in events)
    return "text/event-stream", "".join(lines).encode()
