"""What one pair of attempts says, on each metric."""

from enum import Enum, StrEnum

from caliper_ci.model import Attempt, Task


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
