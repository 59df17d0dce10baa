"""What attempts say to the gate: the marks that each got, and what their faults mean."""

from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum

from caliper_ci.faults import FaultKind
from caliper_ci.model import BASE, HEAD, Attempt, Outcome, Task

NOT_THE_AGENTS_RUN = (FaultKind.JUDGE, FaultKind.BROKEN_ASSERT)
SAME_NEXT_TIME = (FaultKind.ABORT, FaultKind.OVERFLOW)
FINISHED = (Outcome.PASS, Outcome.TASK_FAIL, Outcome.NOT_CHECKED)


class Metric(StrEnum):
    SUCCESS = "success"
    CHECKS = "checks"
    ACTIVATION = "activation"


def metrics_of(task: Task) -> tuple[Metric, ...]:
    """The metrics that apply to a task. With one check, counting checks would only repeat success."""
    has = {
        Metric.SUCCESS: bool(task.checks),
        Metric.CHECKS: len(task.checks) > 1,
        Metric.ACTIVATION: task.trigger is not None,
    }
    return tuple(metric for metric, present in has.items() if present)


def count_of_marks(task: Task) -> int:
    return len(task.checks) + (task.trigger is not None)


def marks(task: Task, attempt: Attempt) -> list[bool]:
    """Whether each check passed, and last whether the right skills loaded, if the task says which should."""
    if attempt.outcome not in FINISHED or len(attempt.checks) < len(task.checks):
        return [False] * count_of_marks(task)
    passed = [result.passed for result in attempt.checks[: len(task.checks)]]
    if task.trigger:
        passed.append(bool(attempt.activation_passed))
    return passed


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
