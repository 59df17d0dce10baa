"""Tells any agent's tool calls as the calls that Copilot CLI would have made."""

import posixpath
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from caliper_ci.agents.copilot_tools import ARGUMENTS, PROGRAMS, copilot_names, done_in_the_shell
from caliper_ci.agents.shell import SHELLS, commands_in, program_of
from caliper_ci.documents.document import as_list, as_mapping
from caliper_ci.model import Role, Transcript
from caliper_ci.specs.skill_md import SKILL_FILE

BATCHES = {"commands": "command", "files": "path", "changes": "path", "queries": "pattern", "requests": "url"}
"""Arguments that list several calls in one, each with the argument that a bare item stands for."""


class Call(NamedTuple):
    tool: str
    arguments: Mapping[str, Any]
    turn: int = 0
    own_name: str = ""
    """What the agent itself calls the tool."""
    stands_in: bool = False
    """Whether it is a shell command that only reads or searches, on an agent with no tool for that."""


@dataclass
class CallReader:
    backend: str
    loaded: Collection[str]
    """The names of the skills that loaded."""
    servers: Collection[str] = ()
    work: str = "/"
    existing: set[str] = field(default_factory=set)
    """The paths that there are, from the working folder. To write over one is to edit it."""

    def calls_in(self, transcript: Transcript) -> list[Call]:
        names, calls, turn = copilot_names(self.backend), [], 0
        for step in transcript.turns:
            turn += step.role is Role.USER
            if step.role is Role.TOOL_USE:
                own, arguments = step.tool_name or "", step.tool_input or {}
                if own in names:
                    told = [call for one in _unbatched(arguments) for call in self._told(names[own], one)]
                else:
                    told = [Call(self._with_its_server(own), arguments)]
                calls += [call._replace(turn=turn, own_name=own) for call in told]
        seen = {call.arguments.get("skill") for call in calls if call.tool == "skill"}
        # A skill that the prompt names may be loaded without any call.
        return [*(Call("skill", {"skill": name}) for name in self.loaded if name not in seen), *calls]

    def _with_its_server(self, tool: str) -> str:
        """Copilot calls an MCP tool `SERVER-TOOL`."""
        if tool.startswith("mcp__"):
            return tool.removeprefix("mcp__").replace("__", "-", 1)
        for server in self.servers:
            for spelling in (server, server.replace("-", "_")):
                for prefix in (f"{spelling}__", f"{spelling}_", f"mcp_{spelling}_"):
                    if tool.startswith(prefix):
                        return f"{server}-{tool.removeprefix(prefix)}"
        return tool

    def _told(self, tool: str, written: Mapping[str, Any]) -> Iterator[Call]:
        arguments = {ARGUMENTS.get(key, key): value for key, value in written.items()}
        if tool == "skill":
            name = str(arguments.get("skill") or arguments.get("name"))
            yield Call(tool, {"skill": name.rpartition(":")[2]})
        elif tool == "bash":
            yield from self._told_of_a_command(arguments)
        elif tool == "view":
            yield self._reading(arguments)
        elif tool in ("create", "edit") and "path" in arguments:
            yield self._writing(arguments)
        elif tool == "grep" and arguments.get("target") == "files":  # Hermes has one tool for both
            yield Call("glob", arguments)
        else:
            yield Call(tool, arguments)

    def _reading(self, arguments: Mapping[str, Any]) -> Call:
        """An agent with no tool for skills loads one by reading it."""
        folder, name = posixpath.split(str(arguments.get("path")))
        if name == SKILL_FILE and posixpath.basename(folder) in self.loaded:
            return Call("skill", {"skill": posixpath.basename(folder)})
        return Call("view", arguments)

    def _writing(self, arguments: Mapping[str, Any]) -> Call:
        path = posixpath.relpath(posixpath.join(self.work, str(arguments["path"])), self.work)
        changes_a_text = arguments.get("old_str") or arguments.get("edits")
        is_edit = changes_a_text or arguments.get("kind") in ("update", "delete") or path in self.existing
        self.existing.add(path)
        return Call("edit" if is_edit else "create", arguments)

    def _told_of_a_command(self, arguments: Mapping[str, Any]) -> Iterator[Call]:
        told = [self._stand_in(command) for command in commands_in(arguments) if program_of(command) != "cd"]
        calls = [call for call in told if call]
        if not told or not all(call and call.tool == "skill" for call in told):
            command = _unwrapped(str(arguments.get("command", "")))
            yield Call("bash", {**arguments, "command": command}, stands_in=bool(told) and all(told))
        yield from calls

    def _stand_in(self, command: list[str]) -> Call | None:
        tool = PROGRAMS.get(program_of(command))
        operands = [word for word in command[1:] if not word.startswith("-") and not word.isdigit()]
        if program_of(command) == "sed":
            operands = operands[1:] if "-n" in command else []  # in any other way, it may write
        if tool is None or tool not in done_in_the_shell(self.backend) or not operands:
            return None
        if tool == "view":
            return self._reading({"path": operands[-1]})
        if tool == "glob":
            return Call(tool, {"pattern": operands[-1], "path": operands[0]})
        return Call(tool, {"pattern": operands[0], "path": operands[-1] if operands[1:] else "."})


def _unbatched(arguments: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    for key, single in BATCHES.items():
        if items := as_list(arguments.get(key)):
            return [as_mapping(item) or {single: item} for item in items]
    return [arguments]


def _unwrapped(command: str) -> str:
    """Codex reports `bash -lc 'COMMAND'`, in which an anchored pattern would miss the command."""
    with suppress(ValueError):
        shell, option, inner = shlex.split(command)
        if posixpath.basename(shell) in SHELLS and option in ("-lc", "-c"):
            return inner
    return command
