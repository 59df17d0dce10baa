"""A suite's MCP servers and a task's history, made ready for one box."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from caliper_ci.agents.features import VARIABLE
from caliper_ci.agents.registry import agent_for
from caliper_ci.faults import Fault, FaultKind
from caliper_ci.model import IN_REPOSITORY, Arm, McpServer, PastTurn, Skill
from caliper_ci.runner.assignment import SUPPORT
from caliper_ci.sandbox.base import HOME, PYTHON, Box, Command
from caliper_ci.specs.skill_md import SKILL_FILE

GREETING_SECONDS = 120
GREETER = Path(__file__).with_name("greet_mcp_server.py")


def placed(servers: Sequence[McpServer], box: Box, env: Mapping[str, str]) -> tuple[McpServer, ...]:
    variables = {**env, "HOME": box.path(HOME)}

    def expand(text: str) -> str:
        return VARIABLE.sub(lambda match: variables[match[1]], text)

    return tuple(
        replace(
            server,
            command=tuple(word.replace(IN_REPOSITORY, f"{box.path(SUPPORT)}/") for word in server.command),
            url=expand(server.url),
            values=tuple((name, expand(value)) for name, value in server.values),
        )
        for server in servers
    )


def first_silent(servers: Sequence[McpServer], box: Box, env: Mapping[str, str]) -> Fault | None:
    """Agents go on without a server that fails, and the skill would get the blame."""
    for server in servers:
        settings = json.dumps([server.transport, server.command, server.url, dict(server.values)]).encode()
        argv = [*box.tool(PYTHON), "-I", "-c", GREETER.read_text()]
        finished = box.run(Command(argv, GREETING_SECONDS, env, stdin=settings))
        if finished.exit_code != 0:
            detail = finished.message or f"no answer in {GREETING_SECONDS} s"
            return Fault(FaultKind.HOOK, f"The MCP server '{server.name}' did not start: {detail}")
    return None


def named_skill(turn: PastTurn, skills: Sequence[Skill]) -> Skill | None:
    return next(
        (skill for skill in skills if turn.by_user and turn.text.split()[:1] == [f"/{skill.name}"]), None
    )


def expanded(history: Sequence[PastTurn], arm: Arm, box: Box) -> tuple[PastTurn, ...]:
    """A user's `/name` becomes the arm's version of that skill, as it did when it was typed."""
    turns = []
    for turn in history:
        if skill := named_skill(turn, arm.skills):
            text = next((f.content for f in skill.files if f.path == SKILL_FILE), b"").decode(
                errors="replace"
            )
            folder = box.path(f"{HOME}/{agent_for(arm.engine).SKILLS_FOLDER}/{skill.name}")
            body = text.partition("\n---")[2].partition("\n")[2].strip() if text.startswith("---") else text
            arguments = turn.text.strip().removeprefix(f"/{skill.name}").strip()
            body = body.replace("$ARGUMENTS", arguments) if "$ARGUMENTS" in body else f"{body}\n\n{arguments}"
            turn = replace(turn, text=f"Base directory for this skill: {folder}\n\n{body}")
        turns.append(turn)
    return tuple(turns)
