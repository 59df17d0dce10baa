"""xAI's Grok Build."""

from typing import Any

from caliper_ci.agents.base import Call, Feature, Launch, Package, ask_for_skill, toml_file
from caliper_ci.agents.claude_stream import USAGE_KEYS
from caliper_ci.agents.reading import EventReader
from caliper_ci.documents.loose_json import json_object, mapping, mappings, text
from caliper_ci.model import Api, Engine, File

NAME = "grok"
EXECUTABLE = "grok"
PACKAGE = Package("@xai-official/grok", "1.0.41")
SKILLS_FOLDER = ".grok/skills"
FEATURES: tuple[Feature, ...] = (Feature.FOLLOW_UPS,)
EFFORTS: tuple[str, ...] = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

DEFAULT_MODEL = "grok-4.6"
PROMPT_FILE = ".grok/prompt.txt"
SWITCHED_OFF = ("telemetry", "remote_fetch", "session_recap", "title_refresh", "turn_summary")

name_skill = ask_for_skill


def api(engine: Engine) -> Api:
    return Api.OPENAI


def launch(call: Call) -> Launch:
    model = call.engine.model or DEFAULT_MODEL
    settings: dict[str, object] = {
        "model.proxy.model": model,
        "model.proxy.base_url": f"{call.endpoint.url}/v1",
        "model.proxy.env_key": "OPENAI_API_KEY",
        "model.proxy.max_retries": 2,
        "model.proxy.supports_reasoning_effort": bool(call.engine.effort) or None,
        "models.default": "proxy",
        "models.session_summary": "proxy",
        "ui.prompt_suggestions": False,
        **{f"features.{feature}": False for feature in SWITCHED_OFF},
    }
    arguments = ["--no-auto-update", "--output-format", "streaming-messages-json", "--model", "proxy"]
    arguments += ["--prompt-file", f"{call.home}/{PROMPT_FILE}"]
    if call.engine.effort:
        arguments += ["--reasoning-effort", call.engine.effort]
    if call.continues:
        arguments.append("--continue")
    if call.has_no_network:
        arguments.append("--disable-web-search")
    if call.judging:
        # An empty list would allow every tool, so one is allowed and then taken away.
        arguments += ["--verbatim", "--tools", "read_file"]
        arguments += ["--disallowed-tools", "read_file,search_tool,use_tool,Agent"]
    else:
        arguments.append("--always-approve")
    files = toml_file(".grok/config.toml", settings), File(PROMPT_FILE, call.prompt.encode(errors="replace"))
    # Otherwise a turn that has used up its retries starts again, for most of a minute.
    env = {"OPENAI_API_KEY": call.endpoint.token, "GROK_TURN_TRANSIENT_RETRY": "0"}
    return Launch(tuple(arguments), env, home_files=files, model=model)


class Reader(EventReader):
    def read(self, event: dict[str, Any]) -> None:
        for block in mappings(mapping(event.get("message")).get("content")):
            match block.get("type"):
                case "text":
                    self.say(text(block.get("text")))
                case "tool_use":
                    self.log.call(text(block.get("name")), mapping(block.get("input")))
                case "tool_result":
                    self.log.result(_tool_output(block.get("content")))
        if event.get("type") == "result":
            self._read_result(event)

    def _read_result(self, result: dict[str, Any]) -> None:
        self.turn_ended = True
        self.add_usage(*map(mapping(result.get("usage")).get, USAGE_KEYS), cost=result.get("total_cost_usd"))
        # Messages carry only our alias. Subagents use the same one, so a second name is a switch.
        for model in mapping(result.get("modelUsage")):
            self.note_model(text(model))
        if result.get("is_error") and result.get("subtype") != "error_max_turns":
            errors = result.get("errors")
            if not (isinstance(errors, list) and errors):
                errors = [result.get("subtype")]
            self.note_api_error(text(errors[0]))


def _tool_output(content: object) -> str:
    """Returns the text that the model saw. The JSON record around it repeats it as a list of bytes."""
    record = json_object(content) if isinstance(content, str) else {}
    shown = record.get("output_for_prompt") or mapping(record.get("FileContent")).get("content")
    return text(shown or content)
