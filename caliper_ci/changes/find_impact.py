"""Works out what a change affects, from the base's and the head's trees."""

import posixpath
from collections.abc import Callable, Iterable

from caliper_ci.changes.catalog import Catalog, concerns
from caliper_ci.changes.change_set import ChangeSet
from caliper_ci.changes.impact import AffectedSuite, Impact
from caliper_ci.changes.protection import with_protection
from caliper_ci.changes.review.reviewed import review_skills
from caliper_ci.changes.skill_change import SkillChange
from caliper_ci.changes.suite_planner import SuitePlanner
from caliper_ci.changes.unmeasurable_changes import links_out_of_reach, unread_changes, unusable_files
from caliper_ci.config import Config, unmatched_settings
from caliper_ci.errors import Problem
from caliper_ci.model import Skip, Suite
from caliper_ci.repo.git_tree import GitTree
from caliper_ci.repo.tree import parents
from caliper_ci.specs.base import PART_MARK, Reading
from caliper_ci.specs.plugin_eval.suites import NAME as PLUGIN_EVAL
from caliper_ci.specs.plugins import is_plugin

FetchEvals = Callable[[], GitTree] | None


def find_impact(
    base: GitTree,
    head: GitTree,
    config: Config,
    fetch_evals: FetchEvals = None,
    *,
    reviews: bool = False,
    new_model: bool = False,
) -> Impact:
    """The suites that a change calls for. If a skill changed, `fetch_evals` gets the evals' repository.

    With `reviews`, the files of each changed skill are checked too. With a `new_model`, every removed
    task runs.
    """
    changed = head.changed_since(base)
    if not changed and base.submodules == head.submodules:
        return Impact()
    finder = _ImpactFinder(ChangeSet(base, head, config, changed))
    impact = finder.find(fetch_evals, reviews=reviews)
    return with_protection(impact, finder.history, finder.planner.loader, new_model=new_model)


class _ImpactFinder:
    def __init__(self, change: ChangeSet) -> None:
        self.change = change
        self.base, self.head, self.history = change.base, change.head, change.history
        self.planner = SuitePlanner(change)
        self.edited = change.paths | {folder for path in change.paths for folder in parents(path) if folder}
        """The changed files, and the folders around them."""
        self.suites: list[AffectedSuite] = []
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.skipped: list[Problem] = []
        self.unused: list[Problem] = []
        self.other_tools: dict[str, str] = {}

    def find(self, fetch_evals: FetchEvals, *, reviews: bool) -> Impact:
        change = self.change
        self.note_flaws_of_skills()
        for reading in self.candidates():
            self.add_if_affected(reading)
        if fetch_evals and change.changes:
            self.add_external(Catalog(fetch_evals(), self.head.config, self.head.skills))
        in_plugins = {folder for affected in self.suites for folder in affected.suite.plugin_parts}
        alone = (each.folder for each in change.touched if each.folder not in in_plugins)
        self.warnings += links_out_of_reach(self.head, change.paths, alone)
        if self.suites:
            known_skills = self.base.skill_folders | self.head.skill_folders | self.head.plugins_with_cases
            self.warnings += unmatched_settings(self.head.config, known_skills)
        untested = self.untested()
        return Impact(
            suites=tuple(self.suites),
            reviewed=review_skills(change, self.planner.loader) if reviews else (),
            untested=tuple(map(_name_of, untested)),
            untested_folders=tuple((each.before or each.after).folder for each in untested),
            deleted=tuple(self.base.skills[folder].name for folder in sorted(self.history.deleted)),
            inert=tuple(each.after.name for each in change.touched if each.inert and not each.files),
            moved=self.history.moved,
            removed_suites=self.removed_suites(),
            skipped=tuple(self.skipped),
            unused=tuple(self.unused),
            other_tools=self.other_tools,
            errors=tuple(dict.fromkeys(self.errors)),
            warnings=tuple(dict.fromkeys(self.warnings)),
        )

    def note_flaws_of_skills(self) -> None:
        change = self.change
        for each in change.changes.values():
            self.note_flaws(each.after.errors, each.before.errors if each.before else ())
            self.warnings += each.after.warnings
        for folder in change.marketplaces_around:
            was, now = (side.skills.plugins.marketplace_flaws(folder) for side in (self.base, self.head))
            self.note_flaws(now, was, relevant=folder in change.marketplaces)
        self.warnings += unread_changes(self.base, self.head, change.paths)
        self.warnings += unusable_files(self.head, (each.folder for each in change.touched if each.files))

    def candidates(self) -> list[Reading]:
        """The head's eval files that the change may affect."""
        change = self.change
        if change.redescribed and self.head.config.has_neighbours():
            return self.head.all_readings()
        folders = {*(each.folder for each in change.touched), *self.history.gone, *change.watchers}
        readings = [reading for folder in folders for reading in self.head.readings_about(folder)]
        # A suite also loads the plugins that its own depends on.
        listed = (
            other for each in change.plugins for other in self.head.skills.plugins.listed_around(each.root)
        )
        for plugin in {*change.plugins, *(other for other in listed if other.dependencies)}:
            readings += self.head.readings_that_may_load(plugin)
        readings += self.head.readings_near(change.paths)
        names = {
            name for f, c in change.redescribed.items() for name in (c.after.name, posixpath.basename(f))
        }
        readings += self.head.readings_naming(names - {""})
        readings += filter(None, map(self.head.reading, self.planner.contests))
        by_path = {reading.path: reading for reading in readings}
        return [by_path[path] for path in sorted(by_path)]

    def add_if_affected(self, reading: Reading) -> None:
        old_path = self.history.base_path(reading.path)
        if reading.suite is None:
            self.note_unrunnable(reading, self.base.reading(old_path))
            return
        old = self.base.suite(old_path)
        suite = self.planner.with_the_bases_plugin(reading.suite, old)
        evals_changed = self.planner.evals_changed(suite, old) or self.change.is_watched_by(suite)
        runs = evals_changed or bool(self.change.affecting(suite))
        for skip in suite.skipped:
            is_new = old is None or all(known.name != skip.name for known in old.skipped)
            if is_new and _is_new_flaw(skip, suite, old):
                self.errors.append(skip.problem)
            elif is_new or runs:
                self.skipped.append(skip.problem)
        if runs or not suite.answer_key.isdisjoint(self.change.paths):
            self.unused += suite.unused
        if suite.tasks and (runs or suite.path in self.planner.contests):
            self.suites.append(self.planner.plan(self.head, suite, old, evals_changed=evals_changed))

    def add_external(self, evals: Catalog) -> None:
        """Adds the suites in the evals' own repository. The change did not write them, so no flaw blocks."""
        for reading in evals.all_readings():
            if reading.suite and self.change.affecting(reading.suite):
                self.skipped += [skip.problem for skip in reading.suite.skipped]
                if reading.suite.tasks:
                    self.suites.append(self.planner.plan(evals, reading.suite, None, evals_changed=False))
            elif not reading.unbound or reading.format == PLUGIN_EVAL:
                self.warnings += reading.errors

    def note_unrunnable(self, reading: Reading, before: Reading | None) -> None:
        is_edited = not self.edited.isdisjoint((reading.path, reading.path.rpartition(PART_MARK)[0]))
        relevant = is_edited or any(concerns(reading, folder) for folder in self.change.changes)
        if reading.unbound and not (before and before.suite):  # it never ran, so nothing is lost
            self.note_flaws(reading.errors, reading.errors, relevant=relevant)
        else:
            self.note_flaws(reading.errors, before.errors if before else (), relevant=relevant)
        if relevant:
            self.warnings += reading.warnings
            if reading.foreign:
                self.other_tools[reading.path] = reading.format

    def note_flaws(self, now: Iterable[Problem], before: Iterable[Problem], *, relevant: bool = True) -> None:
        """A new flaw is an error. One that the base already had is at most a warning."""
        known = {problem.cause for problem in before}
        for problem in now:
            if problem.cause not in known:
                self.errors.append(problem)
            elif relevant:
                self.warnings.append(problem)

    def untested(self) -> list[SkillChange]:
        tested = {folder for affected in self.suites for folder in self.tested_by(affected.suite)}
        # A skill at the root also changes with a copy inside it, for which its evals have run.
        tested |= {folder for folder, copy in self.change.copies.items() if copy in tested}
        left = (each for each in self.change.changes.values() if each.folder not in tested)
        return [each for each in left if not is_plugin(each.folder) or self.change.is_more_than_skills(each)]

    def tested_by(self, suite: Suite) -> set[str]:
        """The skills that a suite counts as evals for. A mere neighbour in another's suite has none."""
        if any(map(is_plugin, suite.skills[:1])):
            return set(suite.plugin_parts)
        plugins = set(filter(is_plugin, suite.plugin_parts))
        if suite.declares_neighbours and self.head.skills.enclosing(suite.path) not in suite.skills:
            return plugins.union(suite.skills)
        return plugins.union(
            suite.skills[:1], *(task.trigger.required for task in suite.tasks if task.trigger)
        )

    def removed_suites(self) -> tuple[str, ...]:
        """The eval files that are gone or empty. Unless they are listed, deleting one looks like a fix."""
        paths = set(self.change.paths)
        for side in (self.base, self.head):
            parts = (part for path in self.change.paths for part in side.parts_of(path))
            paths.update(reading.path for reading in (*side.folder_readings(), *parts))
        kept = {self.history.base_path(path) for path in paths if _has_tasks(self.head.reading(path))}
        removed = []
        for path in sorted(paths - kept):
            suite = None if self.base.parts_of(path) else self.base.suite(path)
            if suite and suite.tasks and self.history.deleted.isdisjoint(parents(path)):
                removed.append(path)
        return tuple(removed)


def _is_new_flaw(skip: Skip, suite: Suite, old: Suite | None) -> bool:
    """Whether the change broke a case. A file that is new, or was unreadable, had no case to lose."""
    if old is None or not skip.is_flaw:
        return False
    # With no more skips for this reason than before, the case was only renamed or renumbered.
    now = sum(other.why == skip.why for other in suite.skipped)
    return now > sum(other.why == skip.why for other in old.skipped)


def _has_tasks(reading: Reading | None) -> bool:
    return reading is not None and not reading.foreign and bool(reading.tasks or reading.errors)


def _name_of(change: SkillChange) -> str:
    return f"{change.after.name} (plugin)" if is_plugin(change.folder) else change.after.name
