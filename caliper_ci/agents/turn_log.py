"""What readers of JSON event streams have in common."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from caliper_ci.agents.file_reads import skill_files_read
from caliper_ci.model import Role, Turn
from caliper_ci.text.decoding import well_formed
from caliper_ci.text.shorten import clip

MAX_TEXT = 200_000
MAX_TRANSCRIPT = 4_000_000
TURN_OVERHEAD = 200


def parse_event(line: str) -> dict[str, Any]:
    """An empty mapping for a line that is not a JSON object."""
    try:
        return mapping(json.loads(line))
    except (ValueError, RecursionError):
        return {}


def events_in(log: bytes) -> Iterator[dict[str, Any]]:
    return (parse_event(line.decode(errors="replace")) for line in log.splitlines())


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def blocks(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    """A string, or the text of a list of content blocks, bounded."""
    if isinstance(value, list):
        return clip("\n".join(text(block.get("text")) for block in blocks(value)), MAX_TEXT)
    return well_formed(clip(value, MAX_TEXT)) if isinstance(value, str) else ""


def count(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0


class TurnLog:
    """Keeps the start and the end of a transcript that is too long to keep whole."""

    def __init__(self) -> None:
        self._first: list[Turn] = []
        self._last: deque[tuple[Turn, int]] = deque()
        self._first_size = self._last_size = self._dropped = 0
        self.skill_files_read: set[str] = set()

    def say(self, content: str, *, by_subagent: bool = False) -> None:
        self._add(Turn(Role.ASSISTANT, content, by_subagent=by_subagent), len(content))

    def call(self, tool: str, arguments: Mapping[str, Any]) -> None:
        dumped = json.dumps(arguments, ensure_ascii=False)
        kept = json.loads(well_formed(dumped)) if len(dumped) <= MAX_TEXT else {"input": text(dumped)}
        self.skill_files_read.update(skill_files_read(tool, kept))
        self._add(Turn(Role.TOOL_USE, tool_name=tool, tool_input=kept), min(len(dumped), MAX_TEXT))

    def result(self, content: str) -> None:
        self._add(Turn(Role.TOOL_RESULT, content), len(content))

    def turns(self) -> tuple[Turn, ...]:
        gap = [Turn(Role.TOOL_RESULT, f"[… {self._dropped:,} turns cut …]")] if self._dropped else []
        return (*self._first, *gap, *(turn for turn, _ in self._last))

    def _add(self, turn: Turn, size: int) -> None:
        size += TURN_OVERHEAD
        if self._first_size < MAX_TRANSCRIPT // 2:
            self._first.append(turn)
            self._first_size += size
            return
        self._last.append((turn, size))
        self._last_size += size
        while self._last_size > MAX_TRANSCRIPT // 2:
            self._last_size -= self._last.popleft()[1]
            self._dropped += 1
