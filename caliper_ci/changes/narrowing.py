"""Leaves out the tasks that a change cannot move, unless a threshold or a changed skill needs them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from caliper_ci.changes.impact import AffectedSuite
from caliper_ci.config import Config, Thresholds
from caliper_ci.model import Task


class NarrowedSuite(NamedTuple):
    whole: AffectedSuite
    left_out: frozenset[str]
    """Names of tasks."""

    @property
    def kept(self) -> tuple[Task, ...]:
        return tuple(task for task in self.whole.suite.tasks if task.name not in self.left_out)

    def to_run(self) -> AffectedSuite:
        return replace(self.whole, suite=replace(self.whole.suite, tasks=self.kept))


class _Candidate(NamedTuple):
    suite_index: int
    task: Task


def narrow(suites: Sequence[AffectedSuite], config: Config) -> list[NarrowedSuite]:
    """Every suite, with what it can do without. That may be nothing, or all of its tasks."""
    left_out = []
    for affected in suites:
        bars = config.for_skill(affected.configured_as).thresholds
        needed = {task.name for task in _needed_by(bars, affected.suite.tasks)}
        left_out.append(set(affected.unmoved_tasks - needed))
    for folder, candidates in _tasks_by_changed_skill(suites).items():
        if witness := _task_to_show_loading(folder, candidates, left_out):
            left_out[witness.suite_index].discard(witness.task.name)
    return [NarrowedSuite(whole, frozenset(names)) for whole, names in zip(suites, left_out, strict=True)]


def _needed_by(bars: Thresholds, tasks: Collection[Task]) -> Iterator[Task]:
    """The tasks that must pass, and all that a floor is a mean over: a part of them has another mean."""
    graded = [task for task in tasks if not task.is_probe]
    yield from (task for task in tasks if task.is_called(bars.must_pass))
    if bars.min_activation is not None:
        yield from (task for task in tasks if task.trigger)
    if bars.min_checks is not None or bars.min_lift is not None:
        yield from graded
    if bars.min_success is not None:
        yield from graded or tasks


def _tasks_by_changed_skill(suites: Sequence[AffectedSuite]) -> dict[str, list[_Candidate]]:
    """The tasks that compare each skill's two versions, by its folder and in the order of their files."""
    found: dict[str, list[_Candidate]] = {}
    for index, affected in enumerate(suites):
        if affected.has_removed_tasks:  # which gate nothing, and so stand in for no other
            continue
        candidates = [_Candidate(index, task) for task in affected.suite.tasks]
        for change in affected.changes:
            found.setdefault(change.folder, []).extend(candidates)
    return found


def _task_to_show_loading(
    folder: str, candidates: list[_Candidate], left_out: list[set[str]]
) -> _Candidate | None:
    """The task to keep, if none that runs has to load the skill. An inline command can make a load fail."""
    running = [task for index, task in candidates if task.name not in left_out[index]]
    if any(_has_to_load(folder, task) for task in running):
        return None
    loading = [candidate for candidate in candidates if _has_to_load(folder, candidate.task)]
    if loading:
        return loading[0]
    # With no task at all, the report would not say that the changed files went untested.
    return None if running else candidates[0]


def _has_to_load(folder: str, task: Task) -> bool:
    return task.names == folder or (task.trigger is not None and folder in task.trigger.required)
