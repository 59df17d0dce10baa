"""opencode, headless."""

from typing import Any

from caliper_ci.agents.base import Call, Feature, Launch, Package, ask_for_skill, json_file
from caliper_ci.agents.model_routes import route, routed_api
from caliper_ci.agents.reading import EventReader
from caliper_ci.documents.loose_json import count, mapping, text
from caliper_ci.faults import CliError, Mishap
from caliper_ci.model import McpServer

NAME = "opencode"
EXECUTABLE = "opencode"
# Without ripgrep its skill tool fails, and the run still exits with 0.
PACKAGE = Package("opencode-ai", "1.19.5", helpers=(("rg", "ripgrep"),))
SKILLS_FOLDER = ".config/opencode/skills"
FEATURES: tuple[Feature, ...] = (Feature.STDIO_MCP, Feature.HTTP_MCP, Feature.SSE_MCP, Feature.FOLLOW_UPS)
EFFORTS: tuple[str, ...] = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")

api = routed_api
name_skill = ask_for_skill


def launch(call: Call) -> Launch:
    provider, model = route(call.engine)
    access: dict[str, object] = {
        "options": {"baseURL": f"{call.endpoint.url}/v1", "apiKey": call.endpoint.token},
        "models": {model: {"reasoning": True} if call.engine.effort else {}},
    }
    if provider == "compatible":
        access["npm"] = "@ai-sdk/openai-compatible"
    settings = {
        "autoupdate": False,
        "share": "disabled",
        "enabled_providers": [provider],
        "provider": {provider: access},
        "mcp": {server.name: {**_mcp(server), "timeout": 120_000} for server in call.mcp_servers},
    }
    # A title saves the model call that would make one up.
    arguments = ["run", "--format", "json", "--title", "attempt", "--model", f"{provider}/{model}"]
    if call.engine.effort:
        arguments += ["--variant", call.engine.effort]
    if call.continues:
        arguments.append("--continue")
    if call.judging:
        settings["permission"] = {"*": "deny"}
    else:
        arguments.append("--auto")
    # It installs its plugin package into every new settings folder, unless that looks done.
    folder = ".config/opencode"
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": PACKAGE.version}}}}
    files = (
        json_file(f"{folder}/opencode.json", settings),
        json_file(f"{folder}/package-lock.json", lock),
        json_file(f"{folder}/node_modules/.package-lock.json", {}),
    )
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in SWITCHED_OFF}
    return Launch(tuple(arguments), env, call.prompt, files, model=model)


def _mcp(server: McpServer) -> dict[str, object]:
    if server.command:
        return {"type": "local", "command": server.command, "environment": dict(server.values)}
    return {"type": "remote", "url": server.url, "headers": dict(server.values), "oauth": False}


class Reader(EventReader):
    def read(self, event: dict[str, Any]) -> None:
        part = mapping(event.get("part"))
        match event.get("type"):
            case "text":
                self.say(text(part.get("text")))
            case "tool_use":
                self._read_tool_use(text(part.get("tool")), mapping(part.get("state")))
            case "step_finish":
                self.error = None
                tokens = mapping(part.get("tokens"))
                output = count(tokens.get("output")) + count(tokens.get("reasoning"))
                read, written = map(mapping(tokens.get("cache")).get, ("read", "write"))
                self.add_usage(tokens.get("input"), output, read, written, cost=part.get("cost"))
            case "error":
                error = mapping(event.get("error"))
                data = mapping(error.get("data"))
                message = text(data.get("message") or error.get("name"))
                self.note_api_error(message, count(data.get("statusCode")))

    def _read_tool_use(self, tool: str, state: dict[str, Any]) -> None:
        arguments = mapping(state.get("input"))
        self.log.call(tool, arguments)
        self.log.result(text(state.get("output") or state.get("error")))
        if tool == "skill" and state.get("status") == "completed":
            self.loaded.add(text(arguments.get("name")))
        elif tool == "skill" and "ripgrep" in text(state.get("error")).lower():
            cause = "opencode loads no skill without `rg` in the sandbox. Install ripgrep system-wide."
            self.spoiled_by = CliError(Mishap.MISSING_PROGRAM, cause)
        elif tool == "skill":
            self.asked_for.add(text(arguments.get("name")))
