"""Claude Code, headless."""

import json
import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from caliper_ci.agents.base import Call, Feature, Launch, Package, ask_for_skill, json_file
from caliper_ci.agents.claude_stream import StreamReader
from caliper_ci.model import Api, Engine, File, McpServer, PastTurn, Skill

NAME = "claude-code"
EXECUTABLE = "claude"
PACKAGE = Package("@anthropic-ai/claude-code", "2.1.358")
SKILLS_FOLDER = ".claude/skills"
FEATURES: tuple[Feature, ...] = tuple(Feature)
EFFORTS: tuple[str, ...] = ("low", "medium", "high", "xhigh", "max")

ALWAYS_GRANTED = ("Read", "Glob", "Grep", "Skill", "Agent", "TaskStop", "ToolSearch")
EDITING_TOOLS = ("Write", "Edit", "NotebookEdit")
"""In `claude plugin eval`, a grant of one brings all."""
USER_SETTINGS = ("ENABLE_TOOL_SEARCH",)
Reader = StreamReader


def api(engine: Engine) -> Api:
    return Api.ANTHROPIC


def name_skill(skill: Skill, prompt: str) -> tuple[str, bool]:
    if not skill.user_invocable:  # as a slash command, it would only be refused
        return ask_for_skill(skill, prompt)
    return f"/{skill.name} {prompt}", True


def launch(call: Call) -> Launch:
    arguments = ["-p", "--output-format", "stream-json", "--verbose"]
    if not call.plugin_servers:  # which it would drop too
        arguments.append("--strict-mcp-config")
    arguments += (f"--plugin-dir={folder}" for folder in call.plugins)
    if call.plugins:  # so that a hook which cannot run shows
        arguments.append("--include-hook-events")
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
        # Otherwise a refusal is put to another model, and the arms are no longer on the same one.
        "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK": "1",
        # Some versions turn it off behind a base URL, which the key proxy always is.
        "ENABLE_TOOL_SEARCH": "true",
    }
    if call.judging:
        arguments += ["--tools", "", "--disable-slash-commands"]
        # Otherwise an `@path` in the graded text would pull that file into the prompt.
        env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"
    else:
        arguments += _permissions(call)
    if rules := call.rules:
        # A CLAUDE.md or skills that a scaffold writes are not loaded, as in `claude plugin eval`.
        arguments += [f"--max-turns={rules.max_turns}", "--setting-sources=user"]
        if rules.system_prompt:
            arguments.append(f"--append-system-prompt={rules.system_prompt}")
    if call.reply_schema:
        arguments += ["--json-schema", json.dumps(call.reply_schema)]
    files = []
    if call.mcp_servers:
        servers = {each.name: {"type": each.transport, **mcp_settings(each)} for each in call.mcp_servers}
        files.append(json_file(".claude/mcp.json", {"mcpServers": servers}))
        arguments.append(f"--mcp-config={call.home}/{files[-1].path}")
    log = call.rules.log.encode() if call.rules else _session_log(call.history)
    if call.continues:
        arguments.append("--continue")
    elif log:
        files.append(File(".claude/history-so-far.jsonl", log))
        arguments += ["--fork-session"] if call.has_follow_ups else []  # so that `--continue` finds it
        arguments.append(f"--resume={call.home}/{files[-1].path}")
    return Launch(
        tuple(arguments), env, call.prompt, tuple(files), states_version=True, user_settings=USER_SETTINGS
    )


def _permissions(call: Call) -> list[str]:
    """The box is what confines an attempt. A case's tool lists only shape what the agent is offered."""
    if call.only_granted is not None:
        settings = {"disableAllHooks": True, "permissions": {"allow": ["Skill", *call.only_granted]}}
        return ["--permission-mode=default", f"--settings={json.dumps(settings)}"]
    rules = call.rules
    denied_tools = list(rules.denied_tools) if rules else []
    if call.has_no_network:
        denied_tools.append("WebSearch")
    denied = [f"--disallowed-tools={','.join(denied_tools)}"] if denied_tools else []
    if rules is None:
        return ["--dangerously-skip-permissions", *denied]
    if rules.tools is None:
        return ["--dangerously-skip-permissions", f"--allowed-tools={','.join(ALWAYS_GRANTED)}", *denied]
    granted = [*ALWAYS_GRANTED, *rules.tools]
    if not set(granted).isdisjoint(EDITING_TOOLS):
        granted += EDITING_TOOLS
    offered = dict.fromkeys(rule.partition("(")[0] for rule in granted if not rule.startswith("mcp__"))
    servers = (*call.plugin_servers, *(server.name for server in call.mcp_servers))
    allowed = dict.fromkeys([*granted, *(f"mcp__{server}" for server in servers)])
    tools = [f"--tools={','.join(offered)}", f"--allowed-tools={','.join(allowed)}"]
    return ["--permission-mode=dontAsk", *tools, *denied]


def mcp_settings(server: McpServer) -> dict[str, object]:
    """Returns a server's entry in the settings. Hermes takes the same keys."""
    if server.command:
        return {"command": server.command[0], "args": server.command[1:], "env": dict(server.values)}
    return {"url": server.url, "headers": dict(server.values)}


def _session_log(history: Sequence[PastTurn]) -> bytes:
    """Returns the earlier turns as a session that Claude Code can resume."""
    session = {"sessionId": str(uuid.uuid4()), "timestamp": datetime.now(UTC).isoformat()}
    log, parent_id = "", None
    for role, block in _messages(history):
        ids = {"uuid": str(uuid.uuid4()), "parentUuid": parent_id, **session}
        log += json.dumps({"type": role, **ids, "message": {"role": role, "content": [block]}}) + "\n"
        parent_id = ids["uuid"]
    return log.encode()


def _messages(history: Sequence[PastTurn]) -> Iterator[tuple[str, dict[str, object]]]:
    for turn in history:
        for command, output in turn.shell:
            call = f"toolu_{uuid.uuid4().hex}"
            yield "assistant", {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}}
            yield "user", {"type": "tool_result", "tool_use_id": call, "content": output}
        if turn.text:
            yield "user" if turn.by_user else "assistant", {"type": "text", "text": turn.text}
