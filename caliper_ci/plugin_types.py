"""The frozen types of Claude Code plugins, of `claude plugin eval` cases, and of MCP mocks."""

from dataclasses import dataclass, field
from enum import StrEnum


@dataclass(frozen=True)
class Member:
    """A skill as part of a plugin."""

    folder: str
    """The folder that identifies the skill."""
    path: str
    """Its place, from the plugin's root."""
    name: str
    """What follows `PLUGIN:` when it is called. This is often not the name in its front matter."""


MCP_CALL = "mcp"


@dataclass(frozen=True)
class Starter:
    """A hook or an MCP server: code that the CLI runs, without the agent naming its files."""

    event: str
    """A hook's event, or MCP_CALL."""
    matcher: str
    """What the event has to be about: for a server, the start of its tools' names."""
    settings: str
    files: frozenset[str] = field(default=frozenset(), compare=False)


@dataclass(frozen=True)
class PluginParts:
    """What a plugin offers. Its paths are as in its `Skill`: they start with `../`."""

    members: tuple[Member, ...] = ()
    commands: tuple[tuple[str, str], ...] = ()
    agents: tuple[tuple[str, str], ...] = ()
    """Like `commands`, each as its name and its path."""
    servers: tuple[tuple[str, str], ...] = ()
    """Each MCP server's name, with its settings as JSON."""
    beyond_skills: tuple[str, ...] = ()
    """The kinds of parts, in words, that an agent without plugins does not get."""
    starters: tuple[Starter, ...] = ()
    settings_files: frozenset[str] = frozenset()
    """The manifest, and the files that declare hooks and servers."""


class Source(StrEnum):
    """The text that a grader looks at."""

    LAST_MESSAGE = "last_message"
    TRACE = "trace"
    FILES = "files"
    FILE = "file"
    MOCK_CALLS = "mock_calls"


@dataclass(frozen=True)
class Target:
    source: Source = Source.LAST_MESSAGE
    path: str = ""
    """For Source.FILE."""


@dataclass(frozen=True)
class CallPattern:
    tool: str
    input_match: str = ""
    """A JavaScript pattern for the call's input, as compact JSON."""


@dataclass(frozen=True)
class RegexGrader:
    pattern: str
    flags: str
    target: Target
    least: int
    most: int | None
    """The range in which the number of matches has to lie."""


@dataclass(frozen=True)
class ToolUsedGrader:
    call: CallPattern
    least: int
    most: int | None


@dataclass(frozen=True)
class ToolOrderGrader:
    before: CallPattern
    after: CallPattern


@dataclass(frozen=True)
class FileExistsGrader:
    glob: str
    exists: bool


@dataclass(frozen=True)
class JudgedGrader:
    """An `llm` grader or, with a reference, a `baseline` one. Its criteria are its check's operand."""

    target: Target
    reference: str = ""
    """The events of the run that this one has to be as good as."""


Grader = RegexGrader | ToolUsedGrader | ToolOrderGrader | FileExistsGrader | JudgedGrader


@dataclass(frozen=True)
class Mock:
    """An MCP tool with a fixed answer."""

    server: str
    """As it stands in the tool's full name: `plugin_demo_tracker` where it replaces a plugin's server."""
    tool: str
    answer: str
    is_error: bool = False
    expected: str = "{}"
    """What a call's input must be like, as a JSON object by dotted path."""
    listing: str = "{}"
    """The tool's description and input schema, as JSON."""
    files: tuple[tuple[str, str], ...] = ()
    """The texts that the answer may insert, by path."""

    @property
    def full_name(self) -> str:
        return f"mcp__{self.server}__{self.tool}"


@dataclass(frozen=True)
class RunRules:
    """How a `claude plugin eval` case wants its agent run."""

    max_turns: int
    seconds: float
    tools: tuple[str, ...] | None = None
    """The tools granted beside those that only read, as permission rules. With None, all are."""
    denied_tools: tuple[str, ...] = ()
    system_prompt: str = ""
    env: tuple[tuple[str, str], ...] = ()
    log: str = field(default="", repr=False)
    """A Claude Code conversation to resume."""
    readable: tuple[str, ...] = ()
    """Folders of the repository that the agent can read, at their own paths."""
