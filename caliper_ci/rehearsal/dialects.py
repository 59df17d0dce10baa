"""How each agent lists its skills and names its tools. The request alone tells which agent sent it."""

import html
import json
import re
from typing import NamedTuple

from caliper_ci.documents.loose_json import json_object, text
from caliper_ci.rehearsal.script import Conversation, Reply, RunShell, UseMcpTool
from caliper_ci.rehearsal.wire import Exchange, Step, ToolCall

# Both tables give a tool's name, and the name of its main argument.
SKILL_TOOLS = {"Skill": "skill", "skill": "name", "skill_view": "name", "skills": "skill"}
READ_TOOLS = {"read": "path", "read_file": "target_file"}
COPILOT_TOOL = "read_bash"
"""Only Copilot has this one. Its `skill` and `bash` take other arguments than opencode's."""
SHELL_TOOLS = ("Bash", "bash", "terminal", "run_terminal_command", "exec_command", "run_commands")
CODE_TOOL = "exec"
"""The only tool that Codex gives newer models. They call the others from its JavaScript."""
STRUCTURED_TOOL = "StructuredOutput"
"""The tool through which Claude Code takes a reply that must fit a schema."""
LONG_WAIT = {"yield_time_ms": 30_000}
"""Without this, Codex would hand back a command that is still running after ten seconds."""

AS_XML = re.compile(
    r"<skill>\s*<name>(.*?)</name>\s*<description>(.*?)</description>\s*<location>(.*?)</location>", re.DOTALL
)
LIST_START = re.compile(r"The following skills are available|(?<!/)(?i:available.skills)[>:]?\n")
LIST_END = re.compile(r"</available_skills>|\nThe following workflows|\n### How to use|</skills_")
ALIAS = r"(?: \([\w.:-]+\))?"
"""Claude Code shows a plugin's skill by its folder, and then by its own name if that differs."""
ITEM = re.compile(
    rf"^(?: {{4}})?- ([\w.:-]+){ALIAS}: (.*(?:\n(?! *- [\w.:-]+{ALIAS}(?:: |$)|#| {{2}}\S+:$).+)*)",
    re.MULTILINE,
)
NAMES_ALONE = re.compile(r"Available skills: (.*)\.$")
SKILL_PATH = re.compile(r"\s*(?:(?:Path|Absolute path): (\S+)|\(file: (\S+)\))")
ROOT = re.compile(r"^- `(r\d+)` = `(.*)`$", re.MULTILINE)

PREAMBLES = ("<system-reminder>", "<environment_context>", "<user_info>")
INJECTED_BODY = re.compile(
    r"Base directory for this skill: |<skill>\n|<skill(-context)? name=|.*\s*<[\w-]*skill-loaded"
)
FORKED_RESULT = re.compile(r'Skill "[^"]*" completed \(forked execution\)\.\s*Result:\n(.*)', re.DOTALL)
LINE_NUMBER = re.compile(r"^ *\d+→", re.MULTILINE)
WRAPPING = re.compile(
    r"\A(Chunk ID|Script completed).*?^Output:\n|\A(exit: |Wall time: )[^\n]*\n?|<system-reminder>.*"
    r"|\n?<shellId: [^>]*>\Z"
    r"|\((Bash completed with )?no output\)|Command executed successfully\.\Z",
    re.DOTALL | re.MULTILINE,
)


class ListedSkill(NamedTuple):
    description: str
    path: str = ""


def understand(exchange: Exchange) -> Conversation:
    """Translates an agent's request into the script's terms."""
    said = [text for role, text in exchange.texts if role == "user" and not text.startswith(PREAMBLES)]
    asked = [text for text in said if not INJECTED_BODY.match(text)] or said or [""]
    listed = _listed_skills(exchange)
    outputs = {id_: _unwrapped(output) for id_, output in exchange.outputs.items()}
    loads = {id_: outputs.get(id_, "") for id_, call in exchange.calls.items() if _loads_skill(call, listed)}
    bodies = [text for text in said if INJECTED_BODY.match(text)]
    # A load that gives no text of several lines has only reported an error.
    bodies += (LINE_NUMBER.sub("", output) for output in loads.values() if "\n" in output.strip())
    has_shell = any(tool in exchange.tools for tool in SHELL_TOOLS)
    has_shell |= "`exec_command`" in exchange.tools.get(CODE_TOOL, "")
    return Conversation(
        prompt=asked[-1],
        offered={name: skill.description for name, skill in listed.items()},
        loaded_body=next(iter(bodies), None),
        forked_result=next((match[1] for match in map(FORKED_RESULT.search, loads.values()) if match), None),
        tried_loading=bool(loads),
        shell_outputs=[output for id_, output in outputs.items() if id_ not in loads],
        has_tools=has_shell or "Skill" in exchange.tools,
        has_shell=has_shell,
    )


def express(reply: Reply, exchange: Exchange) -> Step:
    """Translates the script's reply into a call of one of the tools that this agent has."""
    if isinstance(reply, RunShell):
        return _shell(reply.command, exchange)
    if isinstance(reply, UseMcpTool):
        return _mcp(reply, exchange)
    if isinstance(reply, str):
        if STRUCTURED_TOOL in exchange.tools and not exchange.calls and (verdict := json_object(reply)):
            return ToolCall(STRUCTURED_TOOL, verdict)
        return reply
    if COPILOT_TOOL in exchange.tools:
        return ToolCall("skill", {"skill": reply.name})
    path = _listed_skills(exchange)[reply.name].path
    for tools, value in ((SKILL_TOOLS, reply.name), (READ_TOOLS, path)):
        if tool := next((tool for tool in tools if tool in exchange.tools), None):
            return ToolCall(tool, {tools[tool]: value})
    return _shell(f"cat {path}", exchange)


def _shell(command: str, exchange: Exchange) -> ToolCall:
    match next((tool for tool in SHELL_TOOLS if tool in exchange.tools), None):
        case None:
            return _script(f"(await tools.exec_command({json.dumps({'cmd': command, **LONG_WAIT})})).output")
        case "exec_command" as tool:
            return ToolCall(tool, {"cmd": command, **LONG_WAIT})
        case tool if tool == "run_terminal_command" or COPILOT_TOOL in exchange.tools:
            return ToolCall(tool, {"command": command, "description": "A step of the skill"})
        case "run_commands" as tool:
            return ToolCall(tool, {"commands": [command]})
        case tool:
            return ToolCall(tool, {"command": command})


def _script(expression: str) -> ToolCall:
    """Returns a call of CODE_TOOL that prints a JavaScript expression."""
    return ToolCall(CODE_TOOL, f"// @exec: {json.dumps(LONG_WAIT)}\ntext({expression})")


def _mcp(use: UseMcpTool, exchange: Exchange) -> ToolCall:
    name = f"mcp__{use.server}__{use.tool}"
    if CODE_TOOL in exchange.tools:
        return _script(f"(await tools.{name}({json.dumps(use.arguments)})).content[0].text")
    if "exec_command" in exchange.tools:
        return ToolCall(use.tool, use.arguments, namespace=f"mcp__{use.server}")
    short_names = (f"{use.server}_{use.tool}", f"{use.server}-{use.tool}")
    return ToolCall(next((short for short in short_names if short in exchange.tools), name), use.arguments)


def _loads_skill(call: ToolCall, listed: dict[str, ListedSkill]) -> bool:
    if call.name in SKILL_TOOLS or call.name in READ_TOOLS:
        return True
    arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
    return any(json.dumps(f"cat {skill.path}") in arguments for skill in listed.values())


def _unwrapped(output: str) -> str:
    """Returns a tool's bare output. Hermes and Cline wrap it in JSON, and other agents in extra lines."""
    if output.startswith('[{"query":'):
        return text(json_object(output[1:-1]).get("result"))
    fields = json_object(output)
    if "exit_code" in fields or "success" in fields:
        return text(fields.get("output") or fields.get("content"))
    return WRAPPING.sub("", output)


def _listed_skills(exchange: Exchange) -> dict[str, ListedSkill]:
    """Finds the skills on offer: in XML, in a Markdown list, or by name alone in a tool's description."""
    for _, said in exchange.texts:
        if found := AS_XML.findall(said):
            return {name: ListedSkill(*map(html.unescape, details)) for name, *details in found}
        if LIST_START.search(said):
            listing = LIST_END.split(LIST_START.split(said)[-1])[0]
            if found := ITEM.findall(listing):
                return {name: _read_item(item, dict(ROOT.findall(said))) for name, item in found}
    if names := NAMES_ALONE.search(exchange.tools.get("skills", "")):
        return dict.fromkeys(names[1].split(", "), ListedSkill(""))
    return {}


def _read_item(item: str, roots: dict[str, str]) -> ListedSkill:
    """Splits a list item into description and path. Codex shortens paths with a table of `roots`."""
    path = SKILL_PATH.search(item)
    if path is None:
        return ListedSkill(item)
    root, slash, rest = (path[1] or path[2]).partition("/")
    return ListedSkill(item[: path.start()], roots.get(root, root) + slash + rest)
