"""What each agent's module must provide, and helpers for writing one."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Protocol

from caliper_ci.agents.reading import EventReader
from caliper_ci.model import Api, Endpoint, Engine, File, McpServer, PastTurn, Skill
from caliper_ci.plugin_types import RunRules
from caliper_ci.text.shorten import clip

MAX_ARGUMENT_BYTES = 130_000  # Linux refuses an argument of over 128 KiB


class Feature(StrEnum):
    """Something that a spec can ask for and only some agents support."""

    STDIO_MCP = "stdio MCP servers"
    HTTP_MCP = "http MCP servers"
    SSE_MCP = "sse MCP servers"
    HISTORY = "history"
    FOLLOW_UPS = "follow-up turns"
    PLUGINS = "plugins"
    """With them go the tools, the trace and the settings that `claude plugin eval` cases speak of."""


@dataclass(frozen=True)
class Package:
    """The npm or PyPI package of an agent's CLI, pinned to the version that our tests run."""

    name: str
    version: str
    installer: Literal["npm", "pip"] = "npm"
    least_node: tuple[int, int] | None = None
    helpers: tuple[tuple[str, str], ...] = ()
    """Programs that it needs on PATH, each with the package that provides it."""

    def __str__(self) -> str:
        separator = "@" if self.installer == "npm" else "=="
        return f"{self.name}{separator}{self.version}"


@dataclass(frozen=True)
class Call:
    """One prompt for an agent, in terms that are the same for every CLI."""

    engine: Engine
    prompt: str
    endpoint: Endpoint
    home: str
    """The home folder's path inside the box."""
    judging: bool = False
    """Only an answer is wanted, so tools are off where the CLI allows."""
    mcp_servers: tuple[McpServer, ...] = ()
    history: tuple[PastTurn, ...] = ()
    reply_schema: Mapping[str, object] | None = None
    """The JSON Schema of a judge's answer, for a CLI that can ask for structured output."""
    plugins: tuple[str, ...] = ()
    """Their folders inside the box."""
    plugin_servers: tuple[str, ...] = ()
    """The MCP servers that those plugins start."""
    rules: RunRules | None = None
    has_follow_ups: bool = False
    """Whether the conversation has several prompts, so that the CLI has to keep it."""
    continues: bool = False
    """Whether this prompt follows an earlier one in the same box."""
    has_no_network: bool = False
    """Whether the box has none. Web search runs at the provider, so the CLI is told not to offer it."""
    only_granted: tuple[str, ...] | None = None
    """For the load check: run no hook, and with a new user's permissions and these, where the CLI has any."""


@dataclass(frozen=True)
class Launch:
    """How to start one CLI for a `Call`."""

    arguments: tuple[str, ...]
    env: Mapping[str, str]
    stdin: str = ""
    home_files: tuple[File, ...] = ()
    read_back: tuple[str, ...] = ()
    """Files under the home folder that the reader needs afterwards."""
    model: str | None = None
    """The model asked for, which is recorded if the CLI does not say which one answered."""
    states_version: bool = False
    """Whether the output says which version ran. If not, the CLI is asked once for each run."""
    export: str = ""
    """Python that runs in the box afterwards, to make the files of `read_back`."""
    prompt_is_argument: bool = False
    """Whether the prompt is on the command line, where a judge's is cut to MAX_ARGUMENT_BYTES."""
    user_settings: tuple[str, ...] = ()
    """Variables of `env` for which the user's own value wins."""


class Agent(Protocol):
    """An agent CLI: a plain module such as `pi`, or a `Declared` object."""

    NAME: str
    EXECUTABLE: str
    SKILLS_FOLDER: str
    """Where it looks for skills, under the home folder."""
    EFFORTS: tuple[str, ...]
    FEATURES: tuple[Feature, ...]

    @property
    def PACKAGE(self) -> Package | None:
        """None if the user installs the CLI."""

    def api(self, engine: Engine) -> Api | None:
        """Returns the API that it calls, or None if its calls cannot go through the key proxy."""

    def name_skill(self, skill: Skill, prompt: str) -> tuple[str, bool]:
        """Returns a prompt that asks for the skill, and whether the output will then hide its loading."""

    def launch(self, call: Call) -> Launch: ...

    def Reader(self, executable: str) -> EventReader:
        """The class that reads the output of one run."""


def ask_for_skill(skill: Skill, prompt: str) -> tuple[str, bool]:
    """A `name_skill` that asks in words. The agent then loads the skill with a tool call, which shows."""
    return f"Use the {skill.name} skill. {prompt}", False


def as_argument(call: Call) -> str:
    """Returns the prompt for a CLI that takes it only as an argument. A judge's evidence is cut to fit."""
    prompt, limit = call.prompt.replace("\0", ""), MAX_ARGUMENT_BYTES
    while call.judging and len(prompt.encode(errors="replace")) > MAX_ARGUMENT_BYTES:
        limit = limit * 9 // 10
        prompt = clip(call.prompt.replace("\0", ""), limit)
    return prompt


def json_file(path: str, content: Mapping[str, object]) -> File:
    return File(path, json.dumps(content).encode())


def toml_file(path: str, settings: Mapping[str, object]) -> File:
    """Writes dotted keys, leaving out those set to None. JSON spells these simple values as TOML does."""
    given = {key: value for key, value in settings.items() if value is not None}
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in given.items())
    return File(path, "".join(lines).encode(errors="replace"))
