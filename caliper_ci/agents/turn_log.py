"""The turns of one run, kept within a size limit, and the SKILL.md files that its tool calls read."""

import json
import re
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from caliper_ci.agents.shell import commands_in, program_of
from caliper_ci.documents.loose_json import MAX_TEXT, text
from caliper_ci.model import Role, Turn
from caliper_ci.text.decoding import well_formed

MAX_TRANSCRIPT = 4_000_000
TURN_OVERHEAD = 200
READING_TOOL = re.compile(r"read|view|open", re.IGNORECASE)
READING_PROGRAMS = frozenset({"cat", "head", "tail", "sed", "awk", "nl", "less", "more", "bat"})
MAX_DEPTH = 5


class TurnLog:
    """Keeps the start and the end of a transcript that is too long to keep whole."""

    def __init__(self) -> None:
        self._first: list[Turn] = []
        self._last: deque[tuple[Turn, int]] = deque()
        self._first_size = self._last_size = self._dropped = 0
        self.skill_files_read: set[str] = set()

    def say(self, content: str, *, by_subagent: bool = False) -> None:
        self._add(Turn(Role.ASSISTANT, content, by_subagent=by_subagent), len(content))

    def user_says(self, content: str) -> None:
        self._add(Turn(Role.USER, content), len(content))

    def call(self, tool: str, arguments: Mapping[str, Any]) -> None:
        dumped = json.dumps(arguments, ensure_ascii=False)
        kept = json.loads(well_formed(dumped)) if len(dumped) <= MAX_TEXT else {"input": text(dumped)}
        self.skill_files_read.update(_skill_files_read(tool, kept))
        self._add(Turn(Role.TOOL_USE, tool_name=tool, tool_input=kept), min(len(dumped), MAX_TEXT))

    def result(self, content: str) -> None:
        self._add(Turn(Role.TOOL_RESULT, content), len(content))

    def turns(self) -> tuple[Turn, ...]:
        turns = list(self._first)
        if self._dropped:
            turns.append(Turn(Role.TOOL_RESULT, f"[… {self._dropped:,} turns cut …]"))
        return (*turns, *(turn for turn, _ in self._last))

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


def _skill_files_read(tool: str, arguments: Mapping[str, object]) -> list[str]:
    """Returns the SKILL.md paths that a call reads, which is how agents with no skill tool load a skill."""
    strings = [string for _, string in strings_in(arguments)]
    if not any("SKILL.md" in string for string in strings):
        return []
    if not READING_TOOL.search(tool):
        strings = [word for command in commands_in(arguments) if _only_reads(command) for word in command[1:]]
    return [string for string in strings if string.endswith("/SKILL.md")]


def strings_in(value: object, key: str = "", depth: int = MAX_DEPTH) -> Iterator[tuple[str, str]]:
    """Yields every string among a tool's arguments, with the key that it stands under."""
    if isinstance(value, str):
        yield key, value
    elif depth and isinstance(value, dict):
        for inner_key, inner in value.items():
            yield from strings_in(inner, inner_key, depth - 1)
    elif depth and isinstance(value, list):
        for inner in value:
            yield from strings_in(inner, key, depth - 1)


def _only_reads(command: list[str]) -> bool:
    edits_in_place = any(word.startswith(("-i", "--in-place")) for word in command)
    return program_of(command) in READING_PROGRAMS and not edits_in_place
