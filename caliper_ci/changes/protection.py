"""Keeps a change from passing by editing or removing the tasks that it would fail."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.history import History
from caliper_ci.changes.impact import AffectedSuite, Impact
from caliper_ci.changes.load_skills import ArmLoader, load_fixtures
from caliper_ci.changes.reach import body_can_move, can_move_every_task
from caliper_ci.changes.touched_tasks import not_among
from caliper_ci.config import Config
from caliper_ci.model import Baseline, Suite, Task, TaskEdit
from caliper_ci.specs.plugin_references import loading


def with_protection(impact: Impact, history: History, loader: ArmLoader, *, new_model: bool) -> Impact:
    """Adds the suites of removed and protected tasks, and finds the names in `must_pass` that no task has."""
    removed = tuple(_removed(impact, history, loader, new_model=new_model))
    config = history.base.config
    bars = [scope.thresholds for scope in (config, *config.skills.values())]
    is_asked_for = any(bar.protect_tasks or bar.must_pass for bar in bars)
    if is_asked_for and (impact.suites or impact.removed_suites or impact.untested):
        impact = replace(impact, suites=(*impact.suites, *_protected(impact, history, loader)))
        impact = replace(impact, unknown_tasks=tuple(sorted(_unknown_tasks(impact, history))))
    return replace(impact, suites=(*impact.suites, *removed))


def _unknown_tasks(impact: Impact, history: History) -> set[str]:
    config = history.base.config
    folders = {affected.configured_as for affected in impact.suites} | set(impact.untested_folders)
    for suite in filter(None, map(history.base.suite, impact.removed_suites)):
        folders.update(suite.skills[:1])
    unknown = {name for folder in folders for name in config.for_skill(folder).thresholds.must_pass}
    for affected in impact.suites:
        unknown -= _must_pass_in(affected.suite, affected.configured_as, config)
    if unknown:  # a name in the shared thresholds may be another skill's, which this change does not run
        for reading in history.head.all_readings():
            if reading.suite and reading.suite.skills:
                unknown -= _must_pass_in(reading.suite, reading.suite.skills[0], config)
    return unknown


def _must_pass_in(suite: Suite, folder: str, config: Config) -> set[str]:
    names = config.for_skill(folder).thresholds.must_pass
    return {name for name in names if any(task.is_called([name]) for task in suite.tasks)}


def _protected(impact: Impact, history: History, loader: ArmLoader) -> Iterator[AffectedSuite]:
    """Each protected eval file's edited and removed tasks, as a suite of their own."""
    base = history.base
    head = history.head
    paths = [path for path, entry in head.tree.entries.items() if entry != base.tree.entry(path)]
    paths += [affected.suite.path for affected in impact.suites]
    paths += [reading.path for reading in head.folder_readings()]
    by_old_path = {history.base_path(path): path for path in paths}
    by_old_path |= {path: path for path in impact.removed_suites}
    for old_path, path in sorted(by_old_path.items()):
        old = base.suite(old_path)
        if not (old and old.skills and base.config.for_skill(old.skills[0]).thresholds.protect_tasks):
            continue
        folders = [history.moved.get(folder, folder) for folder in old.skills]
        new = head.suite(path)
        if not (new and folders[0] in new.skills and _task_inputs(base, old) <= _task_inputs(head, new)):
            new = replace(old, tasks=())  # no task is intact
        _, tasks = history.task_edits(new, old)
        if not tasks or not history.head_has(folders[0]):
            continue
        yield _as_the_base_has_them(tasks, old, TaskEdit.PROTECTED, history, loader)


def _removed(
    impact: Impact, history: History, loader: ArmLoader, *, new_model: bool
) -> Iterator[AffectedSuite]:
    """The removed tasks that a change to their skill or model can move, as a suite for each eval file."""
    for path, tasks in sorted(_tasks_gone(impact, history).items()):
        old = history.base.suite(path) if tasks else None
        if not (old and old.skills) or history.base.config.for_skill(old.skills[0]).thresholds.protect_tasks:
            continue
        folder = history.moved.get(old.skills[0], old.skills[0])
        # A task that was renamed, or moved to another file, runs anyway.
        tasks_left = (task for each in impact.suites if each.folder == folder for task in each.suite.tasks)
        if not history.head_has(folder) or not (unique := not_among(tasks, tasks_left)):
            continue
        whole = _as_the_base_has_them(unique, old, TaskEdit.REMOVED, history, loader)
        movable = tuple(task for task in unique if new_model or _can_move(whole, task))
        if movable:
            yield replace(whole, suite=replace(whole.suite, tasks=movable))


def _tasks_gone(impact: Impact, history: History) -> dict[str, tuple[Task, ...]]:
    """By the base's eval file. One that is now about another skill has lost them all."""
    gone = {history.base_path(each.suite.path): each.removed_tasks for each in impact.suites}
    skills_now = {history.base_path(each.suite.path): each.suite.installed for each in impact.suites}
    for path in (*skills_now, *impact.removed_suites):
        old = history.base.suite(path)
        if old and old.skills:
            own = history.moved.get(old.skills[0], old.skills[0])
            if path in impact.removed_suites or own not in skills_now[path]:
                gone[path] = tuple(map(history.as_on_head, old.tasks))
    return gone


def _can_move(affected: AffectedSuite, task: Task) -> bool:
    return any(
        can_move_every_task(change) or body_can_move(change.folder, task, affected.suite)
        for change in affected.changes
    )


def _as_the_base_has_them(
    tasks: Sequence[Task], old: Suite, edit: TaskEdit, history: History, loader: ArmLoader
) -> AffectedSuite:
    skills = tuple(filter(history.head_has, (history.moved.get(folder, folder) for folder in old.skills)))
    suite = replace(old, tasks=tuple(tasks), skills=skills, skipped=(), notes=())
    suite = loading(suite, history.plugins_on_head(old), history.head.skills)
    changes = {each.folder: each for each in map(history.change_of, suite.installed) if each.files}
    # Even a broken base is compared, since some agents load it, and mending it must not lift protection.
    baseline = Baseline.BASE if changes else Baseline.SAME_SKILLS
    return replace(
        loader.with_arms(suite, f"{edit} tasks, as the base has them", baseline, changes),
        fixtures=load_fixtures(history.base, history.base, old),
        changes=tuple(changes.values()),
        task_edits={task.name: edit for task in tasks},
    )


def _task_inputs(catalog: Catalog, suite: Suite) -> set[object]:
    """What a suite's tasks depend on beside their own text. Changing any of it edits them all."""
    files = load_fixtures(catalog, catalog, suite)
    fixtures = {(posixpath.basename(file.path), file.content) for file in files}
    return {*fixtures, suite.forbidden_patterns, tuple(map(posixpath.basename, suite.extra_path))}
