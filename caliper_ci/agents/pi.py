"""The pi coding agent."""

from typing import Any

from caliper_ci.agents.base import Call, Launch, Package, json_file
from caliper_ci.agents.model_routes import route, routed_api
from caliper_ci.agents.reading import EventReader
from caliper_ci.agents.turn_log import blocks, mapping, text
from caliper_ci.model import Skill

NAME = "pi"
EXECUTABLE = "pi"
PACKAGE = Package("@earendil-works/pi-coding-agent", "1.10.0", least_node=(22, 19))
SKILLS_FOLDER = ".pi/agent/skills"
FEATURES: tuple[str, ...] = ()
"""It has MCP, but starts without a server that takes over ten seconds, and does not say so."""
EFFORTS: tuple[str, ...] = ("off", "minimal", "low", "medium", "high", "xhigh", "max")

api = routed_api


def name_skill(skill: Skill, prompt: str) -> tuple[str, bool]:
    # The stream shows the skill's text, so a skill that pi has dropped is not taken for loaded.
    return f"/skill:{skill.name} {prompt}", False


def launch(call: Call) -> Launch:
    to = route(call.engine)
    provider: dict[str, object] = {
        "baseUrl": call.endpoint.url + ("" if to.provider == "anthropic" else "/v1"),
        "apiKey": call.endpoint.token,
    }
    if to.provider == "compatible":
        model = {"id": to.model, "reasoning": bool(call.engine.effort)}
        provider |= {"api": "openai-completions", "models": [model]}
    arguments = ["--print", "--mode", "json", "--no-session", "--provider", to.provider, "--model", to.model]
    if call.engine.effort:
        arguments += ["--thinking", call.engine.effort]
    arguments += ["--no-tools", "--no-skills"] if call.judging else ["--approve"]
    files = (
        json_file(".pi/agent/models.json", {"providers": {to.provider: provider}}),
        json_file(".pi/agent/settings.json", {"retry": {"maxRetries": 2, "baseDelayMs": 500}}),
    )
    return Launch(tuple(arguments), {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}, call.prompt, files)


def reader() -> "Events":
    return Events(EXECUTABLE)


class Events(EventReader):
    def read(self, event: dict[str, Any]) -> None:
        # Other events repeat the same messages.
        message = mapping(event.get("message")) if event.get("type") == "message_end" else {}
        match message.get("role"):
            case "assistant":
                self._read_assistant(message)
            case "toolResult":
                self.log.result(text(message.get("content")))
            case "user" if (said := text(message.get("content"))).startswith('<skill name="'):
                self.loaded.add(said.split('"')[1])

    def _read_assistant(self, message: dict[str, Any]) -> None:
        usage = mapping(message.get("usage"))
        tokens = map(usage.get, ("input", "output", "cacheRead", "cacheWrite"))
        self.spend(*tokens, cost=mapping(usage.get("cost")).get("total"))
        if message.get("stopReason") == "error":  # pi still exits with 0
            self.fail(text(message.get("errorMessage")))
            return
        self.error = None
        self.served_by(text(message.get("responseModel") or message.get("model")))
        for block in blocks(message.get("content")):
            if block.get("type") == "text":
                self.say(text(block.get("text")))
            elif block.get("type") == "toolCall":
                self.log.call(text(block.get("name")), mapping(block.get("arguments")))
