"""The changed skills' diffs. The page holds each once, however many tasks show it."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from caliper_ci.report.page.changed_words import Marked, mark_changes
from caliper_ci.report.rows import TaskRow
from caliper_ci.results.result import Result

OPEN_LINES = 30
MAX_LINES = 1000
FILE_HEADER = re.compile(r"^--- (.*)\n\+\+\+ \1\n(?=@@ )", re.MULTILINE)
KINDS = {"+": "added", "-": "removed", "@": "hunk"}


class Line(NamedTuple):
    kind: str
    text: Marked


class SkillDiff(NamedTuple):
    anchor: str
    skill: str
    text: str

    @property
    def is_long(self) -> bool:
        return self.text.count("\n") > OPEN_LINES

    def lines(self) -> tuple[list[Line], list[Line], int]:
        """The lines to show, those to fold, and how many are cut. SKILL.md comes first, to be spared."""
        _, *parts = FILE_HEADER.split(self.text)
        files = sorted(zip(parts[::2], parts[1::2], strict=True), key=lambda file: not _is_skill_md(file[0]))
        lines = []
        for name, hunks in files:
            lines += [Line("file", Marked(name)), *lines_of(hunks.removesuffix("\n"))]
        return lines[:OPEN_LINES], lines[OPEN_LINES:MAX_LINES], len(lines[MAX_LINES:])


class Diffs:
    def __init__(self, result: Result) -> None:
        texts = dict.fromkeys(text for own in result.diffs.values() for text in own)
        diffs = {text: SkillDiff(f"diff-{n}", _skill_of(text), text) for n, text in enumerate(texts, start=1)}
        self._by_spec = {spec: [diffs[text] for text in own] for spec, own in result.diffs.items()}

    def of_task(self, row: TaskRow) -> list[SkillDiff]:
        """Those of the skills that the task ran with: first any that took the blame, then its own."""
        blamed = row.task.diagnosis.skills if row.task.diagnosis else ()
        installed = self._by_spec.get(row.suite.spec, [])
        return sorted(installed, key=lambda diff: (diff.skill not in blamed, diff.skill != row.suite.skill))


def by_need(of_tasks: Iterable[Sequence[SkillDiff]]) -> list[SkillDiff]:
    """Every diff once. Each task's first goes before any task's second."""
    lists = list(of_tasks)
    ordered = [diff for own in lists for diff in own[:1]] + [diff for own in lists for diff in own[1:]]
    return list({diff.anchor: diff for diff in ordered}.values())


def lines_of(hunks: str) -> list[Line]:
    """Where lines were replaced one for one, the words that changed are marked."""
    runs = [
        [Line(kind, Marked(text)) for text in texts]
        for kind, texts in groupby(hunks.split("\n"), key=lambda text: KINDS.get(text[:1], "context"))
    ]
    for old, new in pairwise(runs):
        if (old[0].kind, new[0].kind) == ("removed", "added") and len(old) == len(new):
            for place, (was, now) in enumerate(zip(old, new, strict=True)):
                old[place], new[place] = _with_changes_marked(was, now)
    return [line for run in runs for line in run]


def _with_changes_marked(old: Line, new: Line) -> tuple[Line, Line]:
    was, now = mark_changes(old.text.before[1:], new.text.before[1:])
    if not (was.before + was.after).strip():  # the lines have nothing in common
        return old, new
    return (
        Line(old.kind, was._replace(before=f"-{was.before}")),
        Line(new.kind, now._replace(before=f"+{now.before}")),
    )


def _skill_of(diff: str) -> str:
    """A diff names each file by its skill and then its path."""
    return diff.removeprefix("--- ").partition("/")[0]


def _is_skill_md(name: str) -> bool:
    return name.endswith("/SKILL.md")
