"""Nous Research's Hermes Agent. It prints only its answer; the rest is in its database."""

from collections.abc import Mapping
from typing import Any

from caliper_ci.agents.base import Call, Feature, Launch, Package, as_argument, ask_for_skill, json_file
from caliper_ci.agents.claude_code import mcp_settings
from caliper_ci.agents.model_routes import route, routed_api
from caliper_ci.agents.reading import EventReader
from caliper_ci.documents.loose_json import json_lines, json_object, text
from caliper_ci.model import Transcript
from caliper_ci.system.process import Finished
from caliper_ci.text.shorten import clip

NAME = "hermes"
EXECUTABLE = "hermes"
PACKAGE = Package("hermes-agent[mcp,anthropic]", "0.19.0", installer="pip")
SKILLS_FOLDER = ".hermes/skills"
FEATURES: tuple[Feature, ...] = (Feature.STDIO_MCP, Feature.HTTP_MCP, Feature.FOLLOW_UPS)
EFFORTS: tuple[str, ...] = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

RECORD = ".hermes/record.jsonl"
# The agent can write to the database, so it is opened inside the box and never by us.
EXPORT = f"""\
import json, os, sqlite3
os.chdir(os.environ["HOME"])
database = sqlite3.connect(".hermes/state.db")
database.row_factory = sqlite3.Row
with open("{RECORD}", "w") as record:
    for query in ("* FROM sessions", "role, content, tool_name, tool_calls FROM messages ORDER BY id"):
        for row in database.execute("SELECT " + query):
            print(json.dumps(dict(row), default=repr), file=record)
"""
USAGE_KEYS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
MAX_PRINTED = 4000

api = routed_api
name_skill = ask_for_skill


def launch(call: Call) -> Launch:
    provider, model = route(call.engine)
    url, api_mode = f"{call.endpoint.url}/v1", "chat_completions"
    if provider == "anthropic":
        url, api_mode = call.endpoint.url, "anthropic_messages"
    settings = {
        "model": {
            "provider": "custom",
            "default": model,
            "base_url": url,
            "api_key": call.endpoint.token,
            "api_mode": api_mode,
            "context_length": 200_000,  # or it probes the server for it
        },
        "agent": {"api_max_retries": 2, "reasoning_effort": call.engine.effort or ""},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "mcp_servers": {server.name: mcp_settings(server) for server in call.mcp_servers},
        "mcp_discovery_timeout": 120,
        "model_catalog": {"enabled": False},
        # These would spend model calls after the answer, and rewrite the skill under test.
        "skills": {"creation_nudge_interval": 0},
        "memory": {"nudge_interval": 0},
        "curator": {"enabled": False},
        "auxiliary": {"title_generation": {"enabled": False}},
    }
    # The toolset `context_engine` has no tools in it.
    access = "--toolsets=context_engine" if call.judging else "--yolo"
    resume = ["--continue"] if call.continues else []
    return Launch(
        ("chat", "--quiet", *resume, access, f"--query={as_argument(call)}"),
        {"HERMES_DISABLE_LAZY_INSTALLS": "1"},
        home_files=(json_file(".hermes/config.yaml", settings),),
        export=EXPORT,
        read_back=(RECORD,),
        prompt_is_argument=True,
    )


class Reader(EventReader):
    _printed = ""
    _follow_ups: tuple[str, ...] = ()

    def follow_up(self, prompt: str) -> None:
        """The whole conversation is read at its end, and the prompt is logged where it stands in that."""
        self._follow_ups += (prompt,)

    def feed(self, line: str) -> None:
        self._printed = clip(f"{self._printed}\n{line}".strip(), MAX_PRINTED)

    def read(self, event: dict[str, Any]) -> None:
        if "input_tokens" in event:
            self.add_usage(*map(event.get, USAGE_KEYS), cost=event.get("estimated_cost_usd"))
            if not event.get("parent_session_id"):
                self.note_model(text(event.get("model")))
        if event.get("role") == "user" and event.get("content") in self._follow_ups:
            self.log.user_says(text(event.get("content")))
        # The database holds a message's tool calls as JSON text.
        message = {**event, **json_object(f'{{"tool_calls": {event.get("tool_calls")}}}')}
        for _, tool, arguments in self.read_chat_message(message):
            if tool == "skill_view":
                self.asked_for.add(text(arguments.get("name")))
        if event.get("tool_name") == "skill_view":
            viewed = json_object(str(event.get("content")))
            if viewed.get("success"):
                self.loaded.add(text(viewed.get("name")))

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        for row in json_lines(files.get(RECORD, b"")):
            self.read(row)
        if finished.exit_code == 1 and self._printed:  # an API error is printed as the answer
            self.note_api_error(self._printed)
        return super().transcript(finished, files)
