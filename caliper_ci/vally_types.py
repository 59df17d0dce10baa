"""The frozen types of the graders in a Vally suite. A `turn` counts from 0, and None is the whole run."""

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True)
class Pattern:
    """A JavaScript regular expression."""

    source: str
    flags: str = ""

    def __str__(self) -> str:
        return f"/{self.source}/{self.flags}"


@dataclass(frozen=True)
class Substring:
    text: str
    ignores_case: bool = False

    def __str__(self) -> str:
        return repr(self.text)


Needle = Pattern | Substring


@dataclass(frozen=True)
class AnswerGrader:
    """Passes if the agent answered at all."""

    turn: int | None = None


@dataclass(frozen=True)
class MessageGrader:
    needle: Needle
    wanted: bool
    only_the_last: bool
    turn: int | None = None


@dataclass(frozen=True)
class FileGrader:
    glob: str
    needle: Needle | None
    """With None, it is enough that a file exists."""
    wanted: bool


@dataclass(frozen=True)
class SkillGrader:
    """Skills go by the names that they are installed under."""

    required: tuple[str, ...]
    disallowed: tuple[str, ...]
    turn: int | None = None


@dataclass(frozen=True)
class CallMatch:
    """Which calls count. Tools and arguments go by the names that Copilot CLI gives them."""

    name: Pattern
    built_in: frozenset[str]
    """Copilot's own tools that the name matches. With none, it is about an MCP tool."""
    arguments: tuple[tuple[str, Pattern], ...] = ()
    all_arguments: Pattern | None = None
    least: int = 1
    is_final: bool = False

    def __str__(self) -> str:
        conditions = [f"{key} {pattern}" for key, pattern in self.arguments]
        if self.all_arguments:
            conditions.append(str(self.all_arguments))
        return f"{self.name} with {' and '.join(conditions)}" if conditions else str(self.name)


@dataclass(frozen=True)
class CallGrader:
    required: tuple[CallMatch, ...] = ()
    disallowed: tuple[CallMatch, ...] = ()
    sequence: tuple[CallMatch, ...] = ()
    turn: int | None = None


@dataclass(frozen=True)
class OutputRule:
    stream: str
    """`stdout` or `stderr`."""
    needle: Needle
    wanted: bool


@dataclass(frozen=True)
class CommandGrader:
    script: str
    seconds: float
    exit_code: int = 0
    env: tuple[tuple[str, str], ...] = ()
    output_rules: tuple[OutputRule, ...] = ()


class Quantity(StrEnum):
    SECONDS = "seconds"
    TOOL_CALLS = "tool calls"


@dataclass(frozen=True)
class LimitGrader:
    quantity: Quantity
    most: float
    turn: int | None = None


@dataclass(frozen=True)
class RubricItem:
    """Marks a judged check as one of the criteria that make up a `prompt` grader."""

    share: float
    """The share of those criteria that the grader needs."""


StaticGrader = (
    AnswerGrader | MessageGrader | FileGrader | SkillGrader | CallGrader | CommandGrader | LimitGrader
)

COPILOT_TOOLS = (
    *("skill", "bash", "view", "create", "edit", "grep", "glob", "task", "web_fetch", "web_search"),
    *("powershell", "apply_patch", "rg", "ask_user", "report_intent", "update_todo", "sql"),
    *("read_bash", "write_bash", "stop_bash", "list_bash", "read_agent", "list_agents"),
)
"""The tools that Copilot CLI has without an MCP server, on some system or for some model."""
