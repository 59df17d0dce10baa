"""The state that a reader gathers, and the transcript that follows from it."""

import re
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

from caliper_ci.agents.events import TurnLog, api_fault, blocks, count, mapping, parse_event, text
from caliper_ci.model import Fault, FaultKind, Transcript, Usage
from caliper_ci.process import Finished
from caliper_ci.redact import clip

STATUS = re.compile(r"(?:^|\b(?:status|HTTP|code|error)\W{1,3}|\()([45]\d\d)\b", re.I)
SKILL_FILE = re.compile(r"(?<![\w.-])([\w.-]+)/SKILL\.md(?![\w-]|\.\w)")
UNKNOWN_MODEL = re.compile(r"model.not.found|\bmodel\b.{0,100}\b(does not exist|not found)", re.I)


class EventReader:
    def __init__(self, executable: str) -> None:
        self.executable = executable
        self.log = TurnLog()
        self.answer = ""
        self.loaded: set[str] = set()
        self.usage = Usage(0, 0)
        self.cost = 0.0
        self.model: str | None = None
        self.error: tuple[int | None, str] | None = None
        """The status and message of an API error that nothing has made good since."""
        self.spoiled: Fault | None = None
        """Why a run that ended well still says nothing about the skill."""

    def read(self, event: dict[str, Any]) -> None:
        """Takes one line of JSON. A reader of other output overrides `feed`."""

    def feed(self, line: str) -> None:
        self.read(parse_event(line))

    def skills_loaded(self) -> set[str]:
        return self.loaded

    def say(self, content: str) -> None:
        if content.strip():
            self.answer = content
            self.log.say(content)

    def call(self, tool: str, arguments: Mapping[str, Any]) -> None:
        self.log.call(tool, arguments)
        # Agents with no skill tool load a skill by reading it.
        self.loaded.update(name for value in arguments.values() for name in SKILL_FILE.findall(text(value)))

    def read_chat_message(self, message: Mapping[str, Any]) -> list[tuple[str, str, dict[str, Any]]]:
        """One in the style of Chat Completions. Returns the id, tool and arguments of each call."""
        if message.get("role") == "tool":
            self.log.result(text(message.get("content")))
        if message.get("role") != "assistant":
            return []
        self.say(text(message.get("content")))
        calls = []
        for call in blocks(message.get("tool_calls")):
            function = mapping(call.get("function"))
            tool, arguments = text(function.get("name")), parse_event(str(function.get("arguments")))
            self.call(tool, arguments)
            calls.append((text(call.get("id")), tool, arguments))
        return calls

    def spend(self, *tokens: object, cost: object = None) -> None:
        """Tokens in the order of `Usage`, with none counted twice."""
        self.usage = Usage(*(old + count(new) for old, new in zip(astuple(self.usage), tokens, strict=True)))
        if isinstance(cost, int | float) and 0 < cost < 1e6:
            self.cost += cost

    def served_by(self, model: str) -> None:
        if model and self.model and model != self.model:
            self.spoiled = model_switch(f"from {self.model} to {model}")
        self.model = model or self.model

    def fail(self, message: str, status: object = None) -> None:
        """Most CLIs give the status only inside the message."""
        stated = STATUS.search(message)
        implied = 404 if UNKNOWN_MODEL.search(message) else None
        self.error = count(status) or (int(stated[1]) if stated else implied), message

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        return Transcript(
            turns=self.log.turns(),
            answer=self.answer,
            skill_calls=frozenset(self.loaded),
            usage=self.usage if self.usage.total else None,
            cost=self.cost or None,  # a CLI prices a model that it does not know at 0
            model=self.model,
            fault=self._fault(finished) or self.spoiled,
        )

    def _fault(self, finished: Finished) -> Fault | None:
        if self.error:
            return api_fault(*self.error)
        if finished.exit_code is None or (finished.exit_code == 0 and (self.log.turns() or self.usage.total)):
            return None
        return crash(self.executable, finished)


def model_switch(detail: str) -> Fault:
    return Fault(FaultKind.PROVIDER, f"The model was switched mid-run: {clip(detail, 200)}.")


def crash(executable: str, finished: Finished) -> Fault:
    detail = clip(finished.stderr.decode(errors="replace").strip(), 300) or "no message"
    return Fault(FaultKind.CLI, f"`{executable}` exited with {finished.exit_code}: {detail}")
