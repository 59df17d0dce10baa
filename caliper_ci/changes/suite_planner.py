"""Decides whether a change calls for one suite, and with which tasks and arms."""

from collections.abc import Sequence
from dataclasses import replace

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.change_set import ChangeSet
from caliper_ci.changes.comparison_basis import is_taken_from_the_head, reason_and_baseline
from caliper_ci.changes.impact import AffectedSuite
from caliper_ci.changes.installed import installed_files, is_shareable
from caliper_ci.changes.load_skills import ArmLoader, load_fixtures
from caliper_ci.changes.probes import as_probes, with_probes
from caliper_ci.changes.reach import body_can_move, can_move_every_task
from caliper_ci.changes.skill_change import SkillChange, without_trailing_space
from caliper_ci.changes.stolen_prompts import find_contests, with_rivals
from caliper_ci.changes.touched_tasks import NO_TASK_CHANGES, task_changes
from caliper_ci.model import Baseline, Suite
from caliper_ci.specs.plugin_references import loading
from caliper_ci.specs.plugins import is_plugin

OWN_SKILL_NOT_COMPARED = "the base's SKILL.md is broken, so only the change to its neighbours is compared."
PLUGIN_NOT_COMPARED = "the base's plugin is broken, so only the change to skills is compared."


class SuitePlanner:
    def __init__(self, change: ChangeSet) -> None:
        self.change = change
        self.base, self.head, self.history = change.base, change.head, change.history
        self.loader = ArmLoader(self.history)
        self.contests = find_contests(self.head, change.redescribed.values())
        self._offered_anew = {folder for folder, each in change.changes.items() if can_move_every_task(each)}
        self._installers: dict[str, set[str]] = {}
        """The touched skills that install a file, by the file's real path."""
        for touched in change.touched:
            for real in installed_files(self.head, touched.folder).values():
                self._installers.setdefault(real, set()).add(touched.folder)

    def with_the_bases_plugin(self, suite: Suite, old: Suite | None) -> Suite:
        """If only the base's skill refers to its plugin, the base's arm would fail without it."""
        if suite.plugin_parts or old is None or not suite.skills:
            return suite
        return loading(suite, self.history.plugins_on_head(old), self.head.skills)

    def plan(self, source: Catalog, suite: Suite, old: Suite | None, *, evals_changed: bool) -> AffectedSuite:
        """`source` holds the suite: the head, or the evals' own repository."""
        changes = self.change.affecting(suite)
        edits, _ = self.history.task_edits(suite, old)
        touched, removed = task_changes(self.history, suite, old) if source is self.head else NO_TASK_CHANGES
        suite = self._with_needed_probes(suite, changes, evals_changed=evals_changed)
        if source is self.head and (contest := self.contests.get(suite.path)):
            suite = with_rivals(suite, contest, runs_anyway=evals_changed or bool(changes))
            changes = self.change.affecting(suite)
        is_watched = self.change.is_watched_by(suite)
        reason, baseline = reason_and_baseline(suite, changes, self.history, watched=is_watched)
        from_the_head = [change.folder for change in changes if is_taken_from_the_head(change, suite)]
        if baseline.is_run and from_the_head:
            note = PLUGIN_NOT_COMPARED if is_plugin(from_the_head[0]) else OWN_SKILL_NOT_COMPARED
            suite = replace(suite, notes=(*suite.notes, note))
        compared = [change.folder for change in changes if change.folder not in from_the_head]
        declaring = old if source is self.head else suite  # a change cannot write to the evals' repository
        return replace(
            self.loader.with_arms(suite, reason, baseline, compared),
            fixtures=load_fixtures(source, self.head, suite),
            changes=changes,
            task_edits=edits,
            removed_tasks=removed,
            declared_urls=self._declared_urls(suite, declaring),
            unmoved_tasks=self._beyond_reach(suite, changes) - touched,
        )

    def _with_needed_probes(
        self, suite: Suite, changes: Sequence[SkillChange], *, evals_changed: bool
    ) -> Suite:
        _, baseline = reason_and_baseline(suite, changes, self.history, watched=False)
        if baseline is not Baseline.BASE or self.head.skills[suite.skills[0]].loads_only_when_named:
            return suite
        own = (suite.skills[0], *suite.plugin_parts)
        only_neighbours_changed = not evals_changed and all(change.folder not in own for change in changes)
        # A case of `claude plugin eval` need not be about a skill at all.
        is_about_its_skill = not is_plugin(suite.skills[0]) and not any(task.rules for task in suite.tasks)
        if only_neighbours_changed and is_about_its_skill and not suite.declares_neighbours:
            return as_probes(suite)
        return with_probes(suite) if any(change.front_matter_changed for change in changes) else suite

    def _declared_urls(self, suite: Suite, declaring: Suite | None) -> tuple[str, ...]:
        urls = list(declaring.server_urls) if declaring else []
        if suite.skills and (configured := self.head.config.for_skill(suite.skills[0]).mcp):
            urls += [server.url for server in configured.values() if server.url]
        return tuple(dict.fromkeys(urls))

    def _beyond_reach(self, suite: Suite, changes: Sequence[SkillChange]) -> frozenset[str]:
        """The names of the tasks that no change to a skill, or to a watched path, can move."""
        if self.change.is_watched_by(suite) or not self._offered_anew.isdisjoint(suite.installed):
            return frozenset()
        return frozenset(
            task.name
            for task in suite.tasks
            if not any(body_can_move(change.folder, task, suite) for change in changes)
        )

    def evals_changed(self, suite: Suite, old: Suite | None) -> bool:
        if old is None or _sizes(old) != _sizes(suite):
            return True
        linked = {real for path in suite.fixtures if (real := self.head.tree.find_file(path))}
        for path in (suite.fixtures | linked | suite.answer_key) & self.change.paths:
            # What a skill installs is judged as a change to that skill, and an inert change runs nothing.
            is_installed = any(folder in suite.skills for folder in self._installers.get(path, ()))
            if not is_installed and self._eval_file_changed(path, suite, old):
                return True
        return False

    def _eval_file_changed(self, path: str, suite: Suite, old: Suite) -> bool:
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
        if not suite.declares_neighbours and (suite.tasks, suite.skills) == (old.tasks, old.skills):
            return False
        before = without_trailing_space(self.base.tree.peek(old_path))
        return before != without_trailing_space(self.head.tree.peek(path))


def _sizes(suite: Suite) -> tuple[int, ...]:
    """A file that was deleted is no longer among a suite's own, so only a count shows it."""
    return len(suite.tasks), len(suite.fixtures), len(suite.answer_key)
