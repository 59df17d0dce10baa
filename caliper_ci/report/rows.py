"""A result as rows of plain text, which the comment and the terminal each escape."""

import re
from collections import Counter
from collections.abc import Iterator

from caliper_ci.gate.pair_outcomes import Metric
from caliper_ci.report.escape import one_line
from caliper_ci.report.numbers import MISSING, percent, points, relative, tokens
from caliper_ci.report.power import is_weak
from caliper_ci.results.result import (
    Cause,
    Result,
    Share,
    Status,
    SuiteResult,
    Tally,
    TaskResult,
    ThresholdResult,
    ThresholdState,
)

STATUS_SYMBOLS = {
    Status.REGRESSED: "❌",
    Status.UNMEASURED: "⚠️",
    Status.UNCONFIRMED: "❔",
    Status.INCOMPLETE: "⚠️",
    Status.IMPROVED: "✅",
    Status.UNCHANGED: "⚪",
}
THRESHOLD_SYMBOLS = {
    ThresholdState.MISSED: "❌",
    ThresholdState.UNMEASURED: "⚠️",
    ThresholdState.WARNED: "⚠️",
    ThresholdState.ACCEPTED: "✅",
    ThresholdState.MET: "✅",
    ThresholdState.NOT_APPLICABLE: "⚪",
}
"""Thresholds are listed in this order, worst first."""
CAUSES = {
    Cause.DESCRIPTION: "the description: {skills} did not load",
    Cause.NEIGHBOUR: "the description of {skills}, which took the prompt",
    Cause.OVER_TRIGGERS: "the description: {skills} loaded when it should not",
    Cause.BODY: "the body: {skills} loaded, and the task failed",
    Cause.TIMEOUT: "the body: {skills} loaded, and the agent ran out of time",
    Cause.UNFINISHED: "the change to {skills}: the agent did not finish",
}


class TaskRow:
    """One task's cells."""

    def __init__(self, suite: SuiteResult, task: TaskResult) -> None:
        self.suite, self.task = suite, task
        self.symbol = STATUS_SYMBOLS[task.status]
        self.base = _counts(task.base, task.metric) if task.base else "not run"
        self.head = _counts(task.head, task.metric)
        self.tokens = _with_increase(tokens(task.head.tokens), task.token_increase)
        self.activation = self._base_to_head(Metric.ACTIVATION) if task.head.activation else MISSING
        self.check = None
        if task.diagnosis and suite.checks_first:  # Caliper's `assert` and `expect` have no names to show
            self.check = task.diagnosis.check
        deltas = {Metric.ACTIVATION.value: task.activation_delta, Metric.CHECKS.value: task.checks_delta}
        self.delta = deltas.get(task.metric, task.delta)
        fails_alone = task.base is None and task.head.passed < task.head.usable
        self.is_news = task.status is not Status.UNCHANGED or fails_alone

    @property
    def status(self) -> str:
        """The status in words, for display only."""
        if self.task.base is None and self.task.status is Status.UNCHANGED:
            return "head only"
        return self.task.status

    @property
    def name(self) -> str:
        name = self.task.name
        # An id such as 3 or E01 tells a reviewer nothing.
        if self.task.prompt and re.search(r"(^|: )\D{0,5}\d+$", name):
            name += f": {one_line(self.task.prompt, 50)}"
        if self.task.edit:
            name += f" ({self.task.edit})"
        return name

    @property
    def change(self) -> str:
        """The change in points, or briefly why there is none."""
        if self.task.status is Status.UNMEASURED or self.delta is None:
            # A result stores the reason only as a sentence, of which the first clause fits in a cell.
            return re.split("[:,]", self.task.note)[0] or MISSING
        if self.delta and self.task.metric != Metric.SUCCESS:
            return f"{points(self.delta)} in {self.task.metric}"
        return points(self.delta)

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
    def needs_explaining(self) -> bool:
        """Whether the task regressed, or is part of why its suite is red."""
        if self.task.diagnosis is None:
            return False
        if self.task.status is Status.REGRESSED:
            return True
        missed = [bar for bar in self.suite.thresholds if bar.state is ThresholdState.MISSED]
        to_blame = any(bar.name.startswith("min_") or bar.bar == self.task.name for bar in missed)
        no_culprit = all(task.status is not Status.REGRESSED for task in self.suite.tasks)
        return to_blame or (self.suite.regressed and no_culprit and (self.delta or 0) < 0)

    @property
    def wall_time(self) -> str:
        if self.task.head.seconds is None:
            return MISSING
        return _with_increase(f"{self.task.head.seconds:.1f} s", self.task.wall_increase)

    @property
    def success(self) -> str:
        if not self.task.head.checks:
            return MISSING
        if self.suite.checks_first:
            return f"{self._base_to_head(Metric.CHECKS)} checks"
        return self._base_to_head(Metric.SUCCESS)

    def _base_to_head(self, metric: Metric) -> str:
        return " → ".join(_counts(arm, metric) for arm in (self.task.base, self.task.head) if arm)


def task_rows(result: Result) -> list[TaskRow]:
    """A row for every task. The worst come first, so that a cut never hides bad news."""
    rows = [TaskRow(suite, task) for suite in result.suites for task in suite.tasks]
    statuses = list(Status)
    return sorted(rows, key=lambda row: (statuses.index(row.task.status), not row.is_news, row.delta or 0))


def by_model(rows: list[TaskRow], models: list[str]) -> Iterator[tuple[TaskRow, list[TaskRow | None]]]:
    """The tasks with news on any model, each as its worst row and then its row on every model."""
    grouped: dict[tuple[str, str], dict[str, TaskRow]] = {}
    for row in rows:
        grouped.setdefault((row.suite.key, row.task.name), {})[row.suite.model] = row
    for cells in grouped.values():
        own_rows = list(cells.values())
        if any(row.is_news for row in own_rows):
            yield own_rows[0], [cells.get(model) for model in models]


def label(result: Result, suite: SuiteResult) -> str:
    """A suite's skill, with its model if the run has several."""
    if any(other.model != suite.model for other in result.suites):
        return f"{suite.title} on {suite.model}"
    return suite.title


def _with_increase(figure: str, increase: float | None) -> str:
    return figure if increase is None else f"{figure} ({relative(increase)})"


def share_on(tally: Tally, metric: str) -> Share | None:
    """An arm's counts on checks or activation. None for success, which the tally itself counts."""
    shares: dict[str, Share | None] = {Metric.CHECKS: tally.checks, Metric.ACTIVATION: tally.activation}
    return shares.get(metric)


def _counts(tally: Tally, metric: str) -> str:
    share = share_on(tally, metric) or Share(passed=tally.passed, total=tally.usable)
    text = f"{share.passed}/{share.total}" if share.total else MISSING
    kinds = {"timed out": tally.timeouts, "void": tally.unusable, "cached": tally.cached}
    if metric == Metric.SUCCESS:
        kinds["incomplete"] = tally.incomplete
    extras = [f"{count} {kind}" for kind, count in kinds.items() if count]
    if metric == Metric.CHECKS and tally.weighted_checks is not None:
        extras.insert(0, f"{percent(tally.weighted_checks)} by weight")
    if extras:
        text += f" ({', '.join(extras)})"
    return text


def counts_sentence(result: Result) -> str:
    """How many tasks have each status, as in "1 regressed · 2 unchanged.", or nothing if there are none."""
    rows = task_rows(result)
    counts = Counter(row.status for row in rows) + Counter(row.task.edit for row in rows if row.task.edit)
    counts["removed"] = sum(len(suite.removed_tasks) for suite in result.suites)
    counts["skipped"] = len(result.skipped)
    parts = [f"{count} {word}" for word, count in counts.items() if count]
    return f"{' · '.join(parts)}." if parts else ""


class ThresholdRow:
    """One threshold's cells."""

    def __init__(self, skill: str, threshold: ThresholdResult, *, saw_too_little: bool = False) -> None:
        self.skill, self.threshold = skill, threshold
        self.symbol = THRESHOLD_SYMBOLS[threshold.state]
        if saw_too_little and threshold.name == "regressions" and threshold.state is ThresholdState.MET:
            self.symbol = "⚪"
        self.state = threshold.state.replace("_", " ")
        self.bar = _figure(threshold.bar)
        if threshold.measured is None:
            self.measured = threshold.note
        elif threshold.note:
            self.measured = f"{_figure(threshold.measured)} ({threshold.note})"
        else:
            self.measured = _figure(threshold.measured)
        # The headline already says how `regressions` stands.
        is_fine = threshold.state in (ThresholdState.MET, ThresholdState.NOT_APPLICABLE)
        self.needs_attention = not is_fine and threshold.name != "regressions"


def threshold_rows(result: Result) -> list[ThresholdRow]:
    rows = [
        ThresholdRow(label(result, suite), bar, saw_too_little=is_weak(suite))
        for suite in result.suites
        for bar in suite.thresholds
    ]
    order = list(THRESHOLD_SYMBOLS)
    return sorted(rows, key=lambda row: order.index(row.threshold.state))


def _figure(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return f"{round(value * 100, 1) + 0.0:g}%"  # adding 0.0 turns -0.0 into 0.0
