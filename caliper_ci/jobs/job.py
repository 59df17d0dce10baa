"""A comparison to carry out: what to plan, and how much of the plan to run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from caliper_ci.prepare.request import Request
from caliper_ci.results.changed_skills import Acceptance
from caliper_ci.results.result import Result
from caliper_ci.verdict.exit_code import Hold


class Sharding(NamedTuple):
    """This job's step in a sharded run. At most one is set."""

    split_into: int | None = None
    """Only plan, and split the plan this many ways."""
    shard: str | None = None
    """Run the shard with this id."""
    merge: Path | None = None
    """Run nothing, and join the shards' results in this folder."""


@dataclass(frozen=True)
class History:
    """What earlier runs and maintainers' comments have left on a pull request."""

    previous: Result | None = None
    acceptances: Mapping[str, Acceptance] = field(default_factory=dict)
    """By suite key. Those suites do not run."""
    reruns: Mapping[str, int] = field(default_factory=dict)
    """By suite key, the comment that last asked for fresh attempts."""


class RerunOf(NamedTuple):
    """A `/caliper rerun` command."""

    skill: str | None
    """None stands for every skill."""

    def covers(self, skill: str) -> bool:
        return self.skill in (None, skill)


@dataclass(frozen=True)
class Job:
    request: Request
    fresh: bool = False
    """Take no attempt from the cache."""
    writes_cache: bool = True
    hold: Hold | None = None
    sharding: Sharding = field(default_factory=Sharding)
    history: History = field(default_factory=History)
    rerun: RerunOf | None = None
    notes: tuple[str, ...] = ()
    """For the report, such as who asked for the run."""
