"""A suite's recent runs as a row: a small chart, each score with its commit, and where it fell."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from caliper_ci.report.numbers import percent
from caliper_ci.report.rows import label
from caliper_ci.results.result import Result
from caliper_ci.results.trend import PastRun
from caliper_ci.text.shorten import listed

BARS = "▁▂▃▄▅▆▇█"
TREND_HEADER = ("Suite", "Trend", "Recent runs, oldest first", "When it got worse")
LEAST_FALL = 0.1
"""A smaller step is not pointed out. No step is tested against noise."""
ROUNDING = 1e-6


class TrendRow(NamedTuple):
    suite: str
    chart: str
    runs: str
    fall: str


def trend_rows(result: Result) -> list[TrendRow]:
    """Suites that fell come first. There are none until some suite has run twice."""
    suites = [suite for suite in result.suites if suite.trend]
    if all(len(suite.trend) < 2 for suite in suites):
        return []
    rows = []
    for suite in suites:
        name = label(result, suite)
        if any(other.skill == suite.skill and other.spec != suite.spec for other in suites):
            name += f" ({suite.spec.rpartition('/')[2]})"
        chart = "".join(BARS[round(run.score * (len(BARS) - 1))] for run in suite.trend)
        rows.append(TrendRow(name, chart, " → ".join(map(_point, suite.trend)), _fall(suite.trend)))
    return sorted(rows, key=lambda row: not row.fall)


def _point(run: PastRun) -> str:
    part = ", some tasks" if run.is_partial else ""
    return f"{percent(run.score)} ({_commit(run)}{part})"


def _commit(run: PastRun) -> str:
    return run.commit[:7] if run.commit else "working tree"


def _fall(runs: Sequence[PastRun]) -> str:
    """The largest step down that the suite has not recovered from."""
    steps = [
        (before, after)
        for place, (before, after) in enumerate(pairwise(runs), 1)
        if before.score - max(later.score for later in runs[place:]) >= LEAST_FALL - ROUNDING
    ]
    if not steps:
        return ""
    before, after = max(reversed(steps), key=lambda step: step[0].score - step[1].score)
    scores = f"{percent(before.score)} to {percent(after.score)}"
    commits = f"between {_commit(before)} and {_commit(after)}"
    if before.commit == after.commit:
        commits = f"at {_commit(after)}"
    changes = list(_what_changed(before, after))
    cause = (
        f"Changed then: {listed(changes)}."
        if changes
        else "Nothing that we record changed, so it may be noise."
    )
    return f"Fell from {scores} on {after.date}, {commits}. {cause}"


def _what_changed(before: PastRun, after: PastRun) -> Iterator[str]:
    if before.skills != after.skills:
        yield "the skill"
    if before.tasks != after.tasks:
        yield "its tasks"
    if before.model != after.model:
        yield f"the model, to {after.model}"
    elif before.served_models != after.served_models:
        yield f"the model that answered, to {', '.join(after.served_models)}"
    if before.cli_version != after.cli_version:
        yield f"the agent's version, to {after.cli_version}"
    if before.is_partial or after.is_partial:
        yield "which tasks the budget reached"
