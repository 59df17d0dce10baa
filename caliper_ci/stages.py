"""What the three stages hand over: `prepare` makes a Plan, and `measure` makes a Measurement of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from caliper_ci.changes.impact import AffectedSuite, Impact, ReviewedSkill
from caliper_ci.config import Config, Thresholds
from caliper_ci.errors import ExpectedError
from caliper_ci.gate.budget import Budget
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.grading.judge import Trial
from caliper_ci.model import BASE, HEAD, NO_ANSWER, NO_SKILL, Attempt, Baseline, Engine, Skill
from caliper_ci.results.changed_skills import ChangedSkill
from caliper_ci.results.config_change import ConfigChange
from caliper_ci.results.lift import Subject
from caliper_ci.results.result import Result, Setup, Shard, SuiteResult, Versus
from caliper_ci.runner.access import key_variable_of


@dataclass(frozen=True, kw_only=True)
class PlannedSuite(AffectedSuite):
    """A suite on one engine, with the settings that apply to it."""

    engine: Engine
    old_engine: Engine | None = None
    """What the base runs on, if the change moves to another model."""
    thresholds: Thresholds
    controls: Mapping[str, Skill | None]
    """The arms beside base and head. Each has a stand-in for the suite's own skill, or None."""
    held_out: frozenset[str]
    """Names of the tasks that no report may single out."""
    rubric: str
    """What a blind comparison judges by."""
    rubric_key: str
    """A hash of the rubric, or empty if nothing is compared blind."""
    fingerprint: str = ""
    """Set by a `rerun` command, so that a later run can tell whether this verdict still stands."""

    @property
    def arm_names(self) -> tuple[str, ...]:
        return (BASE, *self.controls, HEAD) if self.baseline.is_run else (*self.controls, HEAD)

    @property
    def arms(self) -> int:
        """The agent runs in a slot of a graded task that has every arm."""
        return len(set(self.arm_names) - {NO_ANSWER})

    @property
    def has_graded_task(self) -> bool:
        return any(task.checks for task in self.suite.tasks)

    @property
    def has_to_run(self) -> bool:
        """Whether it tests something that the change edits, so that a pass without it would mislead."""
        return not self.has_removed_tasks and (self.own_skill_changed or self.old_engine is not None)

    @property
    def own_skill_changed(self) -> bool:
        own = self.suite.plugin_parts if self.is_for_a_plugin else (self.folder,)
        return any(change.folder in own for change in self.changes)

    @property
    def arm_without_skill(self) -> str | None:
        if self.baseline is Baseline.WITHOUT_SKILL:
            return BASE
        return NO_SKILL if NO_SKILL in self.controls else None

    def engine_of(self, arm: str) -> Engine:
        return self.old_engine if self.old_engine and arm == BASE else self.engine

    def skills_of(self, arm: str) -> tuple[Skill, ...]:
        if arm == BASE:
            return self.base
        if arm == HEAD:
            return self.head
        stand_in, neighbours = self.controls[arm], self.head[1:]
        if self.is_for_a_plugin:
            neighbours = tuple(skill for skill in neighbours if skill.folder not in self.suite.plugin_parts)
        return (stand_in, *neighbours) if stand_in else neighbours


class LiftGoal(NamedTuple):
    subject: Subject
    calibrates: bool
    """Whether the run lists weak tasks and checks, in place of giving a verdict."""


@dataclass(frozen=True)
class Origin:
    """Where the arms' files came from."""

    root: Path
    checkouts: tuple[Path, ...]
    """Folders that hold the answers, and that no attempt may see."""
    command: tuple[str, ...] = ()
    """The words after `caliper-ci` that would compare the same files again."""
    base: str | None = None
    head: str | None = None
    """The commits, as a reader knows them."""
    lift: LiftGoal | None = None
    versus: Versus | None = None
    has_fetched_code: bool = False
    """Whether a skill or its evals came from a URL."""
    comment_template: str | None = None
    config_changes: tuple[ConfigChange, ...] = ()


@dataclass(frozen=True)
class Settled:
    """Suites that need not run, since a maintainer accepted them or an earlier verdict stands.

    They count when the 5% chance of a false alarm is divided among suites.
    """

    planned: tuple[PlannedSuite, ...] = ()
    results: tuple[SuiteResult, ...] = ()
    setup: Setup | None = None
    """How they were measured, if they were."""
    standing: Result | None = None
    """The earlier result, if a verdict of its stands. What it did not test is still not tested."""


class ShardPlan(NamedTuple):
    shard: Shard
    budget_share: float
    """This shard's part of the attempts and the money. The parts of all shards add up to 1."""
    compared_in_all: int
    """How many suites the whole plan compares. Each brings its shard an equal part of the 5%."""


@dataclass(frozen=True)
class Plan:
    suites: tuple[PlannedSuite, ...]
    """The suites to run, once for each engine."""
    impact: Impact
    origin: Origin
    config: Config
    engines: tuple[Engine, ...]
    """Those of the head."""
    judge: Engine
    notes: tuple[str, ...]
    flags: Mapping[str, object]
    """The settings that the user gave as flags, which a command to reproduce a failure has to repeat."""
    cache: Path | None
    rehearse: bool
    from_a_stranger: bool
    settled: Settled = field(default_factory=Settled)
    shard: ShardPlan | None = None
    changed_skills: tuple[ChangedSkill, ...] = ()
    """What the free checks found, once they have run."""
    cautions: tuple[str, ...] = ()
    """Notes on what the run will not show, which even a green report keeps in sight."""
    budget_left: Budget | None = None
    """Set if an earlier part of the run has used some of the config's."""

    def our_folders(self, out: Path) -> list[Path]:
        """Where the run keeps its output and its cache, which no box may see."""
        return [folder.resolve() for folder in (out, self.cache) if folder]

    def untested_under(self, setting: str) -> list[ReviewedSkill]:
        """The changed skills that have no evals, and whose `untested` is this."""
        untested = (
            each for each in self.impact.reviewed if each.configured_as in self.impact.untested_folders
        )
        return [each for each in untested if self.config.for_skill(each.configured_as).untested == setting]

    @property
    def old_engines(self) -> tuple[Engine, ...]:
        return tuple(dict.fromkeys(planned.old_engine for planned in self.suites if planned.old_engine))

    @property
    def calibrates(self) -> bool:
        return self.origin.lift is not None and self.origin.lift.calibrates

    @property
    def declared_urls(self) -> list[str]:
        return [url for planned in self.suites for url in planned.declared_urls]

    @property
    def key_variables(self) -> tuple[str, ...]:
        """The variables that hold the keys of its agents and its judge."""
        variables = [key_variable_of(engine, self.config.pass_env) for engine in (*self.engines, self.judge)]
        return tuple(dict.fromkeys(filter(None, variables)))


class MeasuredSuite(NamedTuple):
    planned: PlannedSuite
    gate: SuiteGate
    """Holds every attempt of the suite, and the evidence that they add up to."""


@dataclass(frozen=True)
class Spent:
    attempts: int = 0
    dollars: float | None = None
    seconds: float = 0.0
    saved_attempts: int = 0
    saved_dollars: float | None = None
    """What the cache spared."""
    counted_attempts: int = 0
    """What counts against the budget: this run, and what it replayed of earlier ones."""
    counted_dollars: float = 0.0
    tokens: int | None = None
    is_estimate: bool = False
    faults: Mapping[str, int] = field(default_factory=dict)
    limit_reached: str | None = None
    """The config key of the budget that left work undone."""


@dataclass(frozen=True)
class Measurement:
    plan: Plan
    suites: Sequence[MeasuredSuite]
    spent: Spent
    budget: Budget
    isolation: str
    stopped_by: ExpectedError | None = None
    judge_trial: Trial | None = None
    notes: tuple[str, ...] = ()

    def attempts(self) -> Iterator[Attempt]:
        """Every attempt, also those of void draws."""
        for _, gate in self.suites:
            for log in gate.logs:
                for draw in (*log.draws, *log.void):
                    yield from draw.values()
