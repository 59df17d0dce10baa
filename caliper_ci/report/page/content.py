"""What the evidence page and the manifest are made from. Any job that compares arms can fill it in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from caliper_ci.results.result import Provenance


class Score(NamedTuple):
    """One arm's passes at a task. With partial credit, `passed` is a sum of shares."""

    passed: float
    attempts: int


class Interval(NamedTuple):
    delta: float
    low: float
    high: float


@dataclass(frozen=True)
class TaskScores:
    name: str
    before: Score | None
    after: Score
    status: str = ""
    metric: str = "success"


@dataclass(frozen=True)
class Comparison:
    """One suite on two arms, which are named as in the transcripts."""

    title: str
    spec: str
    before: str
    after: str
    tasks: Sequence[TaskScores]
    """Worst first: the page keeps this order, and cuts from the end. No other task's transcript is read."""


@dataclass(frozen=True)
class Evidence:
    headline: str
    footer: str
    scripted: bool
    provenance: Provenance
    comparisons: Sequence[Comparison] = ()
    overall: Mapping[str, Interval] = field(default_factory=dict)
    """By label, differences over many tasks, with their bootstrap intervals."""
    notes: Sequence[str] = ()
    skill_names: Sequence[str] = ()
    """Masked in the blind mode."""
    versions: Mapping[str, Any] = field(default_factory=dict)
    exclusions: Mapping[str, Any] = field(default_factory=dict)
