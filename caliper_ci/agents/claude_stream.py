"""Reads Claude Code's `stream-json` output."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from caliper_ci.agents.reading import EventReader
from caliper_ci.documents.loose_json import count, json_object, mapping, mappings, text
from caliper_ci.faults import CliError, Mishap
from caliper_ci.model import Transcript, Usage
from caliper_ci.system.process import Finished
from caliper_ci.text.shorten import clip

USAGE_KEYS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
MODEL_USAGE_KEYS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
MOST_HOOKS = 200
HOOK_BLOCKS = 2
"""The exit code by which a hook blocks an action. Any other but 0 is a failure."""
MAX_EVENTS_SIZE = 16_000_000
REJECTED_CALL = "<tool_use_error>"
"""Starts the result of a call that the CLI turned down, as opposed to one whose skill then failed."""


class StreamReader(EventReader):
    def __init__(self, executable: str) -> None:
        super().__init__(executable)
        self._init: dict[str, Any] = {}
        self._result: dict[str, Any] = {}
        self._retrying: dict[str, Any] = {}
        self._retry_seconds = 0.0
        self._open_skill_calls: dict[str, str] = {}
        self._failed_to_load: dict[str, str] = {}
        self._running_subagents: set[str] = set()
        self._had_subagents = self._subagent_failed = self._may_switch = False
        self._events: list[str] = []
        self._size_of_events = 0
        self._hooks_fired: dict[str, None] = {}
        self._failed_hooks: dict[str, str] = {}

    def feed(self, line: str) -> None:
        event = json_object(line)
        # Other hooks' events are there only since we ask, and graders do not expect them.
        if self.keeps_events and event.get("hook_event") in (None, "SessionStart", "Setup"):
            self._size_of_events += len(line)
            if self._size_of_events <= MAX_EVENTS_SIZE:
                self._events.append(line)
        self.read(event)

    def follow_up(self, prompt: str) -> None:
        super().follow_up(prompt)
        self._result = {}

    def read(self, event: dict[str, Any]) -> None:
        message = mapping(event.get("message"))
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                self._init, self.turn_ended = event, False
            case "system", "hook_started":
                self._hooks_fired[text(event.get("hook_name"))[:200]] = None
            case "system", "hook_response" if event.get("exit_code") not in (None, 0, HOOK_BLOCKS):
                said = clip(" ".join(text(event.get("stderr")).split()), 200)
                failure = f"A {text(event.get('hook_event'))} hook exited with {event['exit_code']}. {said}"
                self._failed_hooks.setdefault(text(event.get("hook_event")), failure.strip())
            case "system", "api_retry":
                self._retrying = event
                self._retry_seconds += min(count(event.get("retry_delay_ms")), 3_600_000) / 1000
            case "system", "model_fallback" | "model_refusal_fallback":
                self.note_model_switch("Claude Code fell back to another")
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
                self._result, self.turn_ended = event, True

    def _read_assistant(self, message: dict[str, Any], *, from_subagent: bool) -> None:
        self._retrying = {}
        if not from_subagent:
            self.turn_ended = False
        if not from_subagent and (model := text(message.get("model"))):
            if self._may_switch:
                self.model, self._may_switch = model, False
            self.note_model(model)
        for block in mappings(message.get("content")):
            if block.get("type") == "text":
                self.log.say(text(block.get("text")), by_subagent=from_subagent)
                if not from_subagent:
                    self.answer = text(block.get("text"))
            elif block.get("type") == "tool_use":
                arguments = mapping(block.get("input"))
                self.log.call(text(block.get("name")), arguments)
                if block.get("name") == "Skill":
                    skill = arguments.get("skill") or arguments.get("name") or arguments.get("skill_name")
                    self._open_skill_calls[text(block.get("id")) or text(skill)] = text(skill).lstrip("/")

    def _read_tool_results(self, message: dict[str, Any]) -> None:
        for block in mappings(message.get("content")):
            if block.get("type") != "tool_result":
                continue
            content = text(block.get("content"))
            self.log.result(content)
            skill = self._open_skill_calls.pop(text(block.get("tool_use_id")), None)
            if skill and block.get("is_error"):
                self._failed_to_load[skill] = "" if content.startswith(REJECTED_CALL) else content
            elif skill:
                self.loaded.add(skill)
                self._may_switch = True  # a skill's front matter can name a model of its own

    def skill_use(self) -> Transcript:
        plugins = None
        if "plugins" in self._init:
            plugins = frozenset(text(plugin.get("name")) for plugin in mappings(self._init["plugins"]))
        return replace(
            super().skill_use(), failed_skill_calls=dict(self._failed_to_load), plugins_found=plugins
        )

    def _plugin_errors(self) -> Iterator[str]:
        yield from (text(error.get("message")) for error in mappings(self._init.get("plugin_errors")))
        yield from self._failed_hooks.values()
        for server in mappings(self._init.get("mcp_servers")):
            if server.get("source") == "plugin" and server.get("status") != "connected":
                name, status = text(server.get("name")), text(server.get("status"))
                yield f"The MCP server {name} did not start ({status})."

    def has_failed(self, finished: Finished) -> bool:
        return self._error(finished) is not None

    def has_answered(self) -> bool:
        return self.turn_ended and not self._running_subagents

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        usage, (model, *other_models) = self._usage(), self._models()
        cost = self._result.get("total_cost_usd")
        commands = self._init.get("slash_commands")
        if not isinstance(commands, list):
            commands = []
        return replace(
            self.skill_use(),
            turns=self.log.turns(),
            answer=self._answer(),
            skill_calls=frozenset({*self.loaded, *self._open_skill_calls.values()}),
            skills_found=frozenset(map(text, commands)) or None,
            plugin_errors=tuple(self._plugin_errors()),
            hooks_fired=tuple(self._hooks_fired)[:MOST_HOOKS],
            events=tuple(self._events) if self._size_of_events <= MAX_EVENTS_SIZE else None,
            usage=usage,
            cost=float(cost) if isinstance(cost, int | float) and 0 <= cost < 1e6 else None,
            model=model or None,
            subagent_models=tuple(other_models),
            cli_version=text(self._init.get("claude_code_version")) or None,
            error=self._error(finished) or self.spoiled_by,
            used_no_tokens=usage is None and "usage" in self._result,
            subagent_failed=self._subagent_failed,
            retry_seconds=self._retry_seconds,
        )

    def _answer(self) -> str:
        if structured := mapping(self._result.get("structured_output")):
            return text(json.dumps(structured))
        return text(self._result.get("result")) or self.answer

    def _models(self) -> list[str]:
        """Lists the main agent's model first. A skill with `context: fork` may run on one of its own."""
        requested = text(self._init.get("model"))
        billed = [text(name) for name in mapping(self._result.get("modelUsage")) if self._had_subagents]
        if not self.model:
            return billed or [requested]
        return [self.model, *(name for name in billed if name not in (requested, self.model))]

    def _usage(self) -> Usage | None:
        # Only `modelUsage` counts subagents.
        models = mappings(list(mapping(self._result.get("modelUsage")).values()))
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
                return CliError(Mishap.CRASH, f"`{self.executable}` ended on an error: {said}")
            return CliError(Mishap.API_ERROR, said, count(result.get("api_error_status")) or None)
        if result.get("num_turns") == 0 and not self._had_subagents and self._usage() is None:
            return CliError(Mishap.ABORT, said)
        if result or finished.stopped:
            return None
        if finished.exit_code is None and self._retrying:
            status = count(self._retrying.get("error_status")) or None
            return CliError(Mishap.API_ERROR, "Timed out while retrying.", status)
        return self.crash(finished)
