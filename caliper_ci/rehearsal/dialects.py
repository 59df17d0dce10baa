"""How each agent lists its skills and names its tools. The request alone tells which agent sent it."""

import json
import re
from collections.abc import Iterator

from caliper_ci.documents.loose_json import json_object, text
from caliper_ci.rehearsal.conversation import Conversation, Reply, RunShell, Say, UseMcpTool
from caliper_ci.rehearsal.skill_listings import Listed, listed_skills
from caliper_ci.rehearsal.wire import Exchange, Step, ToolCall

SKILL_TOOLS = {"Skill": "skill", "skill": "name", "skill_view": "name", "skills": "skill"}
READ_TOOLS = {"read": "path", "read_file": "target_file"}
SHELL_TOOLS = {
    "Bash": "command",
    "bash": "command",
    "terminal": "command",
    "run_terminal_command": "command",
    "exec_command": "cmd",
    "run_commands": "commands",
}
"""Each tool, with the name of its main argument."""
CODE_TOOL = "exec"
"""Codex gives newer models this alone, and they call its other tools from JavaScript."""
STRUCTURED_TOOL = "StructuredOutput"
"""Claude Code takes a reply that must fit a schema through this."""
PATIENCE = {"yield_time_ms": 30_000}
"""Codex would hand back a command that is still running after ten seconds."""

PREAMBLES = ("<system-reminder>", "<environment_context>", "<user_info>")
INJECTED_BODY = re.compile(r"Base directory for this skill: |<skill>\n|<skill name=|.*\s*<[\w-]*skill-loaded")
FORKED_RESULT = re.compile(r'Skill "[^"]*" completed \(forked execution\)\.\s*Result:\n(.*)', re.DOTALL)
LINE_NUMBER = re.compile(r"^ *\d+→", re.MULTILINE)
WRAPPING = re.compile(
    r"\A(Chunk ID|Script completed).*?^Output:\n|\A(exit: |Wall time: )[^\n]*\n?|<system-reminder>.*"
    r"|\((Bash completed with )?no output\)|Command executed successfully\.\Z",
    re.DOTALL | re.MULTILINE,
)


def understand(exchange: Exchange) -> Conversation:
    said = [text for role, text in exchange.texts if role == "user" and not text.startswith(PREAMBLES)]
    asked = [text for text in said if not INJECTED_BODY.match(text)] or said
    listed = listed_skills(exchange)
    loading = {id_ for id_, call in exchange.calls.items() if _loads_a_skill(call, listed)}
    outputs = {id_: _unwrapped(output) for id_, output in exchange.outputs.items()}
    forked = (FORKED_RESULT.search(outputs.get(id_, "")) for id_ in loading)
    return Conversation(
        prompt=asked[-1] if asked else "",
        offered={name: skill.description for name, skill in listed.items()},
        loaded_body=next(_bodies(said, [outputs.get(id_, "") for id_ in loading]), None),
        forked_result=next((match[1] for match in forked if match), None),
        tried_loading=bool(loading),
        shell_outputs=tuple(output for id_, output in outputs.items() if id_ not in loading),
        has_tools=any(tool in exchange.tools for tool in SHELL_TOOLS)
        or "`exec_command`" in exchange.tools.get(CODE_TOOL, ""),
    )


def express(reply: Reply, exchange: Exchange) -> Step:
    if isinstance(reply, RunShell):
        return _shell(reply.command, exchange)
    if isinstance(reply, UseMcpTool):
        return _mcp(reply, exchange)
    if isinstance(reply, Say):
        is_wanted = STRUCTURED_TOOL in exchange.tools and not exchange.calls
        verdict = json_object(reply.text) if is_wanted else {}
        return ToolCall(STRUCTURED_TOOL, verdict) if verdict else reply
    path = listed_skills(exchange)[reply.name].path
    for tools, value in ((SKILL_TOOLS, reply.name), (READ_TOOLS, path)):
        if tool := next((tool for tool in tools if tool in exchange.tools), None):
            return ToolCall(tool, {tools[tool]: value})
    return _shell(f"cat {path}", exchange)


def _shell(command: str, exchange: Exchange) -> ToolCall:
    tool = next((tool for tool in SHELL_TOOLS if tool in exchange.tools), None)
    if tool is None:
        arguments = json.dumps({"cmd": command, **PATIENCE})
        code = f"// @exec: {json.dumps(PATIENCE)}\ntext((await tools.exec_command({arguments})).output)"
        return ToolCall(CODE_TOOL, code)
    extras: dict[str, dict[str, object]] = {
        "exec_command": {**PATIENCE},
        "run_terminal_command": {"description": "A step of the skill"},
    }
    argument = [command] if tool == "run_commands" else command
    return ToolCall(tool, {SHELL_TOOLS[tool]: argument, **extras.get(tool, {})})


def _mcp(use: UseMcpTool, exchange: Exchange) -> ToolCall:
    name = f"mcp__{use.server}__{use.tool}"
    if CODE_TOOL in exchange.tools:
        call = f"tools.{name}({json.dumps(use.arguments)})"
        return ToolCall(CODE_TOOL, f"// @exec: {json.dumps(PATIENCE)}\ntext((await {call}).content[0].text)")
    if "exec_command" in exchange.tools:
        return ToolCall(use.tool, use.arguments, namespace=f"mcp__{use.server}")
    short = f"{use.server}_{use.tool}"
    return ToolCall(short if short in exchange.tools else name, use.arguments)


def _loads_a_skill(call: ToolCall, listed: dict[str, Listed]) -> bool:
    if call.name in SKILL_TOOLS or call.name in READ_TOOLS:
        return True
    arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
    return any(json.dumps(f"cat {skill.path}") in arguments for skill in listed.values())


def _bodies(said: list[str], loader_outputs: list[str]) -> Iterator[str]:
    yield from filter(INJECTED_BODY.match, said)
    # A loader that gives no text of several lines has only reported an error.
    yield from (LINE_NUMBER.sub("", output) for output in loader_outputs if "\n" in output.strip())


def _unwrapped(output: str) -> str:
    """Hermes and Cline wrap a tool's output in JSON, and others in lines of their own."""
    if output.startswith('[{"query":'):
        return text(json_object(output[1:-1]).get("result"))
    fields = json_object(output)
    if "exit_code" in fields or "success" in fields:
        return text(fields.get("output") or fields.get("content"))
    return WRAPPING.sub("", output)
