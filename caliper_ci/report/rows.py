"""A result as rows of plain text, which the comment and the terminal each escape."""

import re
from collections import Counter
from collections.abc import Iterator

from caliper_ci.gate.pair_outcomes import Metric
from caliper_ci.model import Baseline
from caliper_ci.report.numbers import MISSING, percent, points, relative, tokens
from caliper_ci.report.power import is_weak
from caliper_ci.report.task_names import shown_name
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
    Cause.DESCRIPTION: "the description of {skills}, which did not load",
    Cause.NEIGHBOUR: "the description of {skills}, which took the prompt",
    Cause.OVER_TRIGGERS: "the description of {skills}, which loaded when it should not",
    Cause.BODY: "the body of {skills}, which did load",
    Cause.TIMEOUT: "the body of {skills}, after which the agent ran out of time",
    Cause.UNFINISHED: "the change to {skills}, with which the agent did not finish",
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
        name = shown_name(self.task.name, self.task.prompt)
        if self.task.edit:
            name += f" ({self.task.edit})"
        return name

    @property
    def change(self) -> str:
        """The change in points, or briefly why there is none."""
        if self.task.status is Status.UNMEASURED or self.delta is None:
            # A result stores the reason only as a sentence, of which the first clause fits in a cell.
            return re.split("[:,]", self.task.note)[0] or MISSING
        if self.task.metric != Metric.SUCCESS:
            return f"{points(self.delta)} in {self.task.metric}"
        return points(self.delta)

    @property
    def cause(self) -> str:
        diagnosis = self.task.diagnosis
        if self.task.held_out:
            return "something that only held-out tasks test"
        if diagnosis and diagnosis.base_fails_alike:
            return "not this change, since the base fails alike"
        if diagnosis and diagnosis.cause is Cause.MODEL:
            return "the new model, since the skills are the same"
        if diagnosis and diagnosis.cause is Cause.UNFINISHED and not diagnosis.skills:
            return "the agent, which did not finish"
        if diagnosis is None or not diagnosis.skills:
            return "the task itself, since no skill loaded"
        return CAUSES[diagnosis.cause].format(skills=", ".join(diagnosis.skills))

    @property
    def on_the_base(self) -> str:
        if self.suite.baseline is Baseline.WITHOUT_SKILL:
            return "without the skill"
        return "on the old model" if self.suite.base_model else "on the base"

    @property
    def is_worse(self) -> bool:
        """Whether the task regressed, or fell in a suite that did, or is removed and has only failed."""
        task = self.task
        if task.status is Status.REGRESSED:
            return True
        if task.status is not Status.UNCONFIRMED or (self.delta or 0) >= 0:
            return False
        if self._is_lost():
            return True
        return self.suite.regressed and all(
            other.status is not Status.REGRESSED for other in self.suite.tasks
        )

    def _is_lost(self) -> bool:
        """A removed task gates nothing, so it needs no proof: the budget may have gone to the others."""
        base, head = self.task.base, self.task.head
        return self.suite.removed and base is not None and base.passed == base.usable and not head.passed

    @property
    def was_accepted(self) -> bool:
        """Whether it is what a maintainer let through: it got worse, or never passed."""
        never_passed = self.task.head.usable > 0 and not self.task.head.passed
        return self.suite.accepted is not None and (self.is_worse or (never_passed and self.is_news))

    @property
    def is_noise(self) -> bool:
        """Whether its counts differ by what chance can explain, and no verdict hangs on that."""
        # In a suite that regressed, the gate stops confirming after a few tasks.
        may_be_broken = self.suite.regressed and not self.task.head.passed and (self.delta or 0) <= 0
        return self.task.status is Status.UNCONFIRMED and not (may_be_broken or self.needs_explaining)

    @property
    def needs_explaining(self) -> bool:
        """Whether the task regressed, or is part of why its suite is red."""
        if self.task.diagnosis is None:
            return False
        if self.is_worse:
            return True
        missed = [bar for bar in self.suite.thresholds if bar.state is ThresholdState.MISSED]
        return any(bar.name.startswith("min_") or bar.bar == self.task.name for bar in missed)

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


def by_model(
    rows: list[TaskRow], news: list[TaskRow], models: list[str]
) -> Iterator[tuple[TaskRow, list[TaskRow | None]]]:
    """The tasks with news on any model, each as its worst row and then its row on every model."""
    grouped: dict[tuple[str, str], dict[str, TaskRow]] = {}
    for row in rows:
        grouped.setdefault((row.suite.spec, row.name), {})[row.suite.model] = row
    for key in dict.fromkeys((row.suite.spec, row.name) for row in news):
        yield next(iter(grouped[key].values())), [grouped[key].get(model) for model in models]


def label(result: Result, suite: SuiteResult) -> str:
    """A suite's skill, with its model if the run has several."""
    if any(other.model != suite.model for other in result.suites):
        return f"{suite.title} on {suite.model}"
    return suite.title


def _with_increase(text: str, increase: float | None) -> str:
    return text if increase is None else f"{text} ({relative(increase)})"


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
    rows = [row for row in task_rows(result) if not row.suite.removed]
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
        self.bar = figure(threshold.bar)
        if threshold.measured is None:
            self.measured = threshold.note
        elif threshold.note:
            self.measured = f"{figure(threshold.measured)} ({threshold.note})"
        else:
            self.measured = figure(threshold.measured)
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


def figure(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return f"{round(value * 100, 1) + 0.0:g}%"  # adding 0.0 turns -0.0 into 0.0
