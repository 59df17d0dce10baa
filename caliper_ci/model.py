"""The frozen types that every layer shares."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from caliper_ci.errors import Problem
from caliper_ci.faults import CliError, Fault, FaultKind
from caliper_ci.plugin_types import Grader, Mock, PluginParts, RunRules
from caliper_ci.vally_types import CommandGrader, RubricItem, StaticGrader

BASE = "base"
HEAD = "head"
NO_SKILL = "none"
CHECKLIST = "checklist"
NO_ANSWER = "empty"
"""NO_SKILL, CHECKLIST and NO_ANSWER are control arms: they run beside base and head, and are never bet on."""
FETCHED = ".git-skills/"
"""With a name after it, this stands for the folder of a skill that the repository does not hold."""
IN_REPOSITORY = "$CALIPER_REPOSITORY/"
SCRIPTED_MODEL = "caliper-ci-rehearsal"
"""The name that the rehearsal server gives itself, by which reports know to say so."""
MAX_FILE_MIB = 100
"""The largest file that is installed with a skill. GitHub itself takes none larger."""
MAX_FILE_BYTES = MAX_FILE_MIB * 1024 * 1024


@dataclass(frozen=True)
class File:
    path: str
    """Relative, with forward slashes and no `..`."""
    content: bytes = field(repr=False)
    executable: bool = False


@dataclass(frozen=True)
class Skill:
    """One version of a skill, holding only the files that an agent may see.

    What a plugin holds beside its skills is one of these too, so that it is compared and cached alike.
    """

    folder: str
    """Where the head has it. This identifies a skill on every arm, also across a move or a rename."""
    name: str
    """What the agent calls it, and the folder that it is installed in."""
    files: tuple[File, ...]
    """A path that starts with `../` is a shared file that the skill links to."""
    user_invocable: bool = True
    key: str = ""
    """A hash of its content, including files that a suite forbids. An inert edit leaves it alone."""
    description: str = ""
    """The text by which the agent chooses it. Empty if only a user can load it."""
    needs_paths: bool = False
    """Whether its front matter has `paths`, which hides it until the agent touches a matching file."""
    too_large: tuple[str, ...] = ()
    """Its files that are past the size limit, and so not among `files`."""
    watched: str = ""
    """A hash of the content under its `watch` paths, if it has any."""
    plugin: PluginParts | None = None
    """Set for a plugin. Its `folder` lies just below the plugin's root, so its paths start with `../`."""


@dataclass(frozen=True)
class Declaration:
    """An agent that is described by its command line. Its texts may hold placeholders such as `{model}`."""

    command: tuple[str, ...]
    skills_folder: str
    api: str = "openai"
    output: str = "text"
    env: tuple[tuple[str, str], ...] = ()
    files: tuple[tuple[str, str], ...] = ()
    """Files to write in the home folder, each as its path and its text."""
    package: str | None = None


@dataclass(frozen=True)
class Engine:
    backend: str
    model: str | None = None
    effort: str | None = None
    declaration: Declaration | None = None
    """The config's `agent`, for the `command` backend."""

    def __str__(self) -> str:
        model = f":{self.model}" if self.model else ""
        effort = f"@{self.effort}" if self.effort else ""
        return f"{self.backend}{model}{effort}"


class Api(StrEnum):
    """The style of a model provider's interface."""

    ANTHROPIC = "anthropic"
    OPENAI = "openai"


@dataclass(frozen=True)
class Endpoint:
    """Where an agent finds its model, with a token that is good for one attempt."""

    url: str
    token: str = field(repr=False)


@dataclass(frozen=True)
class Arm:
    """A named set of skills on one engine."""

    name: str
    engine: Engine
    skills: tuple[Skill, ...]


class Baseline(StrEnum):
    """What the head is compared with."""

    BASE = "base"
    WITHOUT_SKILL = "without_skill"
    SAME_SKILLS = "same_skills"
    """Only evals changed, so the head runs alone."""
    BROKEN = "broken"

    @property
    def is_run(self) -> bool:
        return self in (Baseline.BASE, Baseline.WITHOUT_SKILL)


class TaskEdit(StrEnum):
    """What a change did to a task."""

    NEW = "new"
    EDITED = "edited"
    PROTECTED = "protected"
    """The change edited or removed it, and it also runs as the base has it."""
    REMOVED = "removed"
    """The change removed it, and its skill or model changed too. It runs once more, and gates nothing."""


class CheckKind(StrEnum):
    JUDGED = "judged"
    SCRIPT = "script"
    CONTAINS = "contains"
    CONTAINS_ANY = "contains_any"
    LACKS = "lacks"
    MATCHES = "matches"
    NEVER_MATCHES = "never_matches"
    TOOL_USE = "tool_use"
    """Its operands are a pattern and a tool's name; either may be empty."""
    FILE_EXISTS = "file_exists"
    RUNS_SCRIPT = "runs_script"
    GRADER = "grader"
    """A grader, of `claude plugin eval` or Vally, that needs no judge. Its operand says what it asks."""


@dataclass(frozen=True)
class Check:
    name: str
    kind: CheckKind
    operands: tuple[str, ...]
    negated: bool = False
    """Whether it passes when its kind would fail."""
    file: str = ""
    """The file whose content it is about, if it is not about the answer."""
    weight: float = 1
    grader: Grader | StaticGrader | RubricItem | None = None
    needs_plugin: bool = False
    """Whether an arm without the plugin could only fail it, so that it would flatter a comparison."""


@dataclass(frozen=True)
class Trigger:
    """Which skills, by folder, a prompt has to load and which it must leave alone."""

    required: frozenset[str]
    forbidden: frozenset[str]


@dataclass(frozen=True)
class Input:
    """A file that the working folder starts with: one from the repository, or inline content."""

    path: str
    source: str | None = None
    content: bytes = b""


@dataclass(frozen=True)
class PastTurn:
    """Part of a conversation that the agent takes up, as if it had happened."""

    by_user: bool
    text: str
    shell: tuple[tuple[str, str], ...] = ()
    """Commands with their output, which come before the text. They are shown and never run."""


@dataclass(frozen=True)
class McpServer:
    name: str
    transport: str
    command: tuple[str, ...] = ()
    """A word that starts with IN_REPOSITORY is a path from the repository's root."""
    url: str = ""
    values: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """Variables for a command, or headers for a URL."""
    files: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    checks: tuple[Check, ...] = ()
    trigger: Trigger | None = None
    setup: str | None = None
    cleanup: str | None = None
    inputs: tuple[Input, ...] = ()
    names: str | None = None
    """The folder of the skill that the agent is told to use. With None, it has to choose."""
    reference: str = ""
    """What the author expects, as background for the judge."""
    history: tuple[PastTurn, ...] = ()
    follow_ups: tuple[str, ...] = ()
    """What the user says next, each once the agent has answered. The checks grade the whole conversation."""
    lost_checks: tuple[str, ...] = field(default=(), compare=False)
    """What its file may mean as checks, and we cannot grade. Such a task runs, and never counts as passed."""
    rules: RunRules | None = None
    """Set for a case of `claude plugin eval`."""
    timeout: float | None = None
    env: tuple[tuple[str, str], ...] = ()
    """Like `timeout`, for a task that has no `rules`."""
    pass_score: float | None = None
    """The share of its checks' weight with which an attempt passes, if it need not pass them all."""
    mocks: tuple[Mock, ...] = ()
    support: frozenset[str] = frozenset()
    """The fixtures that its scaffold or its agent reads where they lie."""
    derived: bool = False
    """A probe that we made from another task's prompt. No floor applies to it."""
    made_from: "Task | None" = field(default=None, compare=False)
    """For a derived probe, that other task."""
    id: str = field(default="", compare=False)
    line: int | None = field(default=None, compare=False)
    file: str = field(default="", compare=False)
    """Where it is written, if that is not its suite's path."""
    kind: str = field(default="", compare=False)
    language: str = field(default="", compare=False)

    @property
    def is_probe(self) -> bool:
        """Whether activation is all that the task measures."""
        return not self.checks

    @property
    def is_judged(self) -> bool:
        return any(check.kind is CheckKind.JUDGED for check in self.checks)

    @property
    def time_limit(self) -> float | None:
        """The seconds that its file allows, if it says."""
        return self.rules.seconds if self.rules else self.timeout

    def is_called(self, names: Collection[str]) -> bool:
        return not self.derived and (self.name in names or (self.id != "" and self.id in names))

    @property
    def starts_with_a_skill(self) -> bool:
        """Whether its history holds a `/name`, so that the agent has no need to load one."""
        return any(turn.by_user and turn.text.startswith("/") for turn in self.history)

    @property
    def asks_for_silence(self) -> bool:
        return self.trigger is not None and not self.trigger.required

    @property
    def code(self) -> str:
        """The text of its hooks and assert scripts."""
        scripts = [check.operands[0] for check in self.checks if check.kind is CheckKind.SCRIPT]
        scripts += [check.grader.script for check in self.checks if isinstance(check.grader, CommandGrader)]
        return "\n".join([self.setup or "", self.cleanup or "", *scripts])


@dataclass(frozen=True)
class Skip:
    """A case that cannot run. It is listed, and never passes."""

    name: str
    why: str
    """The cause alone, without the case's name."""
    problem: Problem
    is_flaw: bool
    """Whether the file is at fault, and not a setting or a limit of ours."""


@dataclass(frozen=True)
class GitSkill:
    """A skill from another repository. Its name is known only once it is fetched."""

    repo: str
    ref: str
    path: str
    line: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Suite:
    """An eval file of any format. Every path is relative to the repository."""

    path: str
    format: str
    tasks: tuple[Task, ...]
    skills: tuple[str, ...] = ()
    """Folders of the skills to install. The first is the one that the suite belongs to."""
    plugin_parts: tuple[str, ...] = ()
    """Folders of the plugins that it loads, and of all their skills. Any change to one can move it."""
    git_skills: tuple[GitSkill, ...] = ()
    fixtures: frozenset[str] = frozenset()
    """Files that tasks use. They come from the head on every arm."""
    answer_key: frozenset[str] = frozenset()
    """Files that say how tasks are graded. No attempt gets them."""
    extra_path: tuple[str, ...] = ()
    mcp_servers: tuple[McpServer, ...] = ()
    forbidden_patterns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    skipped: tuple[Skip, ...] = ()
    unused: tuple[Problem, ...] = field(default=(), compare=False)
    """The parts of its files that may hold a case, a check, a fixture or a turn, and were not used."""
    declares_neighbours: bool = True
    checks_first: bool = False
    """Whether its authors count checks passed, rather than tasks."""
    asks_for_customizations: bool = False
    """Whether a Caliper spec sets `user_customizations: true`."""

    @property
    def installed(self) -> tuple[str, ...]:
        """The folders of all that an attempt gets, starting with `skills`."""
        return tuple(dict.fromkeys((*self.skills, *self.plugin_parts)))

    @property
    def server_urls(self) -> tuple[str, ...]:
        return tuple(server.url for server in self.mcp_servers if server.url)


class Role(StrEnum):
    ASSISTANT = "assistant"
    TOOL_USE = "tool_use"
    TOOL_RESULT = "tool_result"
    USER = "user"
    """A follow-up. The first prompt is no turn."""


@dataclass(frozen=True)
class Turn:
    role: Role
    content: str = ""
    tool_name: str | None = None
    tool_input: Mapping[str, Any] | None = None
    by_subagent: bool = False


@dataclass(frozen=True)
class Usage:
    input: int
    output: int
    cache_read: int = 0
    cache_creation: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_creation


@dataclass(frozen=True)
class Transcript:
    turns: tuple[Turn, ...] = ()
    answer: str = ""
    skill_calls: frozenset[str] = frozenset()
    """Names that the agent loaded through its skill tool."""
    failed_skill_calls: Mapping[str, str] = field(default_factory=dict)
    """Names that failed to load through that tool, each with the error if the skill itself caused one."""
    skill_files_read: frozenset[str] = frozenset()
    skills_found: frozenset[str] | None = None
    """Names that the CLI says it can load, if it says."""
    plugins_found: frozenset[str] | None = None
    """Names of the plugins that the CLI says it has loaded, if it says."""
    plugin_errors: tuple[str, ...] = ()
    """Why a plugin did not load, or a part of one did not work."""
    hooks_fired: tuple[str, ...] = ()
    """As `EVENT:SUBJECT`, such as `PreToolUse:Write`."""
    events: tuple[str, ...] | None = ()
    """The CLI's own output lines, where graders will need them. None if there were too many to keep."""
    usage: Usage | None = None
    cost: float | None = None
    model: str | None = None
    subagent_models: tuple[str, ...] = ()
    cli_version: str | None = None
    error: CliError | None = None
    used_no_tokens: bool = False
    """Whether a CLI that counts tokens counted none."""
    subagent_failed: bool = False
    retry_seconds: float = 0.0
    """For how long the CLI says that it paused before making calls again."""
    files: tuple[File, ...] = ()
    """What the agent wrote, where a blind comparison will need it."""


class Preference(StrEnum):
    """Which attempt of a pair a blind judge preferred."""

    BASE = BASE
    HEAD = HEAD
    TIE = "tie"
    SPLIT = "split"
    """The judge's pick changed with the order."""


class Outcome(StrEnum):
    PASS = "pass"
    TASK_FAIL = "task_fail"
    CHEAT = "cheat"
    TIMEOUT = "timeout"
    NOT_CHECKED = "not_checked"
    INFRA_ERROR = "infra_error"
    JUDGE_ERROR = "judge_error"


@dataclass(frozen=True)
class CheckResult:
    name: str
    passed: bool
    evidence: str = ""


@dataclass(frozen=True)
class Attempt:
    """The result of one agent run. Its transcript is large, and goes straight to disk."""

    outcome: Outcome
    checks: tuple[CheckResult, ...] = ()
    loaded: tuple[str, ...] = ()
    """Folders of the skills that the agent loaded."""
    failed_to_load: tuple[str, ...] = ()
    """Folders of the skills that the agent asked for, but that did not load."""
    activation_passed: bool | None = None
    files_read: tuple[str, ...] = ()
    """The skills' files, as `FOLDER/PATH`, that a tool call named."""
    not_found: tuple[str, ...] = ()
    """Folders of installed skills that the CLI did not offer."""
    plugin_errors: tuple[str, ...] = ()
    """The parts of its plugins that did not load or could not run, in the CLI's words."""
    plugin_events: tuple[str, ...] = ()
    """The hooks that fired and the plugins' MCP tools that were called, as `EVENT:SUBJECT`."""
    reason: str = ""
    excerpt: str = ""
    fault: Fault | None = None
    breakdown: FaultKind | None = None
    """A fault that counts as a failure, because the other arm of its pair did not have it."""
    cleanup_fault: Fault | None = None
    unseen: tuple[str, ...] = ()
    """Evidence that the judge got only in part, or not at all."""
    refused: tuple[str, ...] = ()
    """The hosts that the box's network refused, if the attempt failed."""
    missing_commands: tuple[str, ...] = ()
    """The programs that it tried to start and the box lacks, if it failed."""
    agent_ran: bool = True
    cached: bool = False
    """Whether it came from the cache. Such an attempt can make a task suspect, but confirms no regression."""
    seconds: float = 0.0
    usage: Usage | None = None
    cost: float | None = None
    """Dollars, the judge's included."""
    model: str | None = None
    subagent_models: tuple[str, ...] = ()
    judge_model: str | None = None
    judge_throttled: bool = False
    cli_version: str | None = None
    preference: Preference | None = None
    """The blind comparison of its pair. Only the attempt that finished last carries it."""

    @property
    def usable(self) -> bool:
        """Whether it has a grade. A timeout has one: dropping it would hide a skill that loops."""
        return self.fault is None

    @property
    def passed(self) -> bool:
        if self.outcome is Outcome.NOT_CHECKED:
            return bool(self.activation_passed)
        return self.outcome is Outcome.PASS

    @property
    def is_flawless(self) -> bool:
        """A task with a `pass_score` or a rubric can pass although a check failed."""
        return self.passed and all(check.passed for check in self.checks)

    @property
    def checks_passed(self) -> int:
        return sum(check.passed for check in self.checks)
