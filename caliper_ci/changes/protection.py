"""Keeps a change from passing by editing or removing the tasks that it would fail."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from caliper_ci.changes.arms import load_fixtures, make_arms
from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.history import History
from caliper_ci.changes.impact import Impact, PlannedSuite
from caliper_ci.changes.skill_change import compare_skill
from caliper_ci.config import Config
from caliper_ci.model import Baseline, Suite

REASON = "protected tasks, as the base has them"


def with_protection(plan: Impact, base: Catalog, head: Catalog) -> Impact:
    """Adds the suites of `protect_tasks`, and finds the names in `must_pass` that no task has."""
    config = base.config
    bars = [scope.thresholds for scope in (config, *config.skills.values())]
    if not (plan.suites or plan.removed_suites or plan.untested) or not any(
        bar.protect_tasks or bar.must_pass for bar in bars
    ):
        return plan
    suites = (*plan.suites, *_protected(plan, base, head))
    folders = {planned.configured_as for planned in suites} | set(plan.untested_folders)
    folders.update(
        folder for path in plan.removed_suites if (s := base.suite(path)) for folder in s.skills[:1]
    )
    wanted = {name for folder in folders for name in config.thresholds_for(folder).must_pass}
    wanted -= {name for planned in suites for name in _found(config, planned.configured_as, planned.suite)}
    # A name in the shared thresholds may be another skill's, which this change does not run.
    for reading in head.all_readings() if wanted else ():
        if reading.suite and reading.suite.skills:
            wanted -= _found(config, reading.suite.skills[0], reading.suite)
    return replace(plan, suites=suites, unknown_tasks=tuple(sorted(wanted)))


def _found(config: Config, folder: str, suite: Suite) -> set[str]:
    names = config.thresholds_for(folder).must_pass
    return {name for name in names if any(task.is_called([name]) for task in suite.tasks)}


def _protected(plan: Impact, base: Catalog, head: Catalog) -> Iterator[PlannedSuite]:
    history = History(base, head)
    edited = [path for path in head.tree.entries if head.tree.entry(path) != base.tree.entry(path)]
    paths = {history.base_path(path): path for path in (*edited, *(p.suite.path for p in plan.suites))}
    for old_path, path in sorted((paths | {path: path for path in plan.removed_suites}).items()):
        old = base.suite(old_path)
        if not (old and old.skills and base.config.thresholds_for(old.skills[0]).protect_tasks):
            continue
        folders = [history.moved.get(folder, folder) for folder in old.skills]
        new = head.suite(path)
        intact = new and folders[0] in new.skills and _surroundings(base, old) <= _surroundings(head, new)
        _, tasks = history.task_edits(new if new and intact else replace(old, tasks=()), old)
        if not tasks or folders[0] not in head.skill_folders:
            continue
        skills = tuple(folder for folder in folders if folder in head.skill_folders)
        suite = replace(old, tasks=tuple(tasks), skills=skills, skipped=(), notes=())
        compared = (compare_skill(base, history.base_folder(folder), head, folder) for folder in skills)
        changes = {change.folder: change for change in compared if change.files}
        base_skills, head_skills = make_arms(base, head, suite, changes)
        yield PlannedSuite(
            suite=suite,
            skill=head.skills[skills[0]].name,
            reason=REASON,
            baseline=Baseline.BASE if changes else Baseline.SAME_SKILLS,
            base=base_skills if changes else (),
            head=head_skills,
            fixtures=load_fixtures(base, base, replace(suite, skills=old.skills)),
            changes=tuple(changes.values()),
            task_edits={task.name: "protected" for task in tasks},
            moved_from=history.origins.get(skills[0]),
        )


def _surroundings(catalog: Catalog, suite: Suite) -> set[object]:
    """What tasks depend on beside their own text. Changing any of it edits them all."""
    fixtures = {
        (posixpath.basename(file.path), file.content) for file in load_fixtures(catalog, catalog, suite)
    }
    return {*fixtures, suite.forbidden_patterns, tuple(map(posixpath.basename, suite.extra_path))}
