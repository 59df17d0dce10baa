"""Claude Code, headless."""

from collections.abc import Mapping
from typing import Any

from caliper_ci.agents.base import (
    HISTORY,
    HTTP_MCP,
    SSE_MCP,
    STDIO_MCP,
    Call,
    Launch,
    Package,
    ask_for_skill,
    json_file,
)
from caliper_ci.agents.claude_context import mcp_settings, session_log
from caliper_ci.agents.events import TurnLog, api_fault, blocks, count, mapping, parse_event, text
from caliper_ci.agents.reading import crash, model_switch
from caliper_ci.model import Api, Engine, Fault, File, Skill, Transcript, Usage
from caliper_ci.process import Finished

NAME = "claude-code"
EXECUTABLE = "claude"
PACKAGE = Package("@anthropic-ai/claude-code", "2.1.358")
SKILLS_FOLDER = ".claude/skills"
FEATURES: tuple[str, ...] = (STDIO_MCP, HTTP_MCP, SSE_MCP, HISTORY)
EFFORTS: tuple[str, ...] = ("low", "medium", "high", "xhigh", "max")

USAGE_KEYS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
MODEL_USAGE_KEYS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def api(engine: Engine) -> Api:
    return Api.ANTHROPIC


def name_skill(skill: Skill, prompt: str) -> tuple[str, bool]:
    if not skill.user_invocable:  # as a slash command, it would only be refused
        return ask_for_skill(skill, prompt)
    return f"/{skill.name} {prompt}", True


def launch(call: Call) -> Launch:
    arguments = ["-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config"]
    if call.engine.model:
        arguments += ["--model", call.engine.model]
    if call.engine.effort:
        arguments += ["--effort", call.engine.effort]
    env = {
        "ANTHROPIC_BASE_URL": call.endpoint.url,
        "ANTHROPIC_API_KEY": call.endpoint.token,
        # By default even a rejected key is retried for three minutes.
        "CLAUDE_CODE_MAX_RETRIES": "2",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }
    if call.judging:
        arguments += ["--tools", "", "--disable-slash-commands"]
        # Otherwise an `@path` in the graded text would pull that file into the prompt.
        env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"
    else:
        arguments.append("--dangerously-skip-permissions")
    files = []
    if call.mcp_servers:
        servers = {
            server.name: {"type": server.transport, **mcp_settings(server)} for server in call.mcp_servers
        }
        files.append(json_file(".claude/mcp.json", {"mcpServers": servers}))
        arguments.append(f"--mcp-config={call.home}/{files[-1].path}")
    if call.history:
        files.append(File(".claude/history-so-far.jsonl", session_log(call.history)))
        arguments.append(f"--resume={call.home}/{files[-1].path}")
    return Launch(tuple(arguments), env, call.prompt, tuple(files), states_version=True)


def reader() -> "StreamReader":
    return StreamReader()


class StreamReader:
    def __init__(self) -> None:
        self._log = TurnLog()
        self._init: dict[str, Any] = {}
        self._result: dict[str, Any] = {}
        self._retrying: dict[str, Any] = {}
        self._fallback: Fault | None = None
        self._served_model = self._last_text = ""
        self._may_switch = False
        self._skill_calls: dict[str, str] = {}
        self._loaded: set[str] = set()

    def feed(self, line: str) -> None:
        event = parse_event(line)
        message = mapping(event.get("message"))
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                self._init = event
            case "system", "api_retry":
                self._retrying = event
            case "system", "model_fallback":
                self._fallback = model_switch("Claude Code fell back to another")
            case "assistant", _ if message.get("model") != "<synthetic>":
                self._read_assistant(message, from_subagent=bool(event.get("parent_tool_use_id")))
            case "user", _:
                self._read_tool_results(message)
            case "result", _:
                self._result = event

    def _read_assistant(self, message: dict[str, Any], from_subagent: bool) -> None:
        self._retrying = {}
        if not from_subagent and (model := text(message.get("model"))):
            if self._served_model not in ("", model) and not self._may_switch:
                self._fallback = model_switch(f"from {self._served_model} to {model}")
            self._served_model, self._may_switch = model, False
        for block in blocks(message.get("content")):
            if block.get("type") == "text":
                self._last_text = text(block.get("text"))
                self._log.say(self._last_text)
            elif block.get("type") == "tool_use":
                arguments = mapping(block.get("input"))
                self._log.call(text(block.get("name")), arguments)
                if block.get("name") == "Skill":
                    skill = arguments.get("skill") or arguments.get("name") or arguments.get("skill_name")
                    self._skill_calls[text(block.get("id")) or text(skill)] = text(skill).lstrip("/")

    def _read_tool_results(self, message: dict[str, Any]) -> None:
        for block in blocks(message.get("content")):
            if block.get("type") == "tool_result":
                self._log.result(text(block.get("content")))
                skill = self._skill_calls.pop(text(block.get("tool_use_id")), None)
                if skill and not block.get("is_error"):
                    self._loaded.add(skill)
                    self._may_switch = True  # a skill's front matter can name a model of its own

    def skills_loaded(self) -> set[str]:
        return self._loaded

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        cost, commands = self._result.get("total_cost_usd"), self._init.get("slash_commands")
        return Transcript(
            turns=self._log.turns(),
            answer=text(self._result.get("result")) or self._last_text,
            skill_calls=frozenset({*self._loaded, *self._skill_calls.values()}),
            skills_found=frozenset(map(text, commands)) if isinstance(commands, list) and commands else None,
            usage=self._usage(),
            cost=float(cost) if isinstance(cost, int | float) and 0 <= cost < 1e6 else None,
            model=self._served_model or text(self._init.get("model")) or None,
            cli_version=text(self._init.get("claude_code_version")) or None,
            fault=self._fault(finished) or self._fallback,
        )

    def _usage(self) -> Usage | None:
        # Only `modelUsage` counts subagents.
        models = blocks(list(mapping(self._result.get("modelUsage")).values()))
        usage = Usage(*(sum(count(model.get(key)) for model in models) for key in MODEL_USAGE_KEYS))
        if not usage.total:
            usage = Usage(*(count(mapping(self._result.get("usage")).get(key)) for key in USAGE_KEYS))
        return usage if usage.total else None

    def _fault(self, finished: Finished) -> Fault | None:
        # A failed run still says `"subtype": "success"`; only `is_error` tells.
        if self._result.get("is_error"):
            if text(self._result.get("subtype")).startswith("error_max"):
                return None
            status = count(self._result.get("api_error_status")) or None
            return api_fault(status, text(self._result.get("result")) or text(self._result.get("subtype")))
        if self._result or finished.stopped:
            return None
        if finished.exit_code is None:
            if self._retrying:
                return api_fault(
                    count(self._retrying.get("error_status")) or None, "Timed out while retrying."
                )
            return None
        if finished.exit_code == 0 and self._log.turns():
            return None
        return crash(EXECUTABLE, finished)
