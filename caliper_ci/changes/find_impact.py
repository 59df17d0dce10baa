"""Works out the plan from the base's and the head's trees."""

import posixpath
from collections.abc import Callable, Iterable

from caliper_ci.changes.arms import load_fixtures, make_arms
from caliper_ci.changes.catalog import Catalog, by_path, concerns
from caliper_ci.changes.history import History
from caliper_ci.changes.impact import Impact, PlannedSuite
from caliper_ci.changes.installed import installed_files, is_shareable
from caliper_ci.changes.probes import as_probes, with_probes
from caliper_ci.changes.protection import with_protection
from caliper_ci.changes.skill_change import SkillChange, compare_skill, without_trailing_space
from caliper_ci.changes.unmeasurable_changes import find_oddities, links_out_of_reach
from caliper_ci.changes.unrelated import ways_to_link
from caliper_ci.config import Config, unmatched_settings
from caliper_ci.errors import Problem
from caliper_ci.model import Baseline, Skip, Suite
from caliper_ci.repo.git import GitTree
from caliper_ci.repo.tree import is_under, parents
from caliper_ci.specs.base import Reading
from caliper_ci.specs.skill_md import SKILL_FILE

FetchEvals = Callable[[], GitTree]


def find_impact(
    base: GitTree, head: GitTree, config: Config, fetch_evals: FetchEvals | None = None
) -> Impact:
    """`fetch_evals` gets the evals' own repository, and is called only if a skill changed."""
    changed = head.changed_since(base)
    if not changed and base.submodules == head.submodules:
        return Impact()
    before, after = Catalog(base, config), Catalog(head, config)
    return with_protection(_Planner(before, after, changed).plan(fetch_evals), before, after)


class _Planner:
    def __init__(self, base: Catalog, head: Catalog, changed: set[str]) -> None:
        self.base, self.head, self.changed = base, head, changed
        for side in (base, head):
            side.tree.preload(path for path in changed if path.endswith(SKILL_FILE))
        self.history = History(base, head)
        self.touched = [
            compare_skill(base, self.history.base_folder(folder), head, folder)
            for folder in sorted(self.touched_folders() & head.skill_folders)
        ]
        self.changes = {change.folder: change for change in self.touched if change.files}
        self.watchers = head.watchers(changed)
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.skipped: list[Problem] = []
        self.other_tools: dict[str, str] = {}

    def touched_folders(self) -> set[str]:
        """Folders around a changed file, or around a symlink or a Markdown link that may lead to one."""
        tree, around = self.head.tree, {folder for path in self.changed for folder in parents(path)}
        links = [
            link for link in tree.links if (to := tree.resolve(link)) and (to in around or to in self.changed)
        ]
        shared = [path for path in self.changed if not self.head.skills.enclosing(path)]
        names = {f"/{posixpath.basename(path)}" for path in self.changed} - {f"/{SKILL_FILE}"}
        pages = tree.mentioning(names | ways_to_link(shared), ["*.md"])
        return around | {folder for path in (*links, *pages) for folder in parents(path)}

    def plan(self, fetch_evals: FetchEvals | None) -> Impact:
        for change in self.changes.values():
            self.sort_flaws(change.after.errors, change.before.errors if change.before else ())
            self.warnings += change.after.warnings
        self.warnings += find_oddities(self.base, self.head, self.changed, self.changes)
        self.warnings += links_out_of_reach(self.head, self.changed, (c.folder for c in self.touched))
        found = [self.plan_reading(reading) for reading in self.candidates()]
        if fetch_evals and self.changes:
            found += self.plan_external(Catalog(fetch_evals(), self.head.config, self.head.skills))
        suites = [planned for planned in found if planned]
        if suites:
            self.warnings += unmatched_settings(
                self.head.config, self.base.skill_folders | self.head.skill_folders
            )
        tested = {folder for planned in suites for folder in self.tested_by(planned.suite)}
        untested = [change for change in self.changes.values() if change.folder not in tested]
        return Impact(
            suites=tuple(suites),
            untested=tuple(change.after.name for change in untested),
            untested_folders=tuple((change.before or change.after).folder for change in untested),
            deleted=tuple(self.base.skills[folder].name for folder in self.history.deleted),
            inert=tuple(c.after.name for c in self.touched if c.inert and not c.files),
            moved=self.history.moved,
            removed_suites=self.removed_suites(),
            skipped=tuple(self.skipped),
            other_tools=self.other_tools,
            errors=tuple(dict.fromkeys(self.errors)),
            warnings=tuple(dict.fromkeys(self.warnings)),
        )

    def candidates(self) -> list[Reading]:
        if self.head.config.has_neighbours() and any(c.description_changed for c in self.changes.values()):
            return self.head.all_readings()
        folders = {*(change.folder for change in self.touched), *self.history.gone, *self.watchers}
        about = [reading for folder in folders for reading in self.head.readings_about(folder)]
        offered = [change for change in self.changes.values() if change.description_changed]
        names = {name for c in offered for name in (c.after.name, posixpath.basename(c.folder)) if name}
        return by_path([*about, *self.head.readings_near(self.changed), *self.head.readings_naming(names)])

    def plan_reading(self, reading: Reading) -> PlannedSuite | None:
        before = self.base.reading(self.history.base_path(reading.path))
        old = before.suite if before else None
        if reading.suite is None:
            self.note_unrunnable(reading, before)
            return None
        suite = reading.suite
        evals_changed = self.evals_changed(suite, old) or not self.watchers.isdisjoint(suite.skills[:1])
        runs = evals_changed or bool(self.changes_for(suite))
        known = {skip.name for skip in old.skipped} if old else set()
        for skip in (skip for skip in suite.skipped if runs or skip.name not in known):
            (self.errors if _is_new_flaw(skip, suite, old) else self.skipped).append(skip.problem)
        return self.plan_suite(self.head, suite, old, evals_changed) if runs else None

    def plan_external(self, evals: Catalog) -> Iterable[PlannedSuite | None]:
        """The change did not write these files, so none of their flaws blocks it."""
        for reading in evals.all_readings():
            if reading.suite and self.changes_for(reading.suite):
                self.skipped += [skip.problem for skip in reading.suite.skipped]
                yield self.plan_suite(evals, reading.suite, None, evals_changed=False)
            elif not reading.unbound:
                self.warnings += reading.errors

    def note_unrunnable(self, reading: Reading, before: Reading | None) -> None:
        relevant = reading.path in self.changed or any(concerns(reading, folder) for folder in self.changes)
        if reading.foreign and relevant:
            self.other_tools[reading.path] = reading.format
        never_ran = reading.unbound and not (before and before.suite)
        self.sort_flaws(
            reading.errors, reading.errors if never_ran else before.errors if before else (), relevant
        )
        self.warnings += reading.warnings if relevant else ()

    def sort_flaws(self, now: Iterable[Problem], before: Iterable[Problem], relevant: bool = True) -> None:
        """A flaw that the base already had does not block the change."""
        known = {problem.cause for problem in before}
        for problem in now:
            if problem.cause not in known:
                self.errors.append(problem)
            elif relevant:
                self.warnings.append(problem)

    def changes_for(self, suite: Suite) -> tuple[SkillChange, ...]:
        """A neighbour that the suite did not ask for matters only by its description."""
        return tuple(
            change
            for index, folder in enumerate(suite.skills)
            if (change := self.changes.get(folder))
            and (suite.declares_neighbours or index == 0 or change.description_changed)
        )

    def plan_suite(
        self, source: Catalog, suite: Suite, old: Suite | None, evals_changed: bool
    ) -> PlannedSuite | None:
        changes = self.changes_for(suite)
        baseline = _baseline(suite, changes)
        edits, replaced = self.history.task_edits(suite, old)
        still_listed = {task.name for task in suite.tasks} | {skip.name for skip in suite.skipped}
        if baseline is Baseline.BASE and not self.head.skills[suite.skills[0]].loads_only_when_named:
            if not (suite.declares_neighbours or evals_changed or changes[0].folder == suite.skills[0]):
                suite = as_probes(suite)
            elif any(change.front_matter_changed for change in changes):
                suite = with_probes(suite)
        removed = tuple(task for task in replaced if task.name not in still_listed)
        if not suite.tasks:
            return None
        base_skills, head_skills = make_arms(self.base, self.head, suite, {c.folder: c for c in changes})
        stem = posixpath.basename(suite.path).partition(".")[0]
        declaring = old if source is self.head else suite  # a change cannot write to the evals' repository
        return PlannedSuite(
            suite=suite,
            skill=self.head.skills[suite.skills[0]].name if suite.skills else stem,
            reason=_reason(suite, changes, watched=not self.watchers.isdisjoint(suite.skills[:1])),
            baseline=baseline,
            base=base_skills if baseline.is_run else (),
            head=head_skills,
            fixtures=load_fixtures(source, self.head, suite),
            changes=changes,
            task_edits=edits,
            removed_tasks=removed,
            moved_from=self.history.origins.get(suite.skills[0]) if suite.skills else None,
            declared_urls=declaring.server_urls if declaring else (),
        )

    def evals_changed(self, suite: Suite, old: Suite | None) -> bool:
        if old is None or (len(old.fixtures), len(old.tasks)) != (len(suite.fixtures), len(suite.tasks)):
            return True
        linked = {real for path in suite.fixtures if (real := self.head.tree.find_file(path))}
        paths = (suite.fixtures | linked | suite.answer_key) & self.changed
        # What a skill installs is judged as a change to that skill, and an inert change runs nothing.
        installed = {real for f in suite.skills if paths for real in installed_files(self.head, f).values()}
        for path in paths - installed:
            old_path = self.history.base_path(path)
            if old_path not in self.base.tree.entries:
                return True
            contents = self.base.tree.read(old_path), self.head.tree.read(path)
            if path in suite.answer_key:
                contents = without_trailing_space(contents[0]), without_trailing_space(contents[1])
            if contents[0] == contents[1]:
                continue
            if path not in suite.answer_key and is_shareable(self.head, path):
                return True
            # Repositories bump the version in every evals.json at once, which changes no task.
            if path in suite.answer_key and (suite.declares_neighbours or suite.tasks != old.tasks):
                return True
        return False

    def tested_by(self, suite: Suite) -> set[str]:
        """A skill that is only a neighbour in another's suite still has no evals."""
        if suite.declares_neighbours and self.head.skills.enclosing(suite.path) not in suite.skills:
            return set(suite.skills)
        return {*suite.skills[:1], *(f for t in suite.tasks if t.trigger for f in t.trigger.required)}

    def removed_suites(self) -> tuple[str, ...]:
        """Listed, or deleting a failing suite would look like a fix."""
        kept = {self.history.base_path(path) for path in self.changed if _has_tasks(self.head.reading(path))}
        return tuple(
            path
            for path in sorted(self.changed - kept)
            if (suite := self.base.suite(path))
            and suite.tasks
            and not any(is_under(path, folder) for folder in self.history.deleted)
        )


def _is_new_flaw(skip: Skip, suite: Suite, old: Suite | None) -> bool:
    """A file that is new, or was unreadable, loses nothing by a case that cannot run."""
    if old is None or not skip.is_flaw or any(known.name == skip.name for known in old.skipped):
        return False

    def alike(skips: Iterable[Skip]) -> int:
        cause = skip.problem.cause.replace(f"'{skip.name}'", "", 1)
        return sum(other.problem.cause.replace(f"'{other.name}'", "", 1) == cause for other in skips)

    return alike(suite.skipped) > alike(old.skipped)  # else the case was only renamed or renumbered


def _has_tasks(reading: Reading | None) -> bool:
    return reading is not None and not reading.foreign and bool(reading.tasks or reading.errors)


def _baseline(suite: Suite, changes: tuple[SkillChange, ...]) -> Baseline:
    if not changes:
        return Baseline.SAME_SKILLS
    if any(change.lost_baseline for change in changes):
        return Baseline.BROKEN
    is_new = changes[0].folder == suite.skills[0] and changes[0].before is None
    return Baseline.WITHOUT_SKILL if is_new else Baseline.BASE


def _reason(suite: Suite, changes: tuple[SkillChange, ...], watched: bool) -> str:
    if not changes:
        return "watched path changed" if watched else "evals changed"
    if changes[0].folder == suite.skills[0]:
        return "skill changed" if changes[0].before else "skill added"
    return "neighbour changed: " + ", ".join(change.after.name for change in changes)
