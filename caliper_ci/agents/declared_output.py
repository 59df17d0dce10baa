"""Reads the output of a declared agent, whose format we know only in outline."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from caliper_ci.agents.reading import EventReader
from caliper_ci.agents.turn_log import MAX_TEXT, blocks, mapping, text
from caliper_ci.model import Transcript
from caliper_ci.system.process import Finished

ARGUMENT_KEYS = ("args", "arguments", "input", "parameters")
NAME_KEYS = ("name", "tool", "tool_name", "toolName")
ANSWER_KEYS = ("result", "response", "final", "text")
MAX_DEPTH = 5


class PlainText(EventReader):
    """All that it prints is the answer."""

    def __init__(self, executable: str) -> None:
        super().__init__(executable)
        self._printed = ""

    def feed(self, line: str) -> None:
        self._printed += f"{line}\n"
        if len(self._printed) > 2 * MAX_TEXT:
            self._printed = text(self._printed)

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        self.say(text(self._printed.strip()))
        return super().transcript(finished, files)


class JsonLines(EventReader):
    """A tool call is any object that holds arguments. The answer is the last event's that has one."""

    def __init__(self, executable: str) -> None:
        super().__init__(executable)
        self._last_call: tuple[str, dict[str, Any]] | None = None
        self._final = ""

    def read(self, event: dict[str, Any]) -> None:
        for tool, arguments, output in _calls("tool", event, MAX_DEPTH):
            if arguments is not None:
                self._called(tool, arguments)
            if output is not None:
                self.log.result(text(output if isinstance(output, str) else json.dumps(output)))
        for holder in (event, mapping(event.get("result"))):
            self._final = next(filter(None, (text(holder.get(key)) for key in ANSWER_KEYS)), self._final)

    def _called(self, tool: str, arguments: dict[str, Any]) -> None:
        if (tool, arguments) != self._last_call:  # a call is often told twice: begun, then done
            self.log.call(tool, arguments)
        self._last_call = tool, arguments
        if "skill" in tool.lower():
            self.loaded.add(text(arguments.get("skill") or arguments.get("name")))

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        self.say(self._final)
        return super().transcript(finished, files)


def _calls(
    key: str, value: dict[str, Any], depth: int
) -> Iterator[tuple[str, dict[str, Any] | None, object]]:
    """Each tool with its arguments and its output, of which either may come in an event of its own."""
    arguments = next((value[name] for name in ARGUMENT_KEYS if isinstance(value.get(name), dict)), None)
    tool = next(filter(None, (text(value.get(name)) for name in NAME_KEYS)), "")
    if arguments is not None or (tool and "output" in value):
        yield tool or text(key), arguments, value.get("result", value.get("output"))
    elif depth:
        for inner_key, inner in value.items():
            for item in blocks(inner if isinstance(inner, list) else [inner]):
                yield from _calls(inner_key, item, depth - 1)
