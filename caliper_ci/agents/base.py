"""The seam between agent CLIs and the rest."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from caliper_ci.model import Api, Endpoint, Engine, File, McpServer, PastTurn, Skill, Transcript
from caliper_ci.system.process import Finished
from caliper_ci.text.shorten import clip

STDIO_MCP, HTTP_MCP, SSE_MCP = (f"{transport} MCP servers" for transport in ("stdio", "http", "sse"))
HISTORY = "history"
MAX_ARGUMENT_BYTES = 130_000
"""Linux refuses an argument of over 128 KiB."""


@dataclass(frozen=True)
class Package:
    """What we install, at the version that the tests ran."""

    name: str
    version: str
    installer: Literal["npm", "pip"] = "npm"
    least_node: tuple[int, int] | None = None
    helpers: tuple[tuple[str, str], ...] = ()
    """Programs that it needs on PATH, each with the package that provides it."""

    def __str__(self) -> str:
        return f"{self.name}{'@' if self.installer == 'npm' else '=='}{self.version}"


@dataclass(frozen=True)
class Call:
    engine: Engine
    prompt: str
    endpoint: Endpoint
    home: str
    """As the agent sees it."""
    judging: bool = False
    """Only an answer is wanted, so tools are off where the CLI allows."""
    mcp_servers: tuple[McpServer, ...] = ()
    history: tuple[PastTurn, ...] = ()
    reply_schema: Mapping[str, object] | None = None
    """The JSON Schema of a judge's answer, for a CLI that can ask for structured output."""


@dataclass(frozen=True)
class Launch:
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
    """A judge's prompt is then cut to MAX_ARGUMENT_BYTES."""
    user_settings: tuple[str, ...] = ()
    """Variables of `env` for which the user's own value wins."""


class Reader(Protocol):
    """Turns one run's output into a transcript, a line at a time so that memory stays bounded."""

    def feed(self, line: str) -> None: ...

    def skill_use(self) -> Transcript:
        """The skill calls and the reads of a SKILL.md so far, and nothing else."""

    def has_answered(self) -> bool:
        """Whether the agent has ended its turn. A CLI can live on while a background shell does."""

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript: ...


class Agent(Protocol):
    """Met by a plain module, or by a declaration."""

    @property
    def NAME(self) -> str: ...

    @property
    def EXECUTABLE(self) -> str: ...

    @property
    def SKILLS_FOLDER(self) -> str:
        """Under the home folder."""

    @property
    def EFFORTS(self) -> tuple[str, ...]: ...

    @property
    def FEATURES(self) -> tuple[str, ...]:
        """Which of a `Call`'s servers and history it passes on."""

    @property
    def PACKAGE(self) -> Package | None:
        """None if the user installs it."""

    def api(self, engine: Engine) -> Api | None:
        """None if the agent reaches only its maker's own service, which the key proxy cannot stand before."""

    def name_skill(self, skill: Skill, prompt: str) -> tuple[str, bool]:
        """A prompt that tells the agent to use the skill, and whether the CLI then loads it unseen."""

    def launch(self, call: Call) -> Launch: ...

    def reader(self) -> Reader: ...


def ask_for_skill(skill: Skill, prompt: str) -> tuple[str, bool]:
    """`name_skill` in plain words, which leaves the loading to the agent, where it can be seen."""
    return f"Use the {skill.name} skill. {prompt}", False


def as_argument(call: Call) -> str:
    """The prompt, for a CLI that takes it only as an argument. A judge's evidence is cut to fit."""
    prompt, limit = call.prompt.replace("\0", ""), MAX_ARGUMENT_BYTES
    while call.judging and len(prompt.encode(errors="replace")) > MAX_ARGUMENT_BYTES:
        limit = limit * 9 // 10
        prompt = clip(call.prompt.replace("\0", ""), limit)
    return prompt


def json_file(path: str, content: Mapping[str, object]) -> File:
    return File(path, json.dumps(content).encode())


def toml_file(path: str, settings: Mapping[str, object]) -> File:
    """Keys are dotted, and None is left out. JSON spells these simple values as TOML does."""
    lines = (
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in settings.items()
        if value is not None
    )
    return File(path, "".join(lines).encode(errors="replace"))
