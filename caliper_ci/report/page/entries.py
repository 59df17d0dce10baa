"""The page's tasks, worst first over all suites, each with its own saved attempts."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from caliper_ci.model import BASE, HEAD
from caliper_ci.report.page.transcript import Saved
from caliper_ci.report.rows import TaskRow, label, task_rows
from caliper_ci.results.result import CheckTally, Result
from caliper_ci.store.out_folder import SavedAttempt

Read = Callable[[SavedAttempt], Saved]
Round = Mapping[str, SavedAttempt]
"""Attempts that ran together, by arm."""


class Entry(NamedTuple):
    """One task on one model."""

    anchor: str
    row: TaskRow
    skill: str
    """With the model, if the run has several."""
    is_bad_news: bool
    attempts: Sequence[SavedAttempt]

    @property
    def folder(self) -> str:
        """Where its transcripts are, or nothing if it has none."""
        return posixpath.dirname(self.attempts[0].path) if self.attempts else ""

    @property
    def checks(self) -> list[CheckTally]:
        """Those that fell the most come first."""
        return sorted(self.row.task.checks, key=lambda check: -check.fall)

    def rounds(self) -> list[Round]:
        """In the order in which they ran. A base that ran alone is put beside a head that did."""
        by_number: dict[int, dict[str, SavedAttempt]] = {}
        for saved in sorted(self.attempts, key=lambda saved: saved.pair):
            by_number.setdefault(saved.pair, {})[saved.arm] = saved
        lone_heads = [arms for arms in by_number.values() if arms.keys() == {HEAD}]
        lone_bases = [number for number, arms in by_number.items() if arms.keys() == {BASE}]
        for arms, number in zip(lone_heads, lone_bases, strict=False):
            arms |= by_number.pop(number)
        return list(by_number.values())


def entries_of(result: Result, attempts: Sequence[SavedAttempt]) -> list[Entry]:
    """An entry for every task that the result names. Whatever the page cuts, it cuts from the end."""
    by_task: dict[tuple[str, str, str], list[SavedAttempt]] = {}
    for saved in attempts:
        by_task.setdefault((saved.run.key, saved.run.model, saved.task), []).append(saved)
    labels = {id(suite): label(result, suite) for suite in result.suites}

    rows = task_rows(result)
    bad_news = {id(row) for row in rows if row.is_worse or row.needs_explaining}

    def urgency(row: TaskRow) -> tuple[bool, bool]:
        is_bad_news = id(row) in bad_news
        return is_bad_news, is_bad_news and not (row.suite.accepted or row.suite.only_informs)

    rows.sort(key=urgency, reverse=True)  # which is stable, so equals stay worst first
    return [
        Entry(
            anchor=f"task-{number}",
            row=row,
            skill=labels[id(row.suite)],
            is_bad_news=id(row) in bad_news,
            attempts=by_task.get((row.suite.key, row.suite.model, row.task.name), []),
        )
        for number, row in enumerate(rows, start=1)
    ]
