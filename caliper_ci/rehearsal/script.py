"""What the scripted model does. All of it follows from the text of prompt and skills."""

import json
import math
import re
from collections.abc import Callable, Mapping

from caliper_ci.documents.loose_json import json_object
from caliper_ci.rehearsal.conversation import Conversation, LoadSkill, Reply, RunShell, Say, UseMcpTool

STEP = re.compile(r"^```(sh|mcp)[ \t]*\r?\n(.*?)^```", re.DOTALL | re.MULTILINE)
MCP_CALL = re.compile(r"(\S+) (\S+)\s*(.*)", re.DOTALL)
QUOTED = re.compile(r"""(\b(?:not|never|no|without)\b[^"“.]*)?["“]([^"”]+)["”]""", re.IGNORECASE)
LEAST_SHARED_WORDS = 2
COMMON_WORDS = frozenset(
    [
        "about",
        "and",
        "any",
        "are",
        "ask",
        "asked",
        "can",
        "for",
        "from",
        "has",
        "have",
        "how",
        "into",
        "its",
        "not",
        "one",
        "our",
        "please",
        "skill",
        "that",
        "the",
        "their",
        "them",
        "then",
        "this",
        "use",
        "used",
        "user",
        "want",
        "what",
        "when",
        "which",
        "will",
        "with",
        "you",
        "your",
    ]
)


def next_reply(conversation: Conversation, slips: Callable[[], bool]) -> Reply:
    """`slips` says whether the model ignores its skill this time."""
    if not conversation.has_tools:
        return Say(_compare(conversation.prompt) or _grade(conversation.prompt))
    if conversation.forked_result is not None:
        return Say(conversation.forked_result.strip())
    body, outputs = conversation.loaded_body, conversation.shell_outputs
    if body is None:
        name = None if conversation.tried_loading else choose_skill(conversation.prompt, conversation.offered)
        return LoadSkill(name) if name else Say("No skill fits this request, so I did nothing.")
    if not outputs and slips():
        return Say("I read the skill, and did not follow it.")
    steps = STEP.findall(body)
    if len(outputs) < len(steps):
        kind, step = steps[len(outputs)]
        call = MCP_CALL.fullmatch(step.strip()) if kind == "mcp" else None
        return UseMcpTool(call[1], call[2], json_object(call[3])) if call else RunShell(step.strip())
    return Say("\n".join(filter(None, map(str.strip, outputs))) or "Done.")


def choose_skill(prompt: str, offered: Mapping[str, str]) -> str | None:
    for name in offered:
        if re.search(rf"(?<!\S)[/$]{re.escape(name)}(?![\w/-])|(?<![\w-]){re.escape(name)}\W? skill", prompt):
            return name
    asked, scores = _words(prompt), {}
    for name, description in offered.items():
        # Codex shows the name alone.
        described, least = (_words(description), LEAST_SHARED_WORDS) if description else (_words(name), 1)
        if len(shared := asked & described) >= least:
            scores[name] = len(shared) / math.sqrt(len(described))
    return max(scores, key=lambda name: scores[name], default=None)


def _words(text: str) -> set[str]:
    return {
        word.removesuffix("s") for word in re.findall(r"\w{3,}", text.lower()) if word not in COMMON_WORDS
    }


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
    better = "tie" if first == second else "first" if first > second else "second"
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
