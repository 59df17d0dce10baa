"""Keeps a change from passing by editing or removing the tasks that it would fail."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.history import History
from caliper_ci.changes.impact import AffectedSuite, Impact
from caliper_ci.changes.load_skills import ArmLoader, load_fixtures
from caliper_ci.config import Config
from caliper_ci.model import Baseline, Suite, TaskEdit
from caliper_ci.specs.plugin_references import loading


def with_protection(impact: Impact, history: History, loader: ArmLoader) -> Impact:
    """Adds the suites of `protect_tasks`, and finds the names in `must_pass` that no task has."""
    config = history.base.config
    bars = [scope.thresholds for scope in (config, *config.skills.values())]
    is_asked_for = any(bar.protect_tasks or bar.must_pass for bar in bars)
    if not is_asked_for or not (impact.suites or impact.removed_suites or impact.untested):
        return impact
    impact = replace(impact, suites=(*impact.suites, *_protected(impact, history, loader)))
    return replace(impact, unknown_tasks=tuple(sorted(_unknown_tasks(impact, history))))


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
        skills = tuple(filter(history.head_has, folders))
        suite = replace(old, tasks=tuple(tasks), skills=skills, skipped=(), notes=())
        suite = loading(suite, history.plugins_on_head(old), head.skills)
        changes = {each.folder: each for each in map(history.change_of, suite.installed) if each.files}
        # Even a broken base is compared, since some agents load it, and mending it must not lift protection.
        baseline = Baseline.BASE if changes else Baseline.SAME_SKILLS
        yield replace(
            loader.with_arms(suite, "protected tasks, as the base has them", baseline, changes),
            fixtures=load_fixtures(base, base, old),
            changes=tuple(changes.values()),
            task_edits={task.name: TaskEdit.PROTECTED for task in tasks},
        )


def _task_inputs(catalog: Catalog, suite: Suite) -> set[object]:
    """What a suite's tasks depend on beside their own text. Changing any of it edits them all."""
    files = load_fixtures(catalog, catalog, suite)
    fixtures = {(posixpath.basename(file.path), file.content) for file in files}
    return {*fixtures, suite.forbidden_patterns, tuple(map(posixpath.basename, suite.extra_path))}
