"""The `changed_skills` part of `result.json`: what is known of a skill with no evals and no key."""

from dataclasses import dataclass, replace
from enum import StrEnum

from caliper_ci.errors import Problem


@dataclass(frozen=True, kw_only=True)
class Acceptance:
    by: str
    reason: str


class LoadState(StrEnum):
    """What became of loading the head's version. The worst comes first."""

    BROKEN = "broken"
    """The change keeps it from loading, or from being listed."""
    NOT_IN_THE_BOX = "not_in_the_box"
    """It needs something that a user may well have."""
    HIDDEN = "hidden"
    """Its front matter now keeps the agent from choosing it."""
    AS_ON_THE_BASE = "as_on_the_base"
    """Neither version loads."""
    UNCHECKED = "unchecked"
    LOADS = "loads"


@dataclass(frozen=True, kw_only=True)
class Load:
    agent: str
    state: LoadState
    problem: Problem | None = None
    error: str = ""
    """In the CLI's own words. For `unchecked`, why there is no answer."""

    @property
    def warning(self) -> Problem | None:
        if self.problem and self.error:
            return replace(self.problem, cause=f"{self.problem.cause} It says: “{self.error}”")
        return self.problem


@dataclass(frozen=True, kw_only=True)
class Tokens:
    """Estimates. The base's is null for a new skill."""

    base: int | None
    head: int


@dataclass(frozen=True, kw_only=True)
class ChangedSkill:
    name: str
    folder: str
    key: str
    """A hash that stays the same until the skill changes."""
    description_tokens: Tokens
    body_tokens: Tokens
    findings: tuple[Problem, ...] = ()
    loads: tuple[Load, ...] = ()
    """One for each agent, if this job tried."""
    missed: tuple[str, ...] = ()
    """The settings under which it fails the check: `regressions` or `untested`."""
    accepted: Acceptance | None = None

    @property
    def is_broken(self) -> bool:
        return not self.accepted and any(load.state is LoadState.BROKEN for load in self.loads)

    @property
    def fails(self) -> bool:
        return bool(self.missed) and not self.accepted

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return (*filter(None, (load.warning for load in self.loads)), *self.findings)
