"""Reads Claude Code's `stream-json` output."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from caliper_ci.agents.reading import crash, model_switch
from caliper_ci.agents.turn_log import TurnLog, blocks, count, mapping, parse_event, text
from caliper_ci.faults import CliError, Mishap
from caliper_ci.model import Transcript, Usage
from caliper_ci.system.process import Finished

USAGE_KEYS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
MODEL_USAGE_KEYS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
REJECTED_CALL = "<tool_use_error>"
"""Starts the result of a call that the CLI turned down, as opposed to one whose skill then failed."""


class StreamReader:
    def __init__(self, executable: str) -> None:
        self._executable = executable
        self._log = TurnLog()
        self._init: dict[str, Any] = {}
        self._result: dict[str, Any] = {}
        self._turn_ended = False
        self._retrying: dict[str, Any] = {}
        self._retry_seconds = 0.0
        self._switch: CliError | None = None
        self._served_model = self._last_text = ""
        self._may_switch = False
        self._open_skill_calls: dict[str, str] = {}
        self._loaded: set[str] = set()
        self._failed_to_load: dict[str, str] = {}
        self._running_subagents: set[str] = set()
        self._had_subagents = self._subagent_failed = False

    def feed(self, line: str) -> None:
        event = parse_event(line)
        message = mapping(event.get("message"))
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                self._init, self._turn_ended = event, False
            case "system", "api_retry":
                self._retrying = event
                self._retry_seconds += min(count(event.get("retry_delay_ms")), 3_600_000) / 1000
            case "system", "model_fallback" | "model_refusal_fallback":
                self._switch = model_switch("Claude Code fell back to another")
            case "system", "task_started" if event.get("task_type") != "local_bash":
                self._running_subagents.add(text(event.get("task_id")))
                self._had_subagents = True
            case "system", "task_notification" if text(event.get("task_id")) in self._running_subagents:
                self._running_subagents.remove(text(event.get("task_id")))
                self._subagent_failed |= event.get("status") == "failed"
            case "assistant", _ if message.get("model") != "<synthetic>":
                self._read_assistant(message, from_subagent=bool(event.get("parent_tool_use_id")))
            case "user", _:
                self._read_tool_results(message)
            case "result", _:
                self._result, self._turn_ended = event, True

    def _read_assistant(self, message: dict[str, Any], from_subagent: bool) -> None:
        self._retrying, self._turn_ended = {}, self._turn_ended and from_subagent
        if not from_subagent and (model := text(message.get("model"))):
            if self._served_model not in ("", model) and not self._may_switch:
                self._switch = model_switch(f"from {self._served_model} to {model}")
            self._served_model, self._may_switch = model, False
        for block in blocks(message.get("content")):
            if block.get("type") == "text":
                self._log.say(text(block.get("text")), by_subagent=from_subagent)
                if not from_subagent:
                    self._last_text = text(block.get("text"))
            elif block.get("type") == "tool_use":
                arguments = mapping(block.get("input"))
                self._log.call(text(block.get("name")), arguments)
                if block.get("name") == "Skill":
                    skill = arguments.get("skill") or arguments.get("name") or arguments.get("skill_name")
                    self._open_skill_calls[text(block.get("id")) or text(skill)] = text(skill).lstrip("/")

    def _read_tool_results(self, message: dict[str, Any]) -> None:
        for block in blocks(message.get("content")):
            if block.get("type") != "tool_result":
                continue
            content = text(block.get("content"))
            self._log.result(content)
            skill = self._open_skill_calls.pop(text(block.get("tool_use_id")), None)
            if skill and block.get("is_error"):
                self._failed_to_load[skill] = "" if content.startswith(REJECTED_CALL) else content
            elif skill:
                self._loaded.add(skill)
                self._may_switch = True  # a skill's front matter can name a model of its own

    def skill_use(self) -> Transcript:
        return Transcript(
            skill_calls=frozenset(self._loaded),
            failed_skill_calls=dict(self._failed_to_load),
            skill_files_read=frozenset(self._log.skill_files_read),
        )

    def has_answered(self) -> bool:
        return self._turn_ended and not self._running_subagents

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        cost, commands = self._result.get("total_cost_usd"), self._init.get("slash_commands")
        usage, (model, *other_models) = self._usage(), self._models()
        return replace(
            self.skill_use(),
            turns=self._log.turns(),
            answer=self._answer(),
            skill_calls=frozenset({*self._loaded, *self._open_skill_calls.values()}),
            skills_found=frozenset(map(text, commands)) if isinstance(commands, list) and commands else None,
            usage=usage,
            cost=float(cost) if isinstance(cost, int | float) and 0 <= cost < 1e6 else None,
            model=model or None,
            subagent_models=tuple(other_models),
            cli_version=text(self._init.get("claude_code_version")) or None,
            error=self._error(finished) or self._switch,
            used_no_tokens=usage is None and "usage" in self._result,
            subagent_failed=self._subagent_failed,
            retry_seconds=self._retry_seconds,
        )

    def _answer(self) -> str:
        if structured := mapping(self._result.get("structured_output")):
            return text(json.dumps(structured))
        return text(self._result.get("result")) or self._last_text

    def _models(self) -> list[str]:
        """The main agent's first. A skill with `context: fork` runs as a subagent, maybe on its own model."""
        asked_for = text(self._init.get("model"))
        billed = (
            [text(name) for name in mapping(self._result.get("modelUsage"))] if self._had_subagents else []
        )
        if not self._served_model:
            return billed or [asked_for]
        return [self._served_model, *(name for name in billed if name not in (asked_for, self._served_model))]

    def _usage(self) -> Usage | None:
        # Only `modelUsage` counts subagents.
        models = blocks(list(mapping(self._result.get("modelUsage")).values()))
        usage = Usage(*(sum(count(model.get(key)) for model in models) for key in MODEL_USAGE_KEYS))
        if not usage.total:
            usage = Usage(*(count(mapping(self._result.get("usage")).get(key)) for key in USAGE_KEYS))
        return usage if usage.total else None

    def _error(self, finished: Finished) -> CliError | None:
        result = self._result
        said = text(result.get("result")) or text(result.get("subtype"))
        # A failed run still says `"subtype": "success"`; only `is_error` tells.
        if result.get("is_error"):
            if text(result.get("subtype")).startswith("error_max"):
                return None
            if result.get("stop_reason") == "refusal":
                return CliError(Mishap.REFUSAL, said)
            if result.get("subtype") == "error_during_execution" and not result.get("api_error_status"):
                return CliError(Mishap.CRASH, f"`{self._executable}` ended on an error: {said}")
            return CliError(Mishap.API_ERROR, said, count(result.get("api_error_status")) or None)
        if result.get("num_turns") == 0 and not self._had_subagents and self._usage() is None:
            return CliError(Mishap.ABORT, said)
        if result or finished.stopped:
            return None
        if finished.exit_code is None:
            if self._retrying:
                status = count(self._retrying.get("error_status")) or None
                return CliError(Mishap.API_ERROR, "Timed out while retrying.", status)
            return None
        if finished.exit_code == 0 and self._log.turns():
            return None
        return crash(self._executable, finished)
