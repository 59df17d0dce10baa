"""Decides whether an attempt's checks add up to a pass. Only Vally's suites can pass with one that failed."""

from collections.abc import Sequence

from caliper_ci.model import CheckResult, Task
from caliper_ci.vally_types import RubricItem

DIGITS = 9
"""Weights such as 1/3 do not add up exactly."""


def has_passed(task: Task, results: Sequence[CheckResult]) -> bool:
    graded = list(zip(task.checks, results, strict=True))
    if task.pass_score is not None:
        total = sum(check.weight for check in task.checks)
        earned = sum(check.weight for check, result in graded if result.passed)
        return round(earned / total if total else 0, DIGITS) >= task.pass_score
    rubrics: dict[RubricItem, list[bool]] = {}
    for check, result in graded:
        if isinstance(check.grader, RubricItem):
            rubrics.setdefault(check.grader, []).append(result.passed)
        elif not result.passed:
            return False
    return all(sum(met) / len(met) >= rubric.share for rubric, met in rubrics.items())
