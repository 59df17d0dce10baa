"""What one pair of attempts says: which arm did better on each metric, and what its faults mean."""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum, StrEnum

from caliper_ci.faults import FaultKind
from caliper_ci.model import BASE, HEAD, Attempt, Outcome, Task

NOT_THE_AGENTS_RUN = (FaultKind.JUDGE, FaultKind.BROKEN_ASSERT)
SAME_NEXT_TIME = (FaultKind.ABORT, FaultKind.OVERFLOW)


class Metric(StrEnum):
    SUCCESS = "success"
    CHECKS = "checks"
    ACTIVATION = "activation"


class Move(Enum):
    LOSS = "the first did better"
    WIN = "the second did better"
    BOTH_PASSED = "both passed"
    BOTH_FAILED = "both failed"


Moves = dict[Metric, Move]


def metrics_of(task: Task) -> tuple[Metric, ...]:
    """The metrics that apply to a task. With one check, counting checks would only repeat success."""
    has = {
        Metric.SUCCESS: bool(task.checks),
        Metric.CHECKS: len(task.checks) > 1,
        Metric.ACTIVATION: task.trigger is not None,
    }
    return tuple(metric for metric, present in has.items() if present)


def score(attempt: Attempt, metric: Metric) -> int:
    if metric is Metric.SUCCESS:
        return attempt.passed
    return attempt.checks_passed if metric is Metric.CHECKS else bool(attempt.activation_passed)


def compare(first: Attempt, second: Attempt, metrics: tuple[Metric, ...]) -> Moves:
    moves = {}
    for metric in metrics:
        one, other = score(first, metric), score(second, metric)
        if one == other:
            moves[metric] = Move.BOTH_PASSED if one else Move.BOTH_FAILED
        else:
            moves[metric] = Move.LOSS if one > other else Move.WIN
    return moves


def blamed_on_one_arm(attempts: Mapping[str, Attempt]) -> dict[str, Attempt]:
    """The attempts, by arm, whose breakdown counts as a failure because the other arm finished.

    The rule is the same for base and head, so breakdowns that come by chance favour neither.
    """
    blamed = {}
    for arm, other_arm in ((BASE, HEAD), (HEAD, BASE)):
        attempt, other = attempts.get(arm), attempts.get(other_arm)
        if not (attempt and attempt.fault and attempt.fault.kind.is_breakdown):
            continue
        # A cached attempt shows how things were on another day.
        if other and other.usable and other.agent_ran and not other.cached:
            blamed[arm] = replace(
                attempt,
                outcome=Outcome.TASK_FAIL,
                fault=None,
                breakdown=attempt.fault.kind,
                activation_passed=None if attempt.activation_passed is None else False,
            )
    return blamed


def is_worth_repeating(attempts: Mapping[str, Attempt]) -> bool:
    """Whether running the agents of a void pair again could give it a verdict."""
    kinds = [attempt.fault.kind for attempt in attempts.values() if attempt.fault]
    if any(kind in NOT_THE_AGENTS_RUN for kind in kinds):
        return False
    return len(kinds) < len(attempts) or not all(kind in SAME_NEXT_TIME for kind in kinds)
