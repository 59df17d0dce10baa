"""The base class of the readers that turn an agent's output into a transcript."""

import re
from collections.abc import Mapping
from dataclasses import astuple, replace
from typing import Any

from caliper_ci.agents.turn_log import TurnLog
from caliper_ci.documents.loose_json import count, json_object, mapping, mappings, text
from caliper_ci.faults import CliError, Mishap
from caliper_ci.model import Transcript, Usage
from caliper_ci.system.process import Finished

STATUS = re.compile(r"(?:^|\b(?:status|HTTP|code|error)\W{1,3}|\()([45]\d\d)\b", re.I)


class EventReader:
    """Reads one run's output a line at a time, so that memory stays bounded."""

    def __init__(self, executable: str) -> None:
        self.executable = executable
        self.log = TurnLog()
        self.answer = ""
        self.loaded: set[str] = set()
        self.asked_for: set[str] = set()
        """Skills that the agent tried to load. Those that are not in `loaded` count as failed."""
        self.keeps_events = False
        """Whether graders will need the CLI's own output. A reader may ignore it."""
        self.turn_ended = self.reported_usage = False
        self.usage = Usage(0, 0)
        self.cost = 0.0
        self.model: str | None = None
        self.error: CliError | None = None
        """The latest API error. A reader clears it when a retry succeeds."""
        self.spoiled_by: CliError | None = None
        """Why a run that ended well still says nothing about the skill."""

    def read(self, event: dict[str, Any]) -> None:
        """Takes one line of JSON. A reader of other output overrides `feed`."""

    def feed(self, line: str) -> None:
        self.read(json_object(line))

    def skill_use(self) -> Transcript:
        """Returns a transcript with only the skill calls and the reads of a SKILL.md so far."""
        return Transcript(
            skill_calls=frozenset(self.loaded),
            failed_skill_calls=dict.fromkeys(self.asked_for - self.loaded, ""),
            skill_files_read=frozenset(self.log.skill_files_read),
        )

    def follow_up(self, prompt: str) -> None:
        """Takes the user's next prompt. The output of the CLI's next run is then read on."""
        self.log.user_says(prompt)
        self.turn_ended = False

    def has_failed(self, finished: Finished) -> bool:
        """Whether a run that exited with 0 ended on an error, so that no follow-up is worth sending."""
        return self.error is not None

    def has_answered(self) -> bool:
        """Whether the agent has ended its turn. A CLI can live on while a background shell does."""
        return self.turn_ended

    def say(self, content: str) -> None:
        if content.strip():
            self.answer = content
            self.log.say(content)

    def read_chat_message(self, message: Mapping[str, Any]) -> list[tuple[str, str, dict[str, Any]]]:
        """Logs a Chat Completions message, and returns the id, tool and arguments of each call."""
        if message.get("role") == "tool":
            self.log.result(text(message.get("content")))
        if message.get("role") != "assistant":
            return []
        self.say(text(message.get("content")))
        calls = []
        for call in mappings(message.get("tool_calls")):
            function = mapping(call.get("function"))
            tool, arguments = text(function.get("name")), json_object(str(function.get("arguments")))
            self.log.call(tool, arguments)
            calls.append((text(call.get("id")), tool, arguments))
        return calls

    def add_usage(self, *tokens: object, cost: object = None) -> None:
        """Takes the counts in the order of `Usage`. The input must not include cached tokens."""
        self.reported_usage = True
        self.usage = Usage(*(old + count(new) for old, new in zip(astuple(self.usage), tokens, strict=True)))
        if isinstance(cost, int | float) and 0 < cost < 1e6:
            self.cost += cost

    def note_model(self, model: str) -> None:
        if model and self.model and model != self.model:
            self.note_model_switch(f"from {self.model} to {model}")
        self.model = model or self.model

    def note_model_switch(self, detail: str) -> None:
        self.spoiled_by = CliError(Mishap.MODEL_SWITCH, f"The model was switched mid-run: {detail}.")

    def note_api_error(self, message: str, status: int = 0) -> None:
        if not status and (stated := STATUS.search(message)):  # most CLIs give it only in the message
            status = int(stated[1])
        self.error = CliError(Mishap.API_ERROR, message, status or None)

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        return replace(
            self.skill_use(),
            turns=self.log.turns(),
            answer=self.answer,
            usage=self.usage if self.usage.total else None,
            cost=self.cost or None,  # a CLI prices a model that it does not know at 0
            model=self.model,
            error=self.error or self.crash(finished) or self.spoiled_by,
            used_no_tokens=self.reported_usage and not self.usage.total,
        )

    def crash(self, finished: Finished) -> CliError | None:
        """Returns an error if the CLI exited with a failure, or without having done anything."""
        if finished.exit_code is None or (finished.exit_code == 0 and (self.log.turns() or self.usage.total)):
            return None
        detail = finished.stderr.decode(errors="replace").strip() or "no message"
        return CliError(Mishap.CRASH, f"`{self.executable}` exited with {finished.exit_code}: {detail}")
