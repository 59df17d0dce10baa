"""The pi coding agent."""

from typing import Any

from caliper_ci.agents.base import Call, Feature, Launch, Package, json_file
from caliper_ci.agents.model_routes import route, routed_api
from caliper_ci.agents.reading import EventReader
from caliper_ci.documents.loose_json import mapping, mappings, text
from caliper_ci.model import Skill

NAME = "pi"
EXECUTABLE = "pi"
PACKAGE = Package("@earendil-works/pi-coding-agent", "1.10.0", least_node=(22, 19))
SKILLS_FOLDER = ".pi/agent/skills"
FEATURES: tuple[Feature, ...] = (Feature.FOLLOW_UPS,)
"""No MCP, because it starts without a server that takes over ten seconds, and does not say so."""
EFFORTS: tuple[str, ...] = ("off", "minimal", "low", "medium", "high", "xhigh", "max")

api = routed_api


def name_skill(skill: Skill, prompt: str) -> tuple[str, bool]:
    # The stream shows the skill's text, so a skill that pi has dropped is not taken for loaded.
    return f"/skill:{skill.name} {prompt}", False


def launch(call: Call) -> Launch:
    provider, model = route(call.engine)
    access: dict[str, object] = {"baseUrl": f"{call.endpoint.url}/v1", "apiKey": call.endpoint.token}
    if provider == "anthropic":
        access["baseUrl"] = call.endpoint.url
    elif provider == "compatible":
        models = [{"id": model, "reasoning": bool(call.engine.effort)}]
        access |= {"api": "openai-completions", "models": models}
    arguments = ["--print", "--mode", "json", "--provider", provider, "--model", model]
    if call.continues:
        arguments.append("--continue")
    elif not call.has_follow_ups:
        arguments.append("--no-session")
    if call.engine.effort:
        arguments += ["--thinking", call.engine.effort]
    arguments += ["--no-tools", "--no-skills"] if call.judging else ["--approve"]
    files = (
        json_file(".pi/agent/models.json", {"providers": {provider: access}}),
        json_file(".pi/agent/settings.json", {"retry": {"maxRetries": 2, "baseDelayMs": 500}}),
    )
    return Launch(tuple(arguments), {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}, call.prompt, files)


class Reader(EventReader):
    def read(self, event: dict[str, Any]) -> None:
        if event.get("type") != "message_end":  # other events repeat the same messages
            return
        message = mapping(event.get("message"))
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
        self.add_usage(*tokens, cost=mapping(usage.get("cost")).get("total"))
        if message.get("stopReason") == "error":  # pi still exits with 0
            self.note_api_error(text(message.get("errorMessage")))
            return
        self.error = None
        self.note_model(text(message.get("responseModel") or message.get("model")))
        for block in mappings(message.get("content")):
            if block.get("type") == "text":
                self.say(text(block.get("text")))
            elif block.get("type") == "toolCall":
                self.log.call(text(block.get("name")), mapping(block.get("arguments")))
