"""Tells why an inline command stopped a skill from loading: by its own flaw, or for what the box lacks."""

import re
from enum import Enum, auto
from typing import NamedTuple

from caliper_ci.specs.inline_commands import InlineCommand, inline_commands
from caliper_ci.specs.skill_md import SkillMd

FAILURE = re.compile(r"""command (permission check )?failed for pattern "(.*?`)":\s*(.*)""", re.DOTALL)
PLACEHOLDER = re.compile(r"\$\{?(?:ARGUMENTS(?:\[\d+\])?|\d+|CLAUDE_\w+|user_config\.\w+)\}?")
FROM_THE_USER = re.compile(r"\$\{?(ARGUMENTS|\d|user_config\.)")
SYNTAX_ERROR = re.compile(r"syntax error|unexpected EOF|bad substitution|(Syntax|Indentation)Error", re.I)
OWN_PATH = r"\$\{CLAUDE_(SKILL_DIR|PLUGIN_ROOT)\}/(?![^\s'\"]*node_modules/)[^\s:'\"]+"
OWN_FILE_FAILED = re.compile(
    rf"{OWN_PATH}['\"]?: (\[Errno \d+\] )?(No such file|Permission denied)|Cannot find module '{OWN_PATH}"
)
LACK = re.compile(
    r"not (be )?found|no such|no module|cannot (find|open|access|connect)|could(n't| not)|unable to|missing"
    r"|not (installed|set|available|configured|logged|authenticated|a git)|does(n't| not) exist"
    r"|\bno \w+ found|unbound variable|KeyError|ENOENT|required|\bfatal:|^error: .*(remote|branch|ref)"
    r"|resolve|network|connect|proxy|tunnel|fetch failed|timed? ?out|\b40[13]\b|log ?in\b",
    re.IGNORECASE | re.MULTILINE,
)
SELF_CONTAINED = re.compile(r"((echo|printf|true|false|exit)\b([^;&|$<]|>&\d)*([;&|]{1,2}\s*)?){1,20}")
"""A command that looks at nothing around it, and so ends alike everywhere."""


class Why(Enum):
    QUOTED = auto()
    """It was meant as text or as an example."""
    REFUSED = auto()
    """It needs an approval, which the CLI cannot ask for while it loads."""
    FLAWED = auto()
    LACKING = auto()


class FailedCommand(NamedTuple):
    why: Why
    source: InlineCommand | None


def explain(error: str, skill: SkillMd) -> FailedCommand:
    failure = FAILURE.search(error)
    was_refused, pattern, output = failure.groups() if failure else ("", "", error)
    source = _source_of(pattern, skill)
    if source and (source.is_in_a_span or (source.is_in_a_block and was_refused)):
        return FailedCommand(Why.QUOTED, source)
    if was_refused:
        return FailedCommand(Why.REFUSED, source)
    return FailedCommand(Why.LACKING if _is_for_a_lack(output, source) else Why.FLAWED, source)


def _is_for_a_lack(output: str, source: InlineCommand | None) -> bool:
    if source and FROM_THE_USER.search(source.command):  # we give no arguments
        return True
    if source and SELF_CONTAINED.fullmatch(source.command[:500]):
        return False
    if SYNTAX_ERROR.search(output) or OWN_FILE_FAILED.search(output):
        return False
    # A test, a search or `2>/dev/null` fails in silence when what it looks for is not there.
    return bool(LACK.search(output)) or not output.replace("[stderr]", "").strip()


def _source_of(pattern: str, skill: SkillMd) -> InlineCommand | None:
    """The CLI quotes the command with its placeholders filled in."""
    ran = _without_blanks(pattern.strip("`!"))
    fitting = (each for each in inline_commands(skill.page) if _may_become(each.command, ran))
    return max(fitting, key=lambda each: len(PLACEHOLDER.sub("", each.command)), default=None)


def _may_become(command: str, ran: str) -> bool:
    first, *others = map(_without_blanks, PLACEHOLDER.split(command))
    if not others:
        return first == ran
    return ran.startswith(first) and all(part in ran for part in others)


def _without_blanks(text: str) -> str:
    return "".join(text.split())
