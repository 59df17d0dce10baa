"""Works out what a change affects, from the base's and the head's trees."""

import posixpath
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from caliper_ci.changes.catalog import Catalog, concerns
from caliper_ci.changes.history import History
from caliper_ci.changes.impact import AffectedSuite, Impact
from caliper_ci.changes.installed import installed_files, is_shareable
from caliper_ci.changes.load_skills import ArmLoader, load_fixtures
from caliper_ci.changes.probes import as_probes, with_probes
from caliper_ci.changes.protection import with_protection
from caliper_ci.changes.reach import body_can_move, can_move_every_task
from caliper_ci.changes.skill_change import SkillChange, without_trailing_space
from caliper_ci.changes.touched_tasks import NO_TASK_CHANGES, task_changes
from caliper_ci.changes.unmeasurable_changes import links_out_of_reach, unread_changes, unusable_files
from caliper_ci.changes.unrelated import pages_in, ways_to_link
from caliper_ci.config import Config, unmatched_settings
from caliper_ci.errors import Problem
from caliper_ci.model import Baseline, Skip, Suite
from caliper_ci.repo.git import GitTree
from caliper_ci.repo.tree import parents
from caliper_ci.specs.base import Reading
from caliper_ci.specs.skill_md import SKILL_FILE

FetchEvals = Callable[[], GitTree] | None
OWN_SKILL_NOT_COMPARED = "the base's SKILL.md is broken, so only the change to its neighbours is compared."


def find_impact(base: GitTree, head: GitTree, config: Config, fetch_evals: FetchEvals = None) -> Impact:
    """The suites that a change calls for. If a skill changed, `fetch_evals` gets the evals' repository."""
    changed = head.changed_since(base)
    if not changed and base.submodules == head.submodules:
        return Impact()
    return _ImpactFinder(base, head, config, changed).find(fetch_evals)


class _ImpactFinder:
    def __init__(self, base: GitTree, head: GitTree, config: Config, changed: set[str]) -> None:
        self.base = Catalog(base, config)
        self.head = Catalog(head, config)
        self.history = History(self.base, self.head)
        self.loader = ArmLoader(self.history)
        self.changed = changed
        self.touched = [self.history.change_of(folder) for folder in sorted(self.touched_skills(head))]
        self.changes = {change.folder: change for change in self.touched if change.files}
        self.redescribed = {f: change for f, change in self.changes.items() if change.description_changed}
        self.offered_anew = {f for f, change in self.changes.items() if can_move_every_task(change)}
        self.watchers = self.head.watchers(changed)
        self.suites: list[AffectedSuite] = []
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.skipped: list[Problem] = []
        self.other_tools: dict[str, str] = {}
        self.installers: dict[str, set[str]] = {}
        """The touched skills that install a file, by the file's real path."""
        for change in self.touched:
            for real in installed_files(self.head, change.folder).values():
                self.installers.setdefault(real, set()).add(change.folder)

    def touched_skills(self, tree: GitTree) -> set[str]:
        """The skills that hold a changed file, or a symlink or a Markdown link that may lead to one."""
        folders = self.head.skill_folders
        around = {folder for path in self.changed for folder in parents(path)}
        targets = (around | self.changed) - {""}
        links = [link for link in tree.links if tree.resolve(link) in targets]
        shared = [path for path in self.changed if not self.head.skills.enclosing(path)]
        names = {f"/{posixpath.basename(path)}" for path in self.changed} - {f"/{SKILL_FILE}"}
        pages = tree.mentioning(names | ways_to_link(shared), pages_in(tree, folders - around))
        around.update(folder for path in (*links, *pages) for folder in parents(path))
        return around & folders

    def find(self, fetch_evals: FetchEvals) -> Impact:
        for change in self.changes.values():
            self.note_flaws(change.after.errors, change.before.errors if change.before else ())
            self.warnings += change.after.warnings
        self.warnings += unread_changes(self.base, self.head, self.changed)
        self.warnings += unusable_files(self.head, self.changes)
        self.warnings += links_out_of_reach(self.head, self.changed, (c.folder for c in self.touched))
        for reading in self.candidates():
            self.add_if_affected(reading)
        if fetch_evals and self.changes:
            self.add_external(Catalog(fetch_evals(), self.head.config, self.head.skills))
        if self.suites:
            known_skills = self.base.skill_folders | self.head.skill_folders
            self.warnings += unmatched_settings(self.head.config, known_skills)
        tested = {folder for affected in self.suites for folder in self.tested_by(affected.suite)}
        untested = [change for change in self.changes.values() if change.folder not in tested]
        impact = Impact(
            suites=tuple(self.suites),
            untested=tuple(change.after.name for change in untested),
            untested_folders=tuple((change.before or change.after).folder for change in untested),
            deleted=tuple(self.base.skills[folder].name for folder in sorted(self.history.deleted)),
            inert=tuple(c.after.name for c in self.touched if c.inert and not c.files),
            moved=self.history.moved,
            removed_suites=self.removed_suites(),
            skipped=tuple(self.skipped),
            other_tools=self.other_tools,
            errors=tuple(dict.fromkeys(self.errors)),
            warnings=tuple(dict.fromkeys(self.warnings)),
        )
        return with_protection(impact, self.history, self.loader)

    def candidates(self) -> list[Reading]:
        """The head's eval files that the change may affect."""
        if self.redescribed and self.head.config.has_neighbours():
            return self.head.all_readings()
        folders = {*(change.folder for change in self.touched), *self.history.gone, *self.watchers}
        readings = [reading for folder in folders for reading in self.head.readings_about(folder)]
        readings += self.head.readings_near(self.changed)
        names = {name for f, c in self.redescribed.items() for name in (c.after.name, posixpath.basename(f))}
        readings += self.head.readings_naming(names - {""})
        by_path = {reading.path: reading for reading in readings}
        return [by_path[path] for path in sorted(by_path)]

    def add_if_affected(self, reading: Reading) -> None:
        old_path = self.history.base_path(reading.path)
        suite = reading.suite
        if suite is None:
            self.note_unrunnable(reading, self.base.reading(old_path))
            return
        old = self.base.suite(old_path)
        evals_changed = self.evals_changed(suite, old) or self.is_watching(suite)
        runs = evals_changed or bool(self.changes_for(suite))
        for skip in suite.skipped:
            is_new = old is None or all(known.name != skip.name for known in old.skipped)
            if is_new and _is_new_flaw(skip, suite, old):
                self.errors.append(skip.problem)
            elif is_new or runs:
                self.skipped.append(skip.problem)
        if runs:
            self.add_suite(self.head, suite, old, evals_changed=evals_changed)

    def add_external(self, evals: Catalog) -> None:
        """Adds the suites in the evals' own repository. The change did not write them, so no flaw blocks."""
        for reading in evals.all_readings():
            if reading.suite and self.changes_for(reading.suite):
                self.skipped += [skip.problem for skip in reading.suite.skipped]
                self.add_suite(evals, reading.suite, None, evals_changed=False)
            elif not reading.unbound:
                self.warnings += reading.errors

    def note_unrunnable(self, reading: Reading, before: Reading | None) -> None:
        relevant = reading.path in self.changed or any(concerns(reading, folder) for folder in self.changes)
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

    def is_watching(self, suite: Suite) -> bool:
        """Whether the `watch` setting of the suite's own skill covers a changed path."""
        return not self.watchers.isdisjoint(suite.skills[:1])

    def changes_for(self, suite: Suite) -> tuple[SkillChange, ...]:
        """The changes that can affect a suite. An undeclared neighbour matters only by its description."""
        neighbours = self.changes if suite.declares_neighbours else self.redescribed
        changes = [self.changes[folder] for folder in suite.skills[:1] if folder in self.changes]
        changes += [neighbours[folder] for folder in suite.skills[1:] if folder in neighbours]
        return tuple(changes)

    def add_suite(self, source: Catalog, suite: Suite, old: Suite | None, *, evals_changed: bool) -> None:
        if not suite.tasks:
            return
        changes = self.changes_for(suite)
        own = self.changes.get(suite.skills[0]) if changes else None
        reason, baseline = _reason_and_baseline(own, changes, watched=self.is_watching(suite))
        edits, _ = self.history.task_edits(suite, old)
        touched, removed = task_changes(self.history, suite, old) if source is self.head else NO_TASK_CHANGES
        if baseline is Baseline.BASE and not self.head.skills[suite.skills[0]].loads_only_when_named:
            if not (suite.declares_neighbours or evals_changed or own):
                suite = as_probes(suite)
            elif any(change.front_matter_changed for change in changes):
                suite = with_probes(suite)
        # The base's arm keeps a mended neighbour broken, since the mending may be what takes a prompt away.
        # It gets the head's version of the suite's own skill, or every task could fail there and hide harm.
        compared = {change.folder for change in changes}
        if own and own.mends_skill_md and baseline.is_run:
            compared.remove(own.folder)
            suite = replace(suite, notes=(*suite.notes, OWN_SKILL_NOT_COMPARED))
        declaring = old if source is self.head else suite  # a change cannot write to the evals' repository
        affected = replace(
            self.loader.with_arms(suite, reason, baseline, compared),
            fixtures=load_fixtures(source, self.head, suite),
            changes=changes,
            task_edits=edits,
            removed_tasks=removed,
            declared_urls=declaring.server_urls if declaring else (),
            unmoved_tasks=self.beyond_reach(suite, changes) - touched,
        )
        self.suites.append(affected)

    def beyond_reach(self, suite: Suite, changes: Sequence[SkillChange]) -> frozenset[str]:
        """The names of the tasks that no change to a skill, or to a watched path, can move."""
        if self.is_watching(suite) or not self.offered_anew.isdisjoint(suite.skills):
            return frozenset()
        return frozenset(
            task.name
            for task in suite.tasks
            if not any(body_can_move(change.folder, task, suite) for change in changes)
        )

    def evals_changed(self, suite: Suite, old: Suite | None) -> bool:
        if old is None or len(old.fixtures) != len(suite.fixtures) or len(old.tasks) != len(suite.tasks):
            return True
        linked = {real for path in suite.fixtures if (real := self.head.tree.find_file(path))}
        for path in (suite.fixtures | linked | suite.answer_key) & self.changed:
            # What a skill installs is judged as a change to that skill, and an inert change runs nothing.
            is_installed = any(folder in suite.skills for folder in self.installers.get(path, ()))
            if not is_installed and self.eval_file_changed(path, suite, old):
                return True
        return False

    def eval_file_changed(self, path: str, suite: Suite, old: Suite) -> bool:
        """Whether a fixture, or a file of the answer key, changed in a way that matters to the suite."""
        old_path = self.history.base_path(path)
        old_entry = self.base.tree.entry(old_path)
        entry = self.head.tree.entry(path)
        if old_entry is None or entry is None:
            return True
        if old_entry == entry:
            return False
        if path not in suite.answer_key:
            return is_shareable(self.head, path)
        # Repositories bump the version in every evals.json at once, which changes no task.
        if not suite.declares_neighbours and suite.tasks == old.tasks:
            return False
        before = without_trailing_space(self.base.tree.peek(old_path))
        return before != without_trailing_space(self.head.tree.peek(path))

    def tested_by(self, suite: Suite) -> set[str]:
        """The skills that a suite counts as evals for. A mere neighbour in another's suite has none."""
        if suite.declares_neighbours and self.head.skills.enclosing(suite.path) not in suite.skills:
            return set(suite.skills)
        return {*suite.skills[:1], *(f for t in suite.tasks if t.trigger for f in t.trigger.required)}

    def removed_suites(self) -> tuple[str, ...]:
        """The eval files that are gone or empty. Unless they are listed, deleting one looks like a fix."""
        kept = {self.history.base_path(path) for path in self.changed if _has_tasks(self.head.reading(path))}
        removed = []
        for path in sorted(self.changed - kept):
            suite = self.base.suite(path)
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


def _reason_and_baseline(
    own: SkillChange | None, changes: Sequence[SkillChange], *, watched: bool
) -> tuple[str, Baseline]:
    """Why a suite runs, and what its head is compared with. `own` is the change to its own skill."""
    if not changes:
        return "watched path changed" if watched else "evals changed", Baseline.SAME_SKILLS
    if own is None:
        return "neighbour changed: " + ", ".join(change.after.name for change in changes), Baseline.BASE
    if own.before is None:
        return "skill added", Baseline.WITHOUT_SKILL
    if all(change.mends_skill_md for change in changes):
        return "skill changed", Baseline.BROKEN
    return "skill changed", Baseline.BASE
