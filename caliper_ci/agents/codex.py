"""OpenAI's Codex CLI."""

import json
import re
from collections.abc import Mapping
from typing import Any

from caliper_ci.agents.base import Call, Feature, Launch, Package, json_file, toml_file
from caliper_ci.agents.reading import EventReader
from caliper_ci.documents.loose_json import count, json_lines, mapping, text
from caliper_ci.model import Api, Engine, Skill, Transcript
from caliper_ci.system.process import Finished

NAME = "codex"
EXECUTABLE = "codex"
PACKAGE = Package("@openai/codex", "0.177.3")
SKILLS_FOLDER = ".agents/skills"
FEATURES: tuple[Feature, ...] = (Feature.STDIO_MCP, Feature.HTTP_MCP, Feature.FOLLOW_UPS)
EFFORTS: tuple[str, ...] = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra")

NAMED_SKILL = re.compile(r"\A<skill>\n<name>(.*)</name>")
TOOL_FEATURES = ("shell_tool", "unified_exec", "view_image", "sleep_tool", "goals", "image_generation")


def api(engine: Engine) -> Api:
    return Api.OPENAI


def name_skill(skill: Skill, prompt: str) -> tuple[str, bool]:
    # The session's log shows the skill's text, so one that Codex has dropped is not taken for loaded.
    return f"${skill.name} {prompt}", False


def launch(call: Call) -> Launch:
    settings: dict[str, object] = {
        "model": call.engine.model,
        "model_reasoning_effort": call.engine.effort,
        # The built-in provider would first try a WebSocket, seven times.
        "model_provider": "proxy",
        "model_providers.proxy.name": "proxy",
        "model_providers.proxy.base_url": f"{call.endpoint.url}/v1",
        "model_providers.proxy.env_key": "OPENAI_API_KEY",
        "model_providers.proxy.wire_api": "responses",
        "model_providers.proxy.request_max_retries": 1,
        "model_providers.proxy.stream_max_retries": 1,
        "features.unbounded_connection_retries": False,
        "features.plugins": False,
        "features.apps": False,
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
    }
    for server in call.mcp_servers:
        table = f"mcp_servers.{server.name}"
        settings |= {f"{table}.required": True, f"{table}.startup_timeout_sec": 120}
        if server.command:
            settings |= {f"{table}.command": server.command[0], f"{table}.args": server.command[1:]}
        settings[f"{table}.url"] = server.url or None
        values = "env" if server.command else "http_headers"
        settings |= {f"{table}.{values}.{json.dumps(name)}": value for name, value in server.values}
    if call.judging or call.has_no_network:
        settings["web_search"] = "disabled"
    arguments = ["exec", "--json", "--skip-git-repo-check"]
    if call.judging:
        settings |= {f"features.{feature}": False for feature in TOOL_FEATURES}
        settings |= {"skills.bundled.enabled": False, "agents.enabled": False}
        arguments.append("--sandbox=read-only")
    else:
        arguments.append("--dangerously-bypass-approvals-and-sandbox")
    files = [toml_file(".codex/config.toml", settings)]
    if call.reply_schema:
        files.append(json_file(".codex/reply-schema.json", call.reply_schema))
        arguments.append(f"--output-schema={call.home}/{files[-1].path}")
    if call.continues:
        arguments += ["resume", "--last"]
    env = {"OPENAI_API_KEY": call.endpoint.token}
    return Launch((*arguments, "-"), env, call.prompt, tuple(files), read_back=(".codex/sessions",))


class Reader(EventReader):
    def read(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "item.completed":
                self._read_item(mapping(event.get("item")))
            case "turn.completed":
                self.turn_ended = True
                usage = mapping(event.get("usage"))
                read, written = (count(usage.get(f"{k}_input_tokens")) for k in ("cached", "cache_write"))
                fresh = count(usage.get("input_tokens")) - read - written
                self.add_usage(fresh, usage.get("output_tokens"), read, written)
            case "turn.failed":  # plain `error` events also come in runs that succeed
                self.note_api_error(text(mapping(event.get("error")).get("message")))

    def _read_item(self, item: dict[str, Any]) -> None:
        match item.get("type"):
            case "agent_message":
                self.say(text(item.get("text")))
            case "command_execution":
                self.log.call("shell", {"command": item.get("command")})
                self.log.result(text(item.get("aggregated_output")))
            case "mcp_tool_call":
                name = f"mcp__{text(item.get('server'))}__{text(item.get('tool'))}"
                self.log.call(name, mapping(item.get("arguments")))
                self.log.result(text(mapping(item.get("result")).get("content")))
            case "file_change" | "web_search" as tool:
                self.log.call(tool, {key: item[key] for key in ("changes", "query") if key in item})
            case "error" if text(item.get("message")).startswith("model rerouted"):
                self.note_model_switch(text(item.get("message")))

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        main_log = files.get(min(files, default=""), b"")  # later logs are those of subagents
        for entry in json_lines(main_log):
            payload = mapping(entry.get("payload"))
            if entry.get("type") == "turn_context":
                self.note_model(text(payload.get("model")))
            elif payload.get("role") == "user":
                self.loaded.update(NAMED_SKILL.findall(text(payload.get("content"))))
        return super().transcript(finished, files)
