"""The plan: what would run for a change, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from caliper_ci.changes.skill_change import SkillChange
from caliper_ci.errors import Problem
from caliper_ci.model import BASE, HEAD, NO_ANSWER, NO_SKILL, Baseline, Engine, File, Skill, Suite, Task


@dataclass(frozen=True)
class PlannedSuite:
    suite: Suite
    skill: str
    """The front matter's name of the skill that the suite belongs to."""
    reason: str
    baseline: Baseline
    base: tuple[Skill, ...]
    head: tuple[Skill, ...]
    fixtures: tuple[File, ...] = ()
    changes: tuple[SkillChange, ...] = ()
    """The changed skills that the suite installs."""
    task_edits: Mapping[str, str] = field(default_factory=dict)
    """`new`, `edited` or `protected`, by task name."""
    removed_tasks: tuple[Task, ...] = ()
    moved_from: str | None = None
    engine: Engine | None = None
    controls: Mapping[str, Skill | None] = field(default_factory=dict)
    """By arm, what stands in for the suite's own skill."""
    declared_urls: tuple[str, ...] = ()
    """Of MCP servers that attempts may reach, since the user declares them and not the change."""

    @property
    def arms(self) -> int:
        """The agent runs of one screening round of a task."""
        return 1 + self.baseline.is_run + len(self.controls.keys() - {NO_ANSWER})

    @property
    def arm_without_skill(self) -> str | None:
        is_base = self.baseline is Baseline.WITHOUT_SKILL
        return BASE if is_base else NO_SKILL if NO_SKILL in self.controls else None

    def measuring_lift(self) -> "PlannedSuite":
        needs_one = self.suite.skills and any(task.checks for task in self.suite.tasks)
        if needs_one and not self.arm_without_skill:
            return replace(self, controls={**self.controls, NO_SKILL: None})
        return self

    def skills_of(self, arm: str) -> tuple[Skill, ...]:
        if arm in (BASE, HEAD):
            return self.base if arm == BASE else self.head
        return tuple(filter(None, (self.controls[arm], *self.head[1:])))

    @property
    def is_protected(self) -> bool:
        return "protected" in self.task_edits.values()

    @property
    def configured_as(self) -> str:
        """The folder by which the base's config knows the skill, so that a move cannot shed its bar."""
        return self.folder if self.moved_from is None else self.moved_from

    @property
    def folder(self) -> str:
        return self.suite.skills[0] if self.suite.skills else self.suite.path.rpartition("/")[0]


@dataclass(frozen=True)
class Impact:
    suites: tuple[PlannedSuite, ...] = ()
    untested: tuple[str, ...] = ()
    """Names of changed skills that have no evals to run."""
    untested_folders: tuple[str, ...] = ()
    """The same skills, as the base's config knows them."""
    deleted: tuple[str, ...] = ()
    inert: tuple[str, ...] = ()
    """Names of skills changed only in `metadata`, `license` or trailing white space."""
    moved: Mapping[str, str] = field(default_factory=dict)
    """New folders by old."""
    removed_suites: tuple[str, ...] = ()
    skipped: tuple[Problem, ...] = ()
    """Cases of affected suites that cannot run."""
    other_tools: Mapping[str, str] = field(default_factory=dict)
    """The tool, by path, of affected eval files in formats that we do not run."""
    unknown_tasks: tuple[str, ...] = ()
    """Names in `must_pass` that no task which can run has."""
    errors: tuple[Problem, ...] = ()
    """Flaws that the change brought. Nothing runs until they are mended."""
    warnings: tuple[Problem, ...] = ()
