"""What every source of arms gives the planner, and how a suite's arms are put together without a diff."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.impact import AffectedSuite, Impact
from caliper_ci.changes.load_skills import load_fixtures, load_skill
from caliper_ci.config import Config
from caliper_ci.model import Baseline, Skill, Suite
from caliper_ci.stages import Origin


@dataclass(frozen=True)
class Found:
    impact: Impact
    origin: Origin
    config: Config
    notes: tuple[str, ...]
    controls: Mapping[str, Skill | None] = field(default_factory=dict)
    config_is_the_bases: bool = False
    cache_is_committed: bool = False
    only_fills_the_cache: bool = False


class Version(NamedTuple):
    """One version of a skill: the files that hold it, and its folder among them."""

    catalog: Catalog
    folder: str


def with_arms(
    suite: Suite,
    reason: str,
    baseline: Baseline,
    *,
    base: Version | None,
    head: Version | None,
    home: Catalog,
    evals: Catalog,
    declared_by: Suite | None,
) -> AffectedSuite:
    """A suite whose arms differ only in its own skill. An arm whose version is None runs without it.

    `home` holds the suite's neighbours, and `evals` its fixtures. `declared_by` is the user's own version of
    the suite, if there is one, whose MCP servers attempts may reach.
    """
    forbidden = suite.forbidden_patterns
    neighbours = tuple(load_skill(home, folder, folder, forbidden) for folder in suite.skills[1:])

    def arm(version: Version | None) -> tuple[Skill, ...]:
        if version is None:
            return neighbours
        # Tasks know a skill by its folder, so each version stands where the suite's own would.
        return (load_skill(version.catalog, version.folder, suite.skills[0], forbidden), *neighbours)

    return AffectedSuite(
        suite=suite,
        skill=head.catalog.skills[head.folder].name if head else suite.path,
        reason=reason,
        baseline=baseline,
        base=arm(base) if baseline.is_run else (),
        head=arm(head),
        fixtures=load_fixtures(evals, home, suite),
        declared_urls=declared_by.server_urls if declared_by else (),
    )
