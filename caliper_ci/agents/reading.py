"""The state that a reader gathers, and the transcript that follows from it."""

import re
from collections.abc import Mapping
from dataclasses import astuple, replace
from typing import Any

from caliper_ci.agents.turn_log import TurnLog, blocks, count, mapping, parse_event, text
from caliper_ci.faults import CliError, Mishap
from caliper_ci.model import Transcript, Usage
from caliper_ci.system.process import Finished

STATUS = re.compile(r"(?:^|\b(?:status|HTTP|code|error)\W{1,3}|\()([45]\d\d)\b", re.I)


class EventReader:
    def __init__(self, executable: str) -> None:
        self.executable = executable
        self.log = TurnLog()
        self.answer = ""
        self.loaded: set[str] = set()
        self.failed_to_load: set[str] = set()
        self.turn_ended = False
        self.usage = Usage(0, 0)
        self.counts_tokens = False
        self.cost = 0.0
        self.model: str | None = None
        self.error: CliError | None = None
        """An API error that nothing has made good since."""
        self.spoiled: CliError | None = None
        """Why a run that ended well still says nothing about the skill."""

    def read(self, event: dict[str, Any]) -> None:
        """Takes one line of JSON. A reader of other output overrides `feed`."""

    def feed(self, line: str) -> None:
        self.read(parse_event(line))

    def skill_use(self) -> Transcript:
        return Transcript(
            skill_calls=frozenset(self.loaded),
            failed_skill_calls=dict.fromkeys(self.failed_to_load - self.loaded, ""),
            skill_files_read=frozenset(self.log.skill_files_read),
        )

    def has_answered(self) -> bool:
        return self.turn_ended

    def say(self, content: str) -> None:
        if content.strip():
            self.answer = content
            self.log.say(content)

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
            self.log.call(tool, arguments)
            calls.append((text(call.get("id")), tool, arguments))
        return calls

    def spend(self, *tokens: object, cost: object = None) -> None:
        """Tokens in the order of `Usage`, with none counted twice."""
        self.counts_tokens = True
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
        self.error = CliError(
            Mishap.API_ERROR, message, count(status) or (int(stated[1]) if stated else None)
        )

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        return replace(
            self.skill_use(),
            turns=self.log.turns(),
            answer=self.answer,
            usage=self.usage if self.usage.total else None,
            cost=self.cost or None,  # a CLI prices a model that it does not know at 0
            model=self.model,
            error=self.error or self._crash(finished) or self.spoiled,
            used_no_tokens=self.counts_tokens and not self.usage.total,
        )

    def _crash(self, finished: Finished) -> CliError | None:
        if finished.exit_code is None or (finished.exit_code == 0 and (self.log.turns() or self.usage.total)):
            return None
        return crash(self.executable, finished)


def model_switch(detail: str) -> CliError:
    return CliError(Mishap.MODEL_SWITCH, f"The model was switched mid-run: {detail}.")


def crash(executable: str, finished: Finished) -> CliError:
    detail = finished.stderr.decode(errors="replace").strip() or "no message"
    return CliError(Mishap.CRASH, f"`{executable}` exited with {finished.exit_code}: {detail}")
