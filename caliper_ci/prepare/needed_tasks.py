"""Cuts a change's suites down to the tasks that it calls for, with notes on the rest."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from caliper_ci.changes.impact import Impact
from caliper_ci.changes.narrowing import NarrowedSuite, narrow
from caliper_ci.config import Config
from caliper_ci.prepare.task_names import held_out_names
from caliper_ci.report.left_out import tasks_left_out, tasks_removed
from caliper_ci.report.problems import HELD_OUT_TASK


def only_needed_tasks(impact: Impact, config: Config, specs: Collection[str]) -> tuple[Impact, list[str]]:
    """If `specs` are given, only they run. One of them that the change has no need of runs whole."""
    suites = []
    notes: list[str] = []
    for narrowed in narrow(impact.suites, config):
        is_asked_for = narrowed.whole.suite.path in specs
        if specs and not is_asked_for:
            continue
        if not narrowed.left_out or (is_asked_for and not narrowed.kept):
            suites.append(narrowed.whole)
            continue
        notes += _notes_on(narrowed, config)
        if narrowed.kept:
            suites.append(narrowed.to_run())
    return replace(impact, suites=tuple(suites)), notes


def _notes_on(narrowed: NarrowedSuite, config: Config) -> Iterator[str]:
    whole = narrowed.whole
    path, total = whole.suite.path, len(whole.suite.tasks)
    yield tasks_left_out(path, len(narrowed.left_out), total, skill_changed=bool(whole.changes))
    if whole.removed_tasks and not narrowed.kept:  # a suite that runs reports these in its own result
        hidden = held_out_names(whole, config)
        yield tasks_removed(
            path, [HELD_OUT_TASK if t.name in hidden else t.name for t in whole.removed_tasks]
        )
