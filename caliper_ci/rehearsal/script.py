"""Decides the scripted model's next step, from the text of the prompt and of the skills alone."""

import json
import math
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from caliper_ci.documents.loose_json import json_object
from caliper_ci.rehearsal.scripted_draft import NO_SKILL_FITS, scripted_draft

STEP = re.compile(r"^```(sh|mcp)[ \t]*\r?\n(.*?)^```", re.DOTALL | re.MULTILINE)
MCP_CALL = re.compile(r"(\S+) (\S+)\s*(.*)", re.DOTALL)
QUOTED = re.compile(r"""(\b(?:not|never|no|without)\b[^"“.]*)?["“]([^"”]+)["”]""", re.IGNORECASE)
LEAST_SHARED_WORDS = 2
COMMON_WORD = re.compile(
    "about|and|any|are|ask|asked|can|for|from|has|have|how|into|its|not|one|our|please|skill|that|the|their"
    "|them|then|this|use|used|user|want|what|when|which|will|with|you|your"
)


class Conversation(NamedTuple):
    """What a request says, whichever agent sent it."""

    prompt: str
    offered: dict[str, str]
    """Descriptions by skill name."""
    loaded_body: str | None
    forked_result: str | None
    """What a subagent answered, for a skill that runs in one."""
    tried_loading: bool
    shell_outputs: list[str]
    has_tools: bool
    has_shell: bool


class LoadSkill(NamedTuple):
    name: str


class RunShell(NamedTuple):
    command: str


class UseMcpTool(NamedTuple):
    server: str
    tool: str
    arguments: dict[str, object]


Reply = LoadSkill | RunShell | UseMcpTool | str
"""A string is the answer that ends the turn."""


def next_reply(conversation: Conversation, ignores_skill: Callable[[], bool]) -> Reply:
    """Loads the skill that fits, runs its `sh` and `mcp` blocks in turn, and answers with their output."""
    if not conversation.has_tools:  # so it is a judge
        return (
            scripted_draft(conversation.prompt)
            or _compare(conversation.prompt)
            or _grade(conversation.prompt)
        )
    if conversation.forked_result is not None:
        return conversation.forked_result.strip()
    body, outputs = conversation.loaded_body, conversation.shell_outputs
    if body is None:
        if not conversation.tried_loading and (name := _choose(conversation.prompt, conversation.offered)):
            return LoadSkill(name)
        return f"{NO_SKILL_FITS} this request, so I did nothing."
    if not outputs and ignores_skill():
        return "I read the skill, and did not follow it."
    steps = [step for step in STEP.findall(body) if conversation.has_shell or step[0] != "sh"]
    if len(outputs) >= len(steps):
        return "\n".join(filter(None, map(str.strip, outputs))) or "Done."
    kind, step = steps[len(outputs)]
    if kind == "mcp" and (call := MCP_CALL.fullmatch(step.strip())):
        return UseMcpTool(call[1], call[2], json_object(call[3]))
    return RunShell(step.strip())


def _choose(prompt: str, offered: Mapping[str, str]) -> str | None:
    """Returns the skill that the prompt names, or else the one that shares most words with it."""
    for name in offered:
        bare = re.escape(name.rpartition(":")[2])
        if re.search(rf"(?<!\S)[/$]{re.escape(name)}(?![\w/-])|(?<![\w-]){bare}\W? skill", prompt):
            return name
    asked, scores = _words(prompt), {}
    for name, description in offered.items():
        described = _words(description or name)  # Codex shows the name alone
        least = LEAST_SHARED_WORDS if description else 1
        if len(shared := asked & described) >= least:
            scores[name] = len(shared) / math.sqrt(len(described))
    return max(scores, key=lambda name: scores[name], default=None)


def _words(text: str) -> set[str]:
    words = re.findall(r"\w{3,}", text.lower())
    return {word.removesuffix("s") for word in words if not COMMON_WORD.fullmatch(word)}


def _compare(prompt: str) -> str | None:
    """The better submission is the one that meets more of the rubric's quoted phrases."""
    sections = dict(re.findall(r"^<(rubric|first|second)>\n(.*?)\n</\1>", prompt, re.DOTALL | re.MULTILINE))
    if len(sections) < 3:
        return None
    phrases = QUOTED.findall(sections["rubric"])
    first, second = (
        sum((phrase.lower() in sections[place].lower()) != bool(negated) for negated, phrase in phrases)
        for place in ("first", "second")
    )
    better = "tie"
    if first != second:
        better = "first" if first > second else "second"
    return json.dumps({"reason": f"They meet {first} and {second} of the phrases.", "better": better})


def _grade(prompt: str) -> str:
    """A check passes if its quoted phrases are in the evidence, and those after a "not" are not."""
    _, found, rest = prompt.partition("<checks>\n")
    if not found:
        return "Ready."
    checks, _, evidence = rest.partition("\n</checks>")
    verdicts = []
    for number, check in re.findall(r"^(\d+)\. (.*)$", checks, re.MULTILINE):
        wrong = [
            f'"{phrase}" {"is" if negated else "is not"} in the evidence.'
            for negated, phrase in QUOTED.findall(check)
            if (phrase.lower() in evidence.lower()) == bool(negated)
        ]
        verdicts.append({"id": int(number), "passed": not wrong, "evidence": " ".join(wrong) or "As quoted."})
    return json.dumps({"checks": verdicts})
