"""A suite's score in one run of all suites, as the cache and `result.json` hold it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class PastRun:
    date: str
    commit: str | None = None
    """Null for a working tree."""
    score: float
    """The share of checks passed where the suite's format counts checks, and else the success rate."""
    is_partial: bool = False
    """Whether the budget left some of its tasks out."""
    model: str
    served_models: tuple[str, ...] = ()
    cli_version: str | None = None
    skills: str
    tasks: str
    """Hashes that tell whether its skills, and its tasks, differ from another run's."""
