"""What a diff is asked to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from caliper_ci.config import Config
from caliper_ci.errors import ExitCode
from caliper_ci.repo.git import Remote
from caliper_ci.results.result import Acceptance, Result, Versus


@dataclass(frozen=True)
class Hold:
    """Plan, and spend nothing."""

    why: str
    exit_code: ExitCode = ExitCode.OK
    command: str = ""
    """The comment that would start the run."""


@dataclass(frozen=True)
class LiftRequest:
    skill: Path | str | None
    """A folder on disk. In a pull request, a name or folder, or None for the one skill that it changes."""
    checklist: Path | None = None
    baseline: str | None = None
    """The commit whose version of the skill stands in for having none."""
    calibrate: bool = False


@dataclass(frozen=True)
class Request:
    repo: Path
    base: str | None
    """None runs every suite of the head, alone."""
    head: str | None = None
    """None for the working tree."""
    flags: Mapping[str, Any] = field(default_factory=dict)
    """By config key. They beat the file."""
    specs: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    """With `specs`, narrows the run."""
    rehearse: bool = False
    lift: LiftRequest | None = None
    """Measure one skill against having none. `base` then only supplies the config."""
    versus: Versus | None = None
    """Compare two skills from anywhere, in place of two commits."""

    reported_head: str | None = None
    """The commit that a reader knows, when `head` is GitHub's test merge of it."""
    fork_point: str | None = None
    """Where the head left the base, if the clone is too shallow to tell."""
    remote: Remote = field(default_factory=Remote)
    head_only: bool = False
    from_a_stranger: bool = False
    """The head's author has no write access, so its code gets the strictest sandbox and no secret."""

    cache: Path | None = None
    writes_cache: bool = True
    fresh: bool = False
    """Read no attempt from the cache."""

    hold: Hold | None = None
    acceptances: Mapping[str, Acceptance] = field(default_factory=dict)
    """By suite key. Those suites do not run."""
    previous: Result | None = None
    """The last result on this pull request, which stands for the suites that do not run."""
    only_skill: str | None = None
    reruns: Mapping[str, int] = field(default_factory=dict)
    """By suite key, the comment that last asked for fresh attempts."""

    shards: int | None = None
    """Only plan, and split the plan this many ways."""
    shard: str | None = None
    merge: Path | None = None
    """Take the shards' results from this folder, in place of running."""

    @property
    def calibrates(self) -> bool:
        return self.lift is not None and self.lift.calibrate

    @property
    def keeps_a_stranger_offline(self) -> bool:
        """The base's `network` was chosen for the team's own code. Only the workflow can widen a fork's."""
        return self.from_a_stranger and self.flags.get("network", "none") == "none"

    def applied_to(self, config: Config) -> Config:
        config = config.overridden(self.flags)
        if self.from_a_stranger:
            config = config.model_copy(update={"sandbox": "docker", "pass_env": []})
        if self.keeps_a_stranger_offline:
            config = config.model_copy(update={"network": "none", "network_allow": []})
        return config
