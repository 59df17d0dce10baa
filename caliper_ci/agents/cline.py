"""The Cline CLI."""

import re
from typing import Any

from caliper_ci.agents.base import Call, Feature, Launch, Package, as_argument, ask_for_skill, json_file
from caliper_ci.agents.model_routes import route, routed_api
from caliper_ci.agents.reading import EventReader
from caliper_ci.documents.loose_json import count, mapping, mappings, text

NAME = "cline"
EXECUTABLE = "cline"
PACKAGE = Package("cline", "3.0.76")
SKILLS_FOLDER = ".cline/skills"
FEATURES: tuple[Feature, ...] = ()
EFFORTS: tuple[str, ...] = ("none", "low", "medium", "high", "xhigh")

SETTINGS = ".cline/data/settings"
SKILL_LOADED = re.compile(r"<command-name>(.*?)</command-name>")
# It has no switch for all tools, so a judge's are turned off by name.
TEAM_TOOLS = (
    *("spawn_teammate", "shutdown_teammate", "status", "task", "run_task", "cancel_run", "list_runs"),
    *("await_runs", "send_message", "broadcast", "read_mailbox", "mission_log", "cleanup", "create_outcome"),
    *("attach_outcome_fragment", "review_outcome_fragment", "finalize_outcome", "list_outcomes"),
)
ACTING_TOOLS = (
    *("skills", "read_files", "search_codebase", "run_commands", "fetch_web_content"),
    *("editor", "apply_patch", "spawn_agent", "ux_verifier"),
    *(f"team_{name}" for name in TEAM_TOOLS),
)

api = routed_api
name_skill = ask_for_skill


def launch(call: Call) -> Launch:
    provider, model = route(call.engine)
    if provider != "anthropic":
        provider = "openai-compatible"
    url = f"{call.endpoint.url}/v1"
    access = {"provider": provider, "model": model, "baseUrl": url, "apiKey": call.endpoint.token}
    entry = {"settings": access, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"}
    providers = {"version": 1, "lastUsedProvider": provider, "providers": {provider: entry}}
    disabled = ["ask_question"]  # with nobody to ask, it would take the first option itself
    if call.judging:
        disabled += ACTING_TOOLS
    settings = {
        "telemetryOptOut": True,
        "autoUpdateEnabled": False,
        "disabledTools": disabled,
        "tools": {"web_search": {"enabled": not call.judging}},
    }
    # Without --act it offers other tools than a person's session does, and goes on until one says "done".
    arguments = ["--json", "--act", "--auto-approve", "true"]
    if call.engine.effort:
        arguments += ["--thinking", call.engine.effort]
    return Launch(
        (*arguments, "--", f"{as_argument(call)} "),  # a single word would be taken for a command
        {"CLINE_SESSION_BACKEND_MODE": "local"},  # or it starts a daemon
        home_files=(
            json_file(f"{SETTINGS}/providers.json", providers),
            json_file(f"{SETTINGS}/global-settings.json", settings),
        ),
        model=model,
        prompt_is_argument=True,
    )


class Reader(EventReader):
    def read(self, event: dict[str, Any]) -> None:
        if event.get("type") == "run_result":
            self._read_result(event)
        step = mapping(event.get("event"))
        match step.get("type"), step.get("contentType"):
            case "content_start", "tool":
                self.log.call(text(step.get("toolName")), mapping(step.get("input")))
                if step.get("toolName") == "skills":
                    self.asked_for.add(text(mapping(step.get("input")).get("skill")))
            case "content_end", "tool":
                self._read_output(step)
            case "content_end", "text" if not step.get("parentAgentId"):
                self.say(text(step.get("text")))

    def _read_output(self, step: dict[str, Any]) -> None:
        output = step.get("output") or step.get("error")
        # A tool that takes several commands or files answers each in turn.
        parts = [text(part.get("result") or part.get("error")) for part in mappings(output)]
        self.log.result(text("\n".join(parts) or output))
        if step.get("toolName") == "skills" and (loaded := SKILL_LOADED.match(text(output))):
            self.loaded.add(loaded[1])

    def _read_result(self, result: dict[str, Any]) -> None:
        self.turn_ended = True
        usage = mapping(result.get("aggregateUsage"))
        read, written = count(usage.get("cacheReadTokens")), count(usage.get("cacheWriteTokens"))
        fresh = count(usage.get("inputTokens")) - read - written
        self.add_usage(fresh, usage.get("outputTokens"), read, written, cost=usage.get("totalCost"))
        if result.get("finishReason") == "error":  # with no status, which the key proxy supplies
            self.note_api_error(text(result.get("text")))
