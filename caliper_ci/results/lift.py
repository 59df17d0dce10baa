"""The `lift` part of `result.json`."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class LiftVerdict(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    NO_LIFT = "NO_LIFT"
    INCONCLUSIVE = "INCONCLUSIVE"


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The skill that a lift verdict is about."""

    skill: str
    folder: str
    hash: str
    """SHA-256 over every file of the folder, its evals included."""
    checklist: str | None = None
    """The file of the checklist arm; null if that arm is missing."""


@dataclass(frozen=True, kw_only=True)
class ArmFigures:
    """Mean, median and variance are of the tasks' success rates."""

    mean: float
    median: float
    variance: float | None
    failure_rate: float
    tokens: float | None
    attempts: int


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The skill's success rate minus another arm's, with its 95% interval if there are two tasks or more."""

    lift: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, kw_only=True)
class LiftGroup:
    """The figures of some graded tasks. A null `model` or `task_type` stands for all of them."""

    model: str | None = None
    task_type: str | None = None
    tasks: int
    arms: dict[str, ArmFigures]
    over: dict[str, Estimate]
    """By the arm that the skill is compared with."""


@dataclass(frozen=True, kw_only=True)
class Triggering:
    model: str
    language: str | None = None
    precision: float | None
    recall: float | None


@dataclass(frozen=True, kw_only=True)
class Calibration:
    pass_without_skill: tuple[str, ...] = ()
    never_load: tuple[str, ...] = ()
    pass_on_empty_answer: tuple[str, ...] = ()
    never_pass: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    attempt_seconds: float | None = None
    attempt_cost: float | None = None


@dataclass(frozen=True, kw_only=True)
class Lift:
    verdict: LiftVerdict | None
    """Null for a calibration."""
    subject: Subject | None = None
    reasons: tuple[str, ...] = ()
    label: Literal["stable", "experimental"] | None = None
    failed_gates: tuple[str, ...] = ()
    """What keeps the label from being `stable`."""
    groups: tuple[LiftGroup, ...] = ()
    """The first holds every agent and task."""
    triggering: tuple[Triggering, ...] = ()
    calibration: Calibration | None = None
