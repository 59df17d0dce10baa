"""A result as rows of plain text, which the comment and the terminal each escape."""

import re
from collections import Counter
from dataclasses import dataclass

from caliper_ci.model import Baseline
from caliper_ci.report import numbers
from caliper_ci.report.escape import one_line
from caliper_ci.report.numbers import points
from caliper_ci.results.result import (
    Cause,
    Result,
    Status,
    SuiteResult,
    Tally,
    TaskResult,
    ThresholdResult,
    ThresholdState,
)

SYMBOLS = {
    Status.REGRESSED: "❌",
    Status.UNMEASURED: "⚠️",
    Status.UNCONFIRMED: "❔",
    Status.IMPROVED: "✅",
    Status.UNCHANGED: "⚪",
    ThresholdState.MISSED: "❌",
    ThresholdState.WARNED: "⚠️",
    ThresholdState.MET: "✅",
    ThresholdState.ACCEPTED: "✅",
    ThresholdState.NOT_APPLICABLE: "⚪",
}
CAUSES = {
    Cause.DESCRIPTION: "the description: {skills} did not load",
    Cause.NEIGHBOUR: "the description of {skills}, which took the prompt",
    Cause.OVER_TRIGGERS: "the description: {skills} loaded when it should not",
    Cause.BODY: "the body: {skills} loaded, and the task failed",
    Cause.TIMEOUT: "the body: {skills} loaded, and the agent ran out of time",
    Cause.UNFINISHED: "the change to {skills}: the agent did not finish",
}


@dataclass(frozen=True)
class TaskRow:
    suite: SuiteResult
    task: TaskResult

    @property
    def status(self) -> str:
        alone = self.suite.baseline is Baseline.SAME_SKILLS and self.task.status is Status.UNCHANGED
        return "head only" if alone else self.task.status

    @property
    def name(self) -> str:
        # An id such as 3 or E01 tells a reviewer nothing.
        is_id = re.search(r"(^|: )\D{0,5}\d+$", self.task.name)
        hint = f": {one_line(self.task.prompt, 50)}" if is_id and self.task.prompt else ""
        return self.task.name + hint + (f" ({self.task.edit})" if self.task.edit else "")

    @property
    def check(self) -> str | None:
        """The check to name. Caliper's `assert` and `expect` have no names of their own."""
        check = self.task.diagnosis.check if self.task.diagnosis else None
        return check if self.suite.checks_first else None

    @property
    def base(self) -> str:
        return _counts(self.task.base, self.task.metric) if self.task.base else "not run"

    @property
    def head(self) -> str:
        return _counts(self.task.head, self.task.metric)

    @property
    def delta(self) -> float | None:
        deltas = {"activation": self.task.activation_delta, "checks": self.task.checks_delta}
        return deltas.get(self.task.metric, self.task.delta)

    @property
    def change(self) -> str:
        if self.task.status is Status.UNMEASURED or self.delta is None:
            return self.task.note.partition(":")[0].partition(",")[0] or numbers.MISSING
        named = self.delta and self.task.metric != "success"
        return points(self.delta) + (f" in {self.task.metric}" if named else "")

    @property
    def cause(self) -> str:
        diagnosis = self.task.diagnosis
        if self.task.held_out:
            return "something that only held-out tasks test"
        if diagnosis and diagnosis.cause is Cause.UNFINISHED and not diagnosis.skills:
            return "the agent, which did not finish"
        if diagnosis is None or not diagnosis.skills:
            return "the task itself, since no skill loaded"
        return CAUSES[diagnosis.cause].format(skills=", ".join(diagnosis.skills))

    @property
    def is_news(self) -> bool:
        fails_alone = self.task.base is None and self.task.head.passed < self.task.head.usable
        return self.task.status is not Status.UNCHANGED or fails_alone

    @property
    def needs_explaining(self) -> bool:
        """Regressed, or part of why its suite is red."""
        if self.task.diagnosis is None or self.task.status is Status.REGRESSED:
            return self.task.diagnosis is not None
        missed = [bar for bar in self.suite.thresholds if bar.state is ThresholdState.MISSED]
        to_blame = any(bar.name.startswith("min_") or bar.bar == self.task.name for bar in missed)
        no_culprit = all(task.status is not Status.REGRESSED for task in self.suite.tasks)
        return to_blame or (self.suite.regressed and no_culprit and (self.delta or 0) < 0)

    @property
    def tokens(self) -> str:
        mean = self.task.head.tokens
        return _with_increase(f"{mean:,.0f}", self.task.token_increase) if mean is not None else "unavailable"

    @property
    def wall_time(self) -> str:
        mean = self.task.head.seconds
        return (
            _with_increase(f"{mean:.1f} s", self.task.wall_increase) if mean is not None else numbers.MISSING
        )

    def versus(self, metric: str) -> str:
        head = self.task.head
        if metric == "success" and self.suite.checks_first:
            metric = "checks"
        if (metric == "activation" and not head.activation) or (metric != "activation" and not head.checks):
            return numbers.MISSING
        counts = " → ".join(_counts(arm, metric) for arm in (self.task.base, head) if arm)
        return counts + (" checks" if metric == "checks" else "")


def task_rows(result: Result) -> list[TaskRow]:
    """Worst first, so that a cut never hides bad news."""
    rows = [TaskRow(suite, task) for suite in result.suites for task in suite.tasks]
    return sorted(
        rows, key=lambda row: (list(Status).index(row.task.status), not row.is_news, row.delta or 0)
    )


def by_model(rows: list[TaskRow], models: list[str]) -> list[tuple[TaskRow, list[TaskRow | None]]]:
    """The tasks with news on any model, each with its row on every model."""
    grouped: dict[tuple[str, str], dict[str, TaskRow]] = {}
    for row in rows:
        grouped.setdefault((row.suite.key, row.task.name), {})[row.suite.model] = row
    with_news = (cells for cells in grouped.values() if any(row.is_news for row in cells.values()))
    return [(next(iter(cells.values())), [cells.get(model) for model in models]) for cells in with_news]


def label(result: Result, suite: SuiteResult) -> str:
    several = any(other.model != suite.model for other in result.suites)
    return f"{suite.skill} on {suite.model}" if several else suite.skill


def _with_increase(figure: str, increase: float | None) -> str:
    return figure if increase is None else f"{figure} ({numbers.relative(increase)})"


def _counts(tally: Tally, metric: str) -> str:
    share = {"activation": tally.activation, "checks": tally.checks}.get(metric)
    passed, total = (share.passed, share.total) if share else (tally.passed, tally.usable)
    kinds = {"timed out": tally.timeouts, "void": tally.unusable, "cached": tally.cached}
    extras = [f"{count} {kind}" for kind, count in kinds.items() if count]
    return (f"{passed}/{total}" if total else numbers.MISSING) + (f" ({', '.join(extras)})" if extras else "")


def counts_line(result: Result) -> str:
    rows = task_rows(result)
    counts = Counter(row.status for row in rows) + Counter(row.task.edit for row in rows if row.task.edit)
    counts["removed"] = sum(len(suite.removed_tasks) for suite in result.suites)
    counts["skipped"] = len(result.skipped)
    return " · ".join(f"{count} {word}" for word, count in counts.items() if count)


@dataclass(frozen=True)
class ThresholdRow:
    skill: str
    threshold: ThresholdResult

    @property
    def state(self) -> str:
        return self.threshold.state.replace("_", " ")

    @property
    def bar(self) -> str:
        return _figure(self.threshold.bar)

    @property
    def measured(self) -> str:
        measured, note = self.threshold.measured, self.threshold.note
        return note if measured is None else _figure(measured) + (f" ({note})" if note else "")


def threshold_rows(result: Result) -> list[ThresholdRow]:
    rows = [ThresholdRow(label(result, suite), bar) for suite in result.suites for bar in suite.thresholds]
    order = ["missed", "unmeasured", "warned", "accepted", "met", "not_applicable"]
    return sorted(rows, key=lambda row: order.index(row.threshold.state))


def _figure(value: float | str) -> str:
    return value if isinstance(value, str) else f"{round(value * 100, 1) + 0.0:g}%"
