"""What a change affects: the suites that it calls for, and the skills that it leaves untested."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from caliper_ci.changes.skill_change import SkillChange
from caliper_ci.errors import Problem
from caliper_ci.model import Baseline, File, Skill, Suite, Task, TaskEdit


@dataclass(frozen=True)
class AffectedSuite:
    """A suite that should run, with the skills of its base and of its head."""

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
    task_edits: Mapping[str, TaskEdit] = field(default_factory=dict)
    """By task name."""
    removed_tasks: tuple[Task, ...] = ()
    moved_from: str | None = None
    declared_urls: tuple[str, ...] = ()
    """The MCP servers that attempts may reach, since the user declares them and not the change."""
    unmoved_tasks: frozenset[str] = frozenset()
    """Names of the tasks whose outcome the change cannot move."""
    new_models: tuple[str, ...] = ()
    """If any are given, it runs on each of them, against the base on the model that each replaces."""

    @property
    def is_for_a_plugin(self) -> bool:
        return bool(self.head) and self.head[0].plugin is not None

    @property
    def has_the_bases_tasks(self) -> bool:
        """Whether it holds edited or removed tasks of an eval file, beside the suite that the head has."""
        return self.has_removed_tasks or TaskEdit.PROTECTED in self.task_edits.values()

    @property
    def has_removed_tasks(self) -> bool:
        return TaskEdit.REMOVED in self.task_edits.values()

    @property
    def configured_as(self) -> str:
        """The skill's folder before any move, so that the base's thresholds for it still apply."""
        return self.folder if self.moved_from is None else self.moved_from

    @property
    def folder(self) -> str:
        return self.suite.skills[0] if self.suite.skills else self.suite.path.rpartition("/")[0]


@dataclass(frozen=True)
class ReviewedSkill:
    """A changed skill, with what the checks of its files found and what it takes to load it."""

    change: SkillChange
    findings: tuple[Problem, ...]
    arms: AffectedSuite
    """It has no tasks."""
    original: Skill | None
    """Exactly as the base has it, if that has a sound one. The base's arm takes inert edits from the head."""
    project_grants: tuple[str, ...]
    """The permissions that all its users have."""

    @property
    def configured_as(self) -> str:
        return (self.change.before or self.change.after).folder


@dataclass(frozen=True)
class Impact:
    suites: tuple[AffectedSuite, ...] = ()
    reviewed: tuple[ReviewedSkill, ...] = ()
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
    unused: tuple[Problem, ...] = ()
    """Parts of edited or affected eval files that were not used."""
    other_tools: Mapping[str, str] = field(default_factory=dict)
    """The tool, by path, of affected eval files in formats that we do not run."""
    unknown_tasks: tuple[str, ...] = ()
    """Names in `must_pass` that no task which can run has."""
    errors: tuple[Problem, ...] = ()
    """Flaws that the change brought. Nothing runs until they are mended."""
    warnings: tuple[Problem, ...] = ()
