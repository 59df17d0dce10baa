"""Moonshot's Kimi Code."""

import re
from collections.abc import Mapping
from typing import Any

from caliper_ci.agents.base import Call, Feature, Launch, Package, as_argument, ask_for_skill
from caliper_ci.agents.reading import EventReader
from caliper_ci.documents.loose_json import json_lines, mapping, text
from caliper_ci.model import Api, Engine, File, Transcript
from caliper_ci.system.process import Finished

NAME = "kimi"
EXECUTABLE = "kimi"
PACKAGE = Package("@moonshot-ai/kimi-code", "2.1.0", least_node=(22, 19))
SKILLS_FOLDER = ".agents/skills"
FEATURES: tuple[Feature, ...] = (Feature.FOLLOW_UPS,)
EFFORTS: tuple[str, ...] = ()
"""Empty, because it sends no effort to an OpenAI-style server."""

DEFAULT_MODEL = "kimi-for-coding"
SESSIONS = ".kimi-code/sessions"
USAGE_KEYS = ("inputOther", "output", "inputCacheRead", "inputCacheCreation")
API_ERROR = re.compile(r"provider\.\w+: (.*)")
JUDGE = File("judge.md", b"---\nname: judge\ndescription: Answers.\ntools: []\n---\nAnswer the user.\n")

name_skill = ask_for_skill


def api(engine: Engine) -> Api:
    return Api.OPENAI


def launch(call: Call) -> Launch:
    env = {
        "KIMI_MODEL_NAME": call.engine.model or DEFAULT_MODEL,
        "KIMI_MODEL_PROVIDER_TYPE": "openai",
        "KIMI_MODEL_BASE_URL": f"{call.endpoint.url}/v1",
        "KIMI_MODEL_API_KEY": call.endpoint.token,
        "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": "3",
        "KIMI_CODE_NO_AUTO_UPDATE": "1",
        "KIMI_DISABLE_TELEMETRY": "1",
    }
    arguments = ["--output-format", "stream-json", f"--prompt={as_argument(call)}"]
    if call.continues:
        arguments.append("--continue")
    files: tuple[File, ...] = ()
    if call.judging:
        files = (JUDGE,)
        arguments += ["--agent-file", f"{call.home}/{JUDGE.path}"]
    return Launch(tuple(arguments), env, home_files=files, read_back=(SESSIONS,), prompt_is_argument=True)


class Reader(EventReader):
    def __init__(self, executable: str) -> None:
        super().__init__(executable)
        self._skill_calls: dict[str, str] = {}

    def read(self, event: dict[str, Any]) -> None:
        for call, tool, arguments in self.read_chat_message(event):
            if tool == "Skill":
                self._skill_calls[call] = text(arguments.get("skill"))
        skill = self._skill_calls.pop(text(event.get("tool_call_id")), None)
        if skill and "loaded" in text(event.get("content")):
            self.loaded.add(skill)
        elif skill:
            self.asked_for.add(skill)

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        # The stream has neither tokens nor model. Each agent's log has both.
        for path in (path for path in files if path.endswith("/wire.jsonl")):
            for entry in json_lines(files[path]):
                if entry.get("type") == "usage.record":
                    self.add_usage(*map(mapping(entry.get("usage")).get, USAGE_KEYS))
                elif entry.get("type") == "llm.request" and entry.get("agentId") == "main":
                    self.note_model(text(entry.get("model")))
        if finished.exit_code and (error := API_ERROR.search(finished.stderr.decode(errors="replace"))):
            self.note_api_error(error[1])
        return super().transcript(finished, files)
