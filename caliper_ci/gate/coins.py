"""Tasks whose checks are coin flips, for playing the gate with no agent."""

import random
from collections.abc import Sequence
from functools import lru_cache

from caliper_ci.model import Attempt, Check, CheckKind, CheckResult, Outcome, Task

Rates = Sequence[Sequence[float]]
"""The pass rate of each check of each task."""


def coin_tasks(rates: Rates) -> list[Task]:
    return [Task(str(number), "", _checks(len(own))) for number, own in enumerate(rates)]


def flip(rates: Sequence[float], rng: random.Random) -> Attempt:
    """An attempt in which each check passes at its rate, whatever the others do."""
    return attempt_with(tuple([rng.random() < rate for rate in rates]))


@lru_cache(maxsize=4096)
def attempt_with(marks: tuple[bool, ...]) -> Attempt:
    results = tuple(CheckResult(str(number), passed) for number, passed in enumerate(marks))
    return Attempt(Outcome.PASS if all(marks) else Outcome.TASK_FAIL, results)


def _checks(count: int) -> tuple[Check, ...]:
    return tuple(Check(str(number), CheckKind.JUDGED, ("",)) for number in range(count))
