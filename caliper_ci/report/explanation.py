"""The words that explain one failing task: which check, how often, and why."""

from collections.abc import Iterator
from typing import NamedTuple

from caliper_ci.report.escape import one_line
from caliper_ci.report.numbers import plural
from caliper_ci.report.rows import TaskRow
from caliper_ci.results.result import CheckTally, Share, Tally
from caliper_ci.text.shorten import listed

CHECK_CHARACTERS = 160
MAX_OTHER_CHECKS = 3


class Explanation(NamedTuple):
    what: str
    """As in `Newly fails “It is polite”`."""
    how_often: str
    other_checks: str

    @property
    def sentence(self) -> str:
        return self.what if self.what.endswith(".”") else f"{self.what}."


def explanation(row: TaskRow) -> Explanation:
    task, diagnosis = row.task, row.task.diagnosis
    assert diagnosis
    verb = "Newly fails" if row.is_worse else "Fails"
    named = next((check for check in task.checks if check.name == diagnosis.check), None)
    others = [check for check in task.checks if check is not named and _has_fallen(check)]
    also = f"Also lower: {listed([*map(quoted, others)], MAX_OTHER_CHECKS)}." if named and others else ""
    if named:
        return Explanation(
            f"{verb} {quoted(named)}", _how_often("It passed", named.base, named.head, row), also
        )
    if task.head.activation and task.head.activation.passed < task.head.activation.total:
        base = task.base.activation if task.base else None
        how_often = _how_often("They loaded", base, task.head.activation, row)
        return Explanation(f"{verb} to load the right skills", how_often, "")
    base = _successes(task.base) if task.base else None
    return Explanation(verb, _how_often("It passed", base, _successes(task.head), row), "")


def failing_checks(row: TaskRow) -> Iterator[tuple[str, str]]:
    """Each check that the head failed, with how often it passed, and the reason."""
    for check in row.task.checks:
        if check.head.passed < check.head.total:
            base = f", and {_fraction(check.base)} on the base" if check.base and check.base.total else ""
            yield f"{quoted(check)}: passed {_fraction(check.head)}{base}", check.reason


def check_name(check: CheckTally) -> str:
    """Caliper calls every judged check `expect`, so it is known by what it asks."""
    parts = [check.asks] if check.name == "expect" and check.asks else [check.name, check.asks]
    return ": ".join(filter(None, parts))


def quoted(check: CheckTally) -> str:
    if check.name == "assert":  # Caliper's one script for a task
        return "its assert script"
    return f"“{one_line(check_name(check), CHECK_CHARACTERS)}”"


def _has_fallen(check: CheckTally) -> bool:
    base, head = check.base, check.head
    return base is not None and base.passed * head.total > head.passed * base.total


def _successes(tally: Tally) -> Share:
    return Share(passed=tally.passed + tally.incomplete, total=tally.usable)


def _how_often(opening: str, base: Share | None, head: Share, row: TaskRow) -> str:
    if base is None or not base.total:
        return f"{opening} in {_attempts(head)}."
    return f"{opening} in {_attempts(base)} {row.on_the_base}, and in {_fraction(head)} now."


def _attempts(share: Share) -> str:
    return f"{share.passed} of {plural(share.total, 'attempt')}"


def _fraction(share: Share) -> str:
    return f"{share.passed} of {share.total}"
