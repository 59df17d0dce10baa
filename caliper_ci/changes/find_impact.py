"""Works out what a change affects, from the base's and the head's trees."""

import posixpath
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from caliper_ci.changes.catalog import Catalog, concerns
from caliper_ci.changes.comparison_basis import is_taken_from_the_head, reason_and_baseline
from caliper_ci.changes.history import History
from caliper_ci.changes.impact import AffectedSuite, Impact
from caliper_ci.changes.installed import installed_files, is_shareable
from caliper_ci.changes.load_skills import ArmLoader, load_fixtures
from caliper_ci.changes.probes import as_probes, with_probes
from caliper_ci.changes.protection import with_protection
from caliper_ci.changes.reach import body_can_move, can_move_every_task
from caliper_ci.changes.skill_change import SkillChange, without_trailing_space
from caliper_ci.changes.stolen_prompts import find_contests, with_rivals
from caliper_ci.changes.touched_plugins import marketplaces_in, touched_plugins
from caliper_ci.changes.touched_tasks import NO_TASK_CHANGES, task_changes
from caliper_ci.changes.unmeasurable_changes import links_out_of_reach, unread_changes, unusable_files
from caliper_ci.changes.unrelated import pages_in, ways_to_link
from caliper_ci.config import Config, unmatched_settings
from caliper_ci.errors import Problem
from caliper_ci.model import Baseline, Skip, Suite
from caliper_ci.repo.git import GitTree
from caliper_ci.repo.tree import is_under, parents
from caliper_ci.specs.base import Reading
from caliper_ci.specs.plugin_eval.suites import NAME as PLUGIN_EVAL
from caliper_ci.specs.plugin_eval.suites import PLUGINS_MARK
from caliper_ci.specs.plugin_manifest import MANIFEST
from caliper_ci.specs.plugin_references import loading
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.specs.skill_md import SKILL_FILE

FetchEvals = Callable[[], GitTree] | None
OWN_SKILL_NOT_COMPARED = "the base's SKILL.md is broken, so only the change to its neighbours is compared."
PLUGIN_NOT_COMPARED = "the base's plugin is broken, so only the change to skills is compared."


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
        around = self.folders_around(head)
        self.touched = [self.history.change_of(folder) for folder in sorted(around & self.head.skill_folders)]
        self.plugins = touched_plugins(self.head, head, changed, around)
        plugin_changes = [self.history.change_of(plugin.folder) for plugin in self.plugins]
        self.changes = {change.folder: change for change in (*self.touched, *plugin_changes) if change.files}
        self.redescribed = {f: change for f, change in self.changes.items() if change.description_changed}
        self.contests = find_contests(self.head, self.redescribed.values())
        self.offered_anew = {f for f, change in self.changes.items() if can_move_every_task(change)}
        self.watchers = self.head.watchers(changed)
        self.suites: list[AffectedSuite] = []
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.skipped: list[Problem] = []
        self.unused: list[Problem] = []
        self.other_tools: dict[str, str] = {}
        self.installers: dict[str, set[str]] = {}
        """The touched skills that install a file, by the file's real path."""
        for change in self.touched:
            for real in installed_files(self.head, change.folder).values():
                self.installers.setdefault(real, set()).add(change.folder)

    def folders_around(self, tree: GitTree) -> set[str]:
        """The folders that hold a changed file, or a symlink or a Markdown link that may lead to one."""
        folders = self.head.skill_folders
        around = {folder for path in self.changed for folder in parents(path)}
        targets = (around | self.changed) - {""}
        links = [link for link in tree.links if tree.resolve(link) in targets]
        shared = [path for path in self.changed if not self.head.skills.enclosing(path)]
        names = {f"/{posixpath.basename(path)}" for path in self.changed} - {f"/{SKILL_FILE}"}
        pages = tree.mentioning(names | ways_to_link(shared), pages_in(tree, folders - around))
        around.update(folder for path in (*links, *pages) for folder in parents(path))
        return around

    def find(self, fetch_evals: FetchEvals) -> Impact:
        for change in self.changes.values():
            self.note_flaws(change.after.errors, change.before.errors if change.before else ())
            self.warnings += change.after.warnings
        for folder in marketplaces_in(self.changed):
            was, now = (
                catalog.skills.plugins.marketplace_flaws(folder) for catalog in (self.base, self.head)
            )
            self.note_flaws(now, was)
        self.warnings += unread_changes(self.base, self.head, self.changed)
        self.warnings += unusable_files(self.head, (c.folder for c in self.touched if c.files))
        for reading in self.candidates():
            self.add_if_affected(reading)
        if fetch_evals and self.changes:
            self.add_external(Catalog(fetch_evals(), self.head.config, self.head.skills))
        in_plugins = {folder for affected in self.suites for folder in affected.suite.plugin_parts}
        alone = (change.folder for change in self.touched if change.folder not in in_plugins)
        self.warnings += links_out_of_reach(self.head, self.changed, alone)
        if self.suites:
            known_skills = self.base.skill_folders | self.head.skill_folders | self.head.plugins_with_cases
            self.warnings += unmatched_settings(self.head.config, known_skills)
        tested = {folder for affected in self.suites for folder in self.tested_by(affected.suite)}
        untested = [change for change in self.changes.values() if change.folder not in tested]
        untested = [change for change in untested if not is_plugin(change.folder) or self.is_news(change)]
        impact = Impact(
            suites=tuple(self.suites),
            untested=tuple(map(_name_of, untested)),
            untested_folders=tuple((change.before or change.after).folder for change in untested),
            deleted=tuple(self.base.skills[folder].name for folder in sorted(self.history.deleted)),
            inert=tuple(c.after.name for c in self.touched if c.inert and not c.files),
            moved=self.history.moved,
            removed_suites=self.removed_suites(),
            skipped=tuple(self.skipped),
            unused=tuple(self.unused),
            other_tools=self.other_tools,
            errors=tuple(dict.fromkeys(self.errors)),
            warnings=tuple(dict.fromkeys(self.warnings)),
        )
        return with_protection(impact, self.history, self.loader)

    def is_news(self, change: SkillChange) -> bool:
        """Whether a change to a plugin is more than a change to its skills, or to the list of them."""
        plugin = self.head.skills.plugins[change.folder]
        paths = (posixpath.normpath(posixpath.join(change.folder, path)) for path in change.files)
        trees = (self.base.skills, self.head.skills)
        own = (
            path for path in paths if all(skills.enclosing(path) in (None, plugin.root) for skills in trees)
        )
        return plugin.is_declared and any(
            not path.endswith(MANIFEST) or plugin.sets_more_than_skills for path in own
        )

    def candidates(self) -> list[Reading]:
        """The head's eval files that the change may affect."""
        if self.redescribed and self.head.config.has_neighbours():
            return self.head.all_readings()
        folders = {*(change.folder for change in self.touched), *self.history.gone, *self.watchers}
        folders.update(plugin.folder for plugin in self.plugins)
        for plugin in self.plugins:  # a skill's suite loads what its plugin depends on, too
            folders.update(
                each.folder
                for each in self.head.skills.plugins.listed_around(plugin.root)
                if each.dependencies
            )
        readings = [reading for folder in folders for reading in self.head.readings_about(folder)]
        readings += self.head.readings_near(self.changed)
        names = {name for f, c in self.redescribed.items() for name in (c.after.name, posixpath.basename(f))}
        readings += self.head.readings_naming(names - {""})
        readings += filter(None, map(self.head.reading, self.contests))
        by_path = {reading.path: reading for reading in readings}
        return [by_path[path] for path in sorted(by_path)]

    def add_if_affected(self, reading: Reading) -> None:
        old_path = self.history.base_path(reading.path)
        suite = reading.suite
        if suite is None:
            self.note_unrunnable(reading, self.base.reading(old_path))
            return
        old = self.base.suite(old_path)
        suite = self.with_the_bases_plugin(suite, old)
        evals_changed = self.evals_changed(suite, old) or self.is_watching(suite)
        runs = evals_changed or bool(self.changes_for(suite))
        for skip in suite.skipped:
            is_new = old is None or all(known.name != skip.name for known in old.skipped)
            if is_new and _is_new_flaw(skip, suite, old):
                self.errors.append(skip.problem)
            elif is_new or runs:
                self.skipped.append(skip.problem)
        if runs or not suite.answer_key.isdisjoint(self.changed):
            self.unused += suite.unused
        if runs or suite.path in self.contests:
            self.add_suite(self.head, suite, old, evals_changed=evals_changed)

    def with_the_bases_plugin(self, suite: Suite, old: Suite | None) -> Suite:
        """If only the base's skill refers to its plugin, the base's arm would fail without it."""
        if suite.plugin_parts or not (old and old.plugin_parts and suite.skills):
            return suite
        plugins = [
            self.head.skills.plugins[f] for f in old.plugin_parts if is_plugin(f) and self.history.head_has(f)
        ]
        return loading(suite, plugins, self.head.skills)

    def add_external(self, evals: Catalog) -> None:
        """Adds the suites in the evals' own repository. The change did not write them, so no flaw blocks."""
        for reading in evals.all_readings():
            if reading.suite and self.changes_for(reading.suite):
                self.skipped += [skip.problem for skip in reading.suite.skipped]
                self.add_suite(evals, reading.suite, None, evals_changed=False)
            elif not reading.unbound:
                self.warnings += reading.errors

    def note_unrunnable(self, reading: Reading, before: Reading | None) -> None:
        is_edited = any(is_under(path, reading.path.partition(PLUGINS_MARK)[0]) for path in self.changed)
        relevant = is_edited or any(concerns(reading, folder) for folder in self.changes)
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
        changes += [self.changes[folder] for folder in suite.plugin_parts if folder in self.changes]
        return tuple({change.folder: change for change in changes}.values())

    def add_suite(self, source: Catalog, suite: Suite, old: Suite | None, *, evals_changed: bool) -> None:
        if not suite.tasks:
            return
        changes = self.changes_for(suite)
        edits, _ = self.history.task_edits(suite, old)
        touched, removed = task_changes(self.history, suite, old) if source is self.head else NO_TASK_CHANGES
        runs_anyway = evals_changed or bool(changes)
        _, baseline = reason_and_baseline(suite, changes, self.history, watched=False)
        if baseline is Baseline.BASE and not self.head.skills[suite.skills[0]].loads_only_when_named:
            is_content_changed = any(c.folder in (suite.skills[0], *suite.plugin_parts) for c in changes)
            if not (
                suite.declares_neighbours
                or evals_changed
                or is_content_changed
                or suite.format == PLUGIN_EVAL
            ):
                suite = as_probes(suite)
            elif any(change.front_matter_changed for change in changes):
                suite = with_probes(suite)
        if source is self.head and (contest := self.contests.get(suite.path)):
            suite = with_rivals(suite, contest, runs_anyway=runs_anyway)
            changes += tuple(self.changes[folder] for folder in contest.rivals)
        reason, baseline = reason_and_baseline(suite, changes, self.history, watched=self.is_watching(suite))
        compared = {change.folder for change in changes if not is_taken_from_the_head(change, suite)}
        if baseline.is_run and len(compared) < len(changes):
            is_own = any(
                change.folder == suite.skills[0] and change.folder not in compared for change in changes
            )
            note = (
                OWN_SKILL_NOT_COMPARED if is_own and not is_plugin(suite.skills[0]) else PLUGIN_NOT_COMPARED
            )
            suite = replace(suite, notes=(*suite.notes, note))
        configured = self.head.config.for_skill(suite.skills[0]).mcp if suite.skills else None
        urls = [server.url for server in (configured or {}).values() if server.url]
        declaring = old if source is self.head else suite  # a change cannot write to the evals' repository
        affected = replace(
            self.loader.with_arms(suite, reason, baseline, compared),
            fixtures=load_fixtures(source, self.head, suite),
            changes=changes,
            task_edits=edits,
            removed_tasks=removed,
            declared_urls=tuple(dict.fromkeys([*urls, *(declaring.server_urls if declaring else ())])),
            unmoved_tasks=self.beyond_reach(suite, changes) - touched,
        )
        self.suites.append(affected)

    def beyond_reach(self, suite: Suite, changes: Sequence[SkillChange]) -> frozenset[str]:
        """The names of the tasks that no change to a skill, or to a watched path, can move."""
        if self.is_watching(suite) or not self.offered_anew.isdisjoint(suite.installed):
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
        if suite.format == PLUGIN_EVAL and is_plugin(suite.skills[0]):
            return set(suite.plugin_parts)
        plugins = set(filter(is_plugin, suite.plugin_parts))
        if suite.declares_neighbours and self.head.skills.enclosing(suite.path) not in suite.skills:
            return {*suite.skills, *plugins}
        return {
            *suite.skills[:1],
            *plugins,
            *(f for t in suite.tasks if t.trigger for f in t.trigger.required),
        }

    def removed_suites(self) -> tuple[str, ...]:
        """The eval files that are gone or empty. Unless they are listed, deleting one looks like a fix."""
        paths = self.changed | {r.path for side in (self.base, self.head) for r in side.folder_readings()}
        kept = {self.history.base_path(path) for path in paths if _has_tasks(self.head.reading(path))}
        removed = []
        for path in sorted(paths - kept):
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


def _name_of(change: SkillChange) -> str:
    return f"{change.after.name} (plugin)" if is_plugin(change.folder) else change.after.name
