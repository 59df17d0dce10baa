"""What every source of arms gives the planner, and how a suite's arms are put together without a diff."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.impact import AffectedSuite, Impact
from caliper_ci.changes.load_skills import load_fixtures, load_skill
from caliper_ci.config import Config
from caliper_ci.model import Baseline, Engine, Skill, Suite
from caliper_ci.stages import Origin


@dataclass(frozen=True)
class Found:
    impact: Impact
    origin: Origin
    config: Config
    notes: tuple[str, ...]
    controls: Mapping[str, Skill | None] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()
    new_engines: Mapping[Engine, Engine] = field(default_factory=dict)
    """By the config's engine that each replaces."""
    base_chose_engines: bool = False
    cache_is_committed: bool = False
    only_fills_the_cache: bool = False


class Version(NamedTuple):
    """One version of a skill: the files that hold it, and its folder among them."""

    catalog: Catalog
    folder: str


@dataclass(frozen=True)
class Arms:
    """Arms that differ only in a suite's own skill. An arm whose version is None runs without it."""

    reason: str
    baseline: Baseline
    base: Version | None
    head: Version | None
    home: Catalog
    """Holds the neighbours."""

    def of(self, suite: Suite, evals: Catalog, declared_urls: tuple[str, ...]) -> AffectedSuite:
        """`evals` holds the suite's fixtures. `declared_urls` are the MCP servers that attempts may reach."""
        forbidden = suite.forbidden_patterns
        neighbours = tuple(load_skill(self.home, folder, folder, forbidden) for folder in suite.installed[1:])

        def skills(version: Version | None) -> tuple[Skill, ...]:
            if version is None:
                return neighbours
            # Tasks know a skill by its folder, so each version stands where the suite's own would.
            return (load_skill(version.catalog, version.folder, suite.skills[0], forbidden), *neighbours)

        return AffectedSuite(
            suite=suite,
            skill=self.head.catalog.skills[self.head.folder].name if self.head else suite.path,
            reason=self.reason,
            baseline=self.baseline,
            base=skills(self.base) if self.baseline.is_run else (),
            head=skills(self.head),
            fixtures=load_fixtures(evals, self.home, suite),
            declared_urls=declared_urls,
        )
