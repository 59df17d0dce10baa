"""GitHub Copilot CLI: on a provider's key, through its own-key variables, or on a Copilot plan."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from caliper_ci.agents.base import Call, Feature, Launch, Package, ask_for_skill, json_file
from caliper_ci.agents.model_routes import route, routed_api
from caliper_ci.agents.reading import EventReader
from caliper_ci.documents.loose_json import count, json_object, mapping, mappings, text
from caliper_ci.faults import CliError, Mishap
from caliper_ci.model import McpServer, Transcript
from caliper_ci.system.process import Finished

NAME = "copilot"
EXECUTABLE = "copilot"
PACKAGE = Package("@github/copilot", "1.0.102")
SKILLS_FOLDER = ".copilot/skills"
FEATURES: tuple[Feature, ...] = (Feature.STDIO_MCP, Feature.HTTP_MCP, Feature.SSE_MCP, Feature.FOLLOW_UPS)
EFFORTS: tuple[str, ...] = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

PLAN_TOKEN = "COPILOT_GITHUB_TOKEN"
USAGE_FILE = ".copilot/usage.json"
ALWAYS = ("--output-format=json", "--no-ask-user", "--no-auto-update", "--disable-builtin-mcps")
ERROR_STATUSES = {"authentication": 401, "authorization": 403, "policy": 403, "rate_limit": 429}
"""What the CLI's kinds of error stand for, where it gives no status."""
UNREACHED = "network fetch failed"

api = routed_api
name_skill = ask_for_skill


def launch(call: Call) -> Launch:
    arguments = [*ALWAYS, f"--usage-output-file={call.home}/{USAGE_FILE}"]
    env, model = {}, call.engine.model
    if call.endpoint.url:
        env = _own_key_variables(call)
        model = model and env["COPILOT_MODEL"]
    else:  # on a plan it calls GitHub itself
        arguments += [f"--secret-env-vars={PLAN_TOKEN}", "--no-remote-export", "--disable-client-telemetry"]
    if model:
        arguments.append(f"--model={model}")
    if call.engine.effort:
        arguments.append(f"--reasoning-effort={call.engine.effort}")
    if call.continues:
        arguments.append("--continue")
    if call.judging:
        arguments.append("--available-tools=none")  # no tool has that name
    else:
        arguments.append("--allow-all")
    servers = {server.name: {**_mcp(server), "tools": ["*"]} for server in call.mcp_servers}
    files = (json_file(".copilot/mcp-config.json", {"mcpServers": servers}),)
    return Launch(tuple(arguments), env, call.prompt, files, read_back=(USAGE_FILE,), model=model)


def _own_key_variables(call: Call) -> dict[str, str]:
    provider, model = route(call.engine)
    is_anthropic = provider == "anthropic"
    return {
        "COPILOT_OFFLINE": "true",
        "COPILOT_MODEL": model,
        "COPILOT_PROVIDER_TYPE": "anthropic" if is_anthropic else "openai",
        "COPILOT_PROVIDER_WIRE_API": "responses" if provider == "openai" else "completions",
        "COPILOT_PROVIDER_BASE_URL": call.endpoint.url if is_anthropic else f"{call.endpoint.url}/v1",
        "COPILOT_PROVIDER_BEARER_TOKEN": call.endpoint.token,
    }


def _mcp(server: McpServer) -> dict[str, object]:
    if server.command:
        program, *arguments = server.command
        return {"type": "local", "command": program, "args": arguments, "env": dict(server.values)}
    return {"type": server.transport, "url": server.url, "headers": dict(server.values)}


class Reader(EventReader):
    def __init__(self, executable: str) -> None:
        super().__init__(executable)
        self._open_skill_calls: dict[str, str] = {}
        self._skills_found: frozenset[str] | None = None
        self._subagent_failed = False

    def read(self, event: dict[str, Any]) -> None:
        data = mapping(event.get("data"))
        by_subagent = bool(event.get("agentId") or data.get("parentToolCallId"))
        match event.get("type"):
            case "session.skills_loaded":
                skills = mappings(data.get("skills"))
                self._skills_found = frozenset(text(skill.get("name")) for skill in skills)
            case "assistant.message" if by_subagent:
                if said := text(data.get("content")):
                    self.log.say(said, by_subagent=True)
            case "assistant.message":
                self.error = None
                self.note_model(text(data.get("model")))
                self.say(text(data.get("content")))
            case "tool.execution_start":
                self._read_call(data)
            case "tool.execution_complete":
                self._read_result(data)
            case "subagent.failed":
                self._subagent_failed = True
            case "session.error" if not by_subagent:
                self._read_error(data)
            case "result":
                self.turn_ended = True

    def _read_call(self, data: dict[str, Any]) -> None:
        tool, arguments = text(data.get("toolName")), data.get("arguments")
        if isinstance(arguments, str):  # `apply_patch` takes plain text
            arguments = {"input": arguments}
        if server := text(data.get("mcpServerName")):
            tool = f"mcp__{server}__{text(data.get('mcpToolName'))}"
        self.log.call(tool, mapping(arguments))
        if tool == "skill":
            self._open_skill_calls[text(data.get("toolCallId"))] = text(mapping(arguments).get("skill"))

    def _read_result(self, data: dict[str, Any]) -> None:
        output = mapping(data.get("result")).get("content") or mapping(data.get("error")).get("message")
        self.log.result(text(output))
        if skill := self._open_skill_calls.pop(text(data.get("toolCallId")), None):
            self.asked_for.add(skill)
            if data.get("success"):
                self.loaded.add(skill)

    def _read_error(self, data: dict[str, Any]) -> None:
        kind, message = text(data.get("errorType")), text(data.get("message"))
        if kind == "quota" or data.get("errorCode") == "user_weekly_rate_limited":
            self.error = CliError(Mishap.PLAN_USED_UP, message)
        else:
            self.note_api_error(message, count(data.get("statusCode")) or ERROR_STATUSES.get(kind, 0))

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        by_model = mapping(json_object(files.get(USAGE_FILE, b"")).get("modelMetrics"))
        for metrics in mappings(list(by_model.values())):
            usage = mapping(metrics.get("usage"))
            read, written = count(usage.get("cacheReadTokens")), count(usage.get("cacheWriteTokens"))
            fresh = count(usage.get("inputTokens")) - read - written
            self.add_usage(fresh, usage.get("outputTokens"), read, written)
        complaint = finished.stderr.decode(errors="replace").strip()
        # If it cannot log in to a plan, it prints no event, and tells how to set a token.
        if finished.exit_code and not self.error and PLAN_TOKEN in complaint:
            cause = " ".join(" ".join(complaint.split("\n\n")[:2]).split())
            self.note_api_error(cause, 0 if UNREACHED in cause else 401)
        transcript = super().transcript(finished, files)
        return replace(transcript, skills_found=self._skills_found, subagent_failed=self._subagent_failed)
