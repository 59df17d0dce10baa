"""`result.json`. Every report is a pure function of these types."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from caliper_ci import __version__
from caliper_ci.errors import ExitCode, Problem
from caliper_ci.model import Baseline, TaskEdit
from caliper_ci.results.changed_skills import Acceptance, ChangedSkill
from caliper_ci.results.config_change import ConfigChange
from caliper_ci.results.json_form import NOT_STORED
from caliper_ci.results.lift import Lift
from caliper_ci.results.trend import PastRun

FORMAT = 1


class Status(StrEnum):
    """What became of a task. The worst comes first."""

    REGRESSED = "regressed"
    UNMEASURED = "unmeasured"
    UNCONFIRMED = "unconfirmed"
    INCOMPLETE = "incomplete"
    """No worse on the checks that were graded, and its file has others that could not be."""
    IMPROVED = "improved"
    UNCHANGED = "unchanged"


class Cause(StrEnum):
    DESCRIPTION = "description"
    NEIGHBOUR = "neighbour"
    OVER_TRIGGERS = "over_triggers"
    BODY = "body"
    TIMEOUT = "timeout"
    UNFINISHED = "unfinished"
    """The agent broke down, or ran out of time with no skill loaded."""
    MODEL = "model"
    """The arms have the same skills, on different models."""


class Verdict(StrEnum):
    NOTHING_TO_RUN = "nothing_to_run"
    PASSED = "passed"
    WORSE = "worse"
    """A confirmed regression that no threshold turns into a failure."""
    ACCEPTED = "accepted"
    HELD = "held"
    """Planned, and not run yet."""
    FAILED = "failed"
    NOT_MEASURED = "not_measured"
    BAD_INPUT = "bad_input"
    CANCELLED = "cancelled"


@dataclass(frozen=True, kw_only=True)
class Share:
    passed: int
    total: int


@dataclass(frozen=True, kw_only=True)
class Tally:
    """One arm's attempts at one task, all together."""

    passed: int
    usable: int
    unusable: int
    timeouts: int = 0
    cached: int = 0
    """How many of the usable ones came from a baseline."""
    incomplete: int = 0
    """Attempts that failed no graded check, at a task that lost some. They are not among `passed`."""
    checks: Share | None = None
    weighted_checks: float | None = None
    """The passed share of the checks' weight. Null where they all weigh the same."""
    activation: Share | None = None
    tokens: float | None = None
    """The mean of an attempt; null where the agent gave no count."""
    seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    cause: Cause
    reason: str
    excerpt: str = ""
    skills: tuple[str, ...] = ()
    """The skills that the cause is about."""
    reproduce: str = ""
    check: str | None = None
    """The failing check that lost the most."""
    base_fails_alike: bool = False
    """If so, the change is not to blame, and `cause` only says where the task goes wrong."""
    related_change: str = ""
    """The part of the diff that shares the most words with it."""


@dataclass(frozen=True, kw_only=True)
class CheckTally:
    name: str
    base: Share | None
    head: Share
    asks: str = ""
    """The start of what the judge was asked, where the name does not say it."""
    reason: str = ""
    """Why it failed in one of the head's attempts."""

    @property
    def pass_rates(self) -> tuple[float, float]:
        """The base's and the head's. An arm that did not run failed nothing."""
        base, head = (arm.passed / arm.total if arm and arm.total else 1 for arm in (self.base, self.head))
        return base, head

    @property
    def fall(self) -> float:
        before, after = self.pass_rates
        return before - after


@dataclass(frozen=True, kw_only=True)
class TaskResult:
    name: str
    status: Status
    delta: float | None
    """Head's success rate minus base's. For a task with only `activates`, success is activation."""
    base: Tally | None
    """Null where the head ran alone, also for lack of budget."""
    head: Tally
    activation_delta: float | None = None
    checks_delta: float | None = None
    token_increase: float | None = None
    wall_increase: float | None = None
    metric: str = "success"
    """The metric that moved most, which reports show."""
    evidence: float | None = None
    """The task's own e-value."""
    line: int | None = None
    edit: TaskEdit | None = None
    note: str = ""
    diagnosis: Diagnosis | None = None
    prompt: str = ""
    """The start of the prompt."""
    checks: tuple[CheckTally, ...] = ()
    lost_checks: tuple[str, ...] = ()
    """What its file may mean as checks, and was not graded. Its deltas are of the checks that were."""
    held_out: int = 0
    """If not 0, this is no task, but the totals of that many held-out ones."""

    @property
    def size(self) -> int:
        return self.held_out or 1


@dataclass(frozen=True, kw_only=True)
class Rates:
    """Means over tasks, from attempts that were not chosen because of bad news."""

    success: float | None = None
    """It leaves out the tasks that lost a check."""
    checks: float | None = None
    """The passed share of the checks' weight."""
    activation: float | None = None
    precision: float | None = None
    """Of the attempts that loaded the suite's skill, the share that should have."""
    recall: float | None = None
    tasks: int = 0
    attempts: int = 0
    """How many of each the rates are taken from."""


class ThresholdState(StrEnum):
    MET = "met"
    MISSED = "missed"
    WARNED = "warned"
    ACCEPTED = "accepted"
    NOT_APPLICABLE = "not_applicable"
    UNMEASURED = "unmeasured"


@dataclass(frozen=True, kw_only=True)
class ThresholdResult:
    name: str
    bar: float | str
    measured: float | str | None
    state: ThresholdState
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class BlindComparison:
    """Planned pairs of graded tasks, by what decided them. It gates nothing."""

    rubric: str
    """A hash of the rubric and of the judge's instructions."""
    by_checks: int
    head: int
    base: int
    tie: int
    split: int
    """The judge's pick changed with the order."""
    unjudged: int


@dataclass(frozen=True, kw_only=True)
class NeededBudget:
    """What would give a weak run enough power."""

    attempts: int
    settings: dict[str, float] = field(default_factory=dict)
    """The limits that are too low for that, by config key, each with the value that would do."""


@dataclass(frozen=True, kw_only=True)
class SuiteResult:
    skill: str
    spec: str
    tasks: tuple[TaskResult, ...]
    reason: str = ""
    format: str = ""
    model: str = ""
    base_model: str = ""
    """What the base ran on, if the change moves to another model."""
    baseline: Baseline = Baseline.BASE
    regressed: bool = False
    """Whether the gate flagged the suite. It can be, with no one task to blame."""
    improved: bool = False
    """Whether the gate confirmed a gain. It tries only where that is asked for."""
    evidence: float | None = None
    power: float | None = None
    """The chance that this run would have caught one broken task. Null with no earlier version to compare."""
    needed_budget: NeededBudget | None = None
    """Null if the power is enough, or if no budget would make it so."""
    base: Rates | None = None
    head: Rates = Rates()
    delta: float | None = None
    lift: float | None = None
    """The head's success rate minus that of no skill, on graded tasks, if such an arm ran."""
    token_increase: float | None = None
    wall_increase: float | None = None
    thresholds: tuple[ThresholdResult, ...] = ()
    total_tasks: int = 0
    """More than `tasks` holds if the budget allowed only a sample."""
    removed_tasks: tuple[str, ...] = ()
    removed_prompts: dict[str, str] = field(default_factory=dict)
    """The start of the prompt of each of those whose name is only an id."""
    checks_first: bool = False
    skill_loaded: bool | None = None
    """Whether an attempt on the head loaded the suite's own skill. Null if none did, and none had to."""
    judge_unproven: bool = False
    """Whether it was graded by a judge that did not decide its trial."""
    key: str = ""
    """A hash that stays the same until one of the suite's skills changes."""
    fingerprint: str = ""
    """A hash of all that a `rerun` command's verdict depends on. Empty for any other verdict."""
    accepted: Acceptance | None = None
    blind: BlindComparison | None = None
    drafted: bool = False
    """Whether a model wrote its tasks for this run. It then has no thresholds, and cannot fail the check."""
    removed: bool = False
    """Whether its tasks are those that the change removes. It then cannot fail the check either."""
    trend: tuple[PastRun, ...] = ()
    """In a run of all suites with a cache: its recent runs, oldest first and with this one."""
    notes: tuple[str, ...] = ()

    @property
    def only_informs(self) -> bool:
        return self.drafted or self.removed

    @property
    def title(self) -> str:
        return f"{self.skill} (drafted)" if self.drafted else self.skill


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What was compared, and by what."""

    base: str = ""
    head: str | None = None
    """Null for the working tree."""
    model: str = ""
    judge_model: str = ""
    served_models: tuple[str, ...] = ()
    cli_version: str | None = None
    isolation: str = ""
    scripted: bool = False


@dataclass(frozen=True, kw_only=True)
class EarlierVerdict:
    """A red check on an earlier run of the same pull request."""

    head: str = field(metadata={"pattern": "^[0-9a-f]{7,64}$"})
    exit_code: ExitCode
    regressed: int = 0


@dataclass(frozen=True, kw_only=True)
class PlannedRun:
    skill: str
    spec: str
    reason: str
    format: str
    model: str
    base_model: str = ""
    key: str
    baseline: Baseline
    tasks: int
    sampled_tasks: int
    attempts: int
    power: float | None = None
    """As in a suite's result, for tasks that pass 95% of the time."""
    needed_budget: NeededBudget | None = None


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """What `plan` prints."""

    exit_code: ExitCode = ExitCode.OK
    suites: tuple[PlannedRun, ...] = ()
    untested: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    inert: tuple[str, ...] = ()
    removed_suites: tuple[str, ...] = ()
    skipped: tuple[Problem, ...] = ()
    unused: tuple[Problem, ...] = ()
    other_tools: dict[str, str] = field(default_factory=dict)
    attempts: int = 0
    """The attempts if nothing looks worse, as far as the budget allows. Suspects add to it."""
    max_attempts: int = 0
    max_cost: float = 0.0
    shards: tuple[str, ...] = ()
    cost: float | None = None
    """Their cost, at the prices of earlier runs in the cache."""
    minutes: float | None = None
    k: int = 0
    """The fewest attempts that the budget allows a task on each arm, and at least 1."""
    problems: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Waiting:
    """Why nothing has run yet, and what would."""

    why: str
    plan: Forecast
    command: str = ""


@dataclass(frozen=True, kw_only=True)
class Shard:
    number: int
    count: int
    plan: str
    suites: tuple[int, ...]
    """The places of its suites in the whole plan."""
    total_suites: int
    comment_template: str | None = None
    """The base's, for the `merge` command, which reads no repository."""


@dataclass(frozen=True, kw_only=True)
class Versus:
    """Two skills, each as its folder or URL was given. A is the base, and B the head."""

    a: str
    b: str


@dataclass(frozen=True, kw_only=True)
class Links:
    """Where a reader on GitHub finds more. Each is empty if it is not known."""

    run: str = ""
    manual: str = ""
    """The folder of our manual, at the version that ran."""


class Provenance(NamedTuple):
    """For the manifest alone: hashes do not compress, and a result has to fit in the comment's state."""

    protocol: dict[str, str]
    """By suite, the hash of its tasks, checks and fixtures."""
    skills: dict[str, dict[str, str]]
    """Hashes by arm, then by skill folder."""
    settings: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Result:
    format: int = FORMAT
    version: str = field(default_factory=lambda: __version__)
    exit_code: ExitCode
    verdict: Verdict
    attempts: int = 0
    """Agent runs paid for in this run."""
    cost: float | None = None
    tokens: int | None = None
    """All that passed the key proxy, the judge's included."""
    cost_is_estimate: bool = False
    """Whether some call's tokens were estimated, since its reply was cut or stated none."""
    seconds: float = 0.0
    saved_attempts: int = 0
    """Agent runs that the cache spared."""
    saved_cost: float | None = None
    suites: tuple[SuiteResult, ...] = ()
    changed_skills: tuple[ChangedSkill, ...] = ()
    setup: Setup = Setup()
    untested: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    inert: tuple[str, ...] = ()
    removed_suites: tuple[str, ...] = ()
    config_changes: tuple[ConfigChange, ...] = ()
    skipped: tuple[Problem, ...] = ()
    unused: tuple[Problem, ...] = ()
    """The parts of eval files that may hold a case, a check, a fixture or a turn, and were not used."""
    other_tools: dict[str, str] = field(default_factory=dict)
    """Eval files that were not run, with the tool that each is for."""
    unread_files: tuple[str, ...] = ()
    """Changed files of measured skills that no attempt on the head read."""
    read_files: tuple[str, ...] = ()
    faults: dict[str, int] = field(default_factory=dict)
    """Attempts that were voided, by what failed."""
    problems: tuple[Problem, ...] = ()
    """Why the exit code is 1 or 2."""
    warnings: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    """The notes that limit what a pass means. Reports never fold them."""
    unsettled: tuple[Problem, ...] = ()
    """What the budget left open. These are problems too, unless a regression was confirmed."""
    earlier: tuple[EarlierVerdict, ...] = ()  # stored empty; only a comment template sees it filled
    waiting: Waiting | None = None
    shard: Shard | None = None
    lift: Lift | None = None
    versus: Versus | None = None
    links: Links = Links()
    comment_template: str | None = field(default=None, metadata=NOT_STORED)
    provenance: Provenance | None = field(default=None, metadata=NOT_STORED)
    diffs: dict[str, tuple[str, ...]] = field(default_factory=dict, metadata=NOT_STORED)
    """For the evidence page: by eval file, a unified diff of each changed skill that it installs."""

    def acceptances(self) -> dict[Acceptance, list[str]]:
        """The names of the skills that each one covers."""
        covered = [(suite.accepted, suite.skill) for suite in self.suites]
        covered += [(skill.accepted, skill.name) for skill in self.changed_skills]
        found: dict[Acceptance, list[str]] = {}
        for acceptance, name in dict.fromkeys(covered):
            if acceptance:
                found.setdefault(acceptance, []).append(name)
        return found

    @property
    def never_loaded(self) -> list[str]:
        """The skills that had to load, and did not in any of their suites."""
        loaded = {suite.skill for suite in self.suites if suite.skill_loaded}
        unloaded = (
            suite.skill for suite in self.suites if suite.skill_loaded is False and not suite.accepted
        )
        return [skill for skill in dict.fromkeys(unloaded) if skill not in loaded]

    def count_unaccepted(self, status: Status) -> int:
        """Tasks of that status, outside the suites that a maintainer accepted."""
        return sum(task.status is status for s in self.suites if not s.accepted for task in s.tasks)
