"""Which of a suite's tasks a change to its evals touches.

Tasks are matched by all that an attempt depends on, and not by name. So a task that was only moved, or
renumbered by an insertion, is untouched.
"""

import posixpath
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.history import History
from caliper_ci.changes.installed import installed_files, is_shareable
from caliper_ci.model import Suite, Task
from caliper_ci.repo.tree import Entry, is_under
from caliper_ci.specs.caliper_fixtures import SPEC_DIR, find_fixtures
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.specs.skill_md import SKILL_FILE


class TaskChanges(NamedTuple):
    touched: frozenset[str]
    """Names of the head's tasks that the base does not have in this form."""
    removed: tuple[Task, ...]
    """The base's tasks that are gone, and were not merely edited or renumbered."""


NO_TASK_CHANGES = TaskChanges(frozenset(), ())


def task_changes(history: History, suite: Suite, old: Suite | None) -> TaskChanges:
    every_name = frozenset(task.name for task in suite.tasks)
    if old is None:
        return TaskChanges(every_name, ())
    head_files, base_files = _SuiteFiles(history.head, suite), _SuiteFiles(history.base, old)
    old_tasks = [history.as_on_head(task) for task in old.tasks]
    tasks = _without_renamed(suite.tasks, old_tasks)
    skipped = {skip.name for skip in suite.skipped}
    removed = tuple(task for task in _gone(old_tasks, tasks) if task.name not in skipped)
    if _shared_settings_changed(history, suite, old) or head_files.shared() != base_files.shared():
        return TaskChanges(every_name, removed)
    now = {task.name: (_text_of(task), head_files.used_by(task)) for task in tasks}
    before = {task.name: (_text_of(task), base_files.used_by(task)) for task in old_tasks}
    untouched = now.keys() - _without_a_match(now, before)
    return TaskChanges(every_name - untouched, removed)


def not_among(tasks: Iterable[Task], others: Iterable[Task]) -> list[Task]:
    """The tasks that none of the others repeats, under any name."""
    texts = set(map(_text_of, others))
    return [task for task in tasks if _text_of(task) not in texts]


def _without_renamed(tasks: Sequence[Task], old_tasks: Sequence[Task]) -> list[Task]:
    """A renamed task counts as one added and one removed, since settings know tasks by name."""
    names, old_names = {task.name for task in tasks}, {task.name for task in old_tasks}
    lost_their_name = {_text_of(task) for task in old_tasks if task.name not in names}
    return [task for task in tasks if task.name in old_names or _text_of(task) not in lost_their_name]


def _gone(old_tasks: Sequence[Task], tasks: Sequence[Task]) -> list[Task]:
    now = {task.name: _text_of(task) for task in tasks}
    before = {task.name: _text_of(task) for task in old_tasks}
    new_or_edited = _without_a_match(now, before)
    gone = _without_a_match(before, now) - new_or_edited
    return [task for task in old_tasks if task.name in gone]


def _text_of(task: Task) -> Task:
    """The task without its name, and without the places in the repository that its inputs come from."""
    inputs = tuple(replace(item, source=None) for item in task.inputs)
    return replace(task, name="", inputs=inputs, support=frozenset())


def _without_a_match(these: Mapping[str, Hashable], others: Mapping[str, Hashable]) -> set[str]:
    """The names in `these` whose content `others` lacks. Each of those matches once, its namesake first."""
    spare = Counter(content for name, content in others.items() if these.get(name) != content)
    unmatched = set()
    for name, content in these.items():
        if others.get(name) == content:
            continue
        if spare[content]:
            spare[content] -= 1
        else:
            unmatched.add(name)
    return unmatched


def _shared_settings_changed(history: History, suite: Suite, old: Suite) -> bool:
    """Whether the suite installs other skills or files than it did, or has any other setting."""
    old_skills = tuple(history.moved.get(folder, folder) for folder in old.skills)
    if _settings_of(suite) != _settings_of(replace(old, skills=old_skills)):
        return True
    declared = suite.skills if suite.declares_neighbours else suite.skills[:1]
    return any(_installs_other_files(history, folder) for folder in declared if not is_plugin(folder))


def _settings_of(suite: Suite) -> Suite:
    """The suite without what belongs to single tasks. A field that is not listed here counts as shared."""
    return replace(
        suite, path="", tasks=(), skipped=(), notes=(), fixtures=frozenset(), answer_key=frozenset()
    )


def _installs_other_files(history: History, folder: str) -> bool:
    """Whether a skill's file became, or stopped being, a fixture or an answer. No attempt gets those."""
    base, head = history.base, history.head
    old = history.origins.get(folder, folder)
    differing = installed_files(base, old).keys() ^ installed_files(head, folder).keys()
    return any(base.tree.find_file(old, path) and head.tree.find_file(folder, path) for path in differing)


class _SuiteFiles:
    """The files that a suite's tasks use in one tree, in a form that can be compared with another tree's."""

    def __init__(self, catalog: Catalog, suite: Suite) -> None:
        self._catalog = catalog
        self._suite = suite
        self._folder = posixpath.dirname(suite.path)
        self._reached_by = cache(self._find_reached_by)
        self._all_fixtures = cache(lambda: self._versions(suite.fixtures))

    def shared(self) -> Hashable:
        """What every task may use: the programs on its path, and its MCP servers."""
        suite = self._suite
        on_path = [path for path in suite.fixtures if any(is_under(path, top) for top in suite.extra_path)]
        return self._versions([*on_path, *(path for server in suite.mcp_servers for path in server.files)])

    def used_by(self, task: Task) -> Hashable:
        inputs = tuple(self._entry(item.source) for item in task.inputs if item.source)
        return inputs, self._versions(task.support) if task.support else self._reached_by(task.code)

    def _find_reached_by(self, code: str) -> Hashable:
        """What hooks and asserts reach through the spec's folder. In doubt, that is every fixture."""
        tree = self._catalog.tree
        named = find_fixtures(tree, self._folder, code)
        reaches_whole_folder = self._suite.path in named
        named &= self._suite.fixtures
        real_paths = filter(None, map(tree.find_file, named))
        if reaches_whole_folder or any(SPEC_DIR.encode() in tree.peek(path) for path in real_paths):
            return self._all_fixtures()
        return self._versions(named)

    def _versions(self, paths: Iterable[str]) -> Hashable:
        """Each file by its path from the spec, since the two may have moved together."""
        usable = filter(self._is_support_file, paths)
        return frozenset((posixpath.relpath(path, self._folder or "."), self._entry(path)) for path in usable)

    def _is_support_file(self, path: str) -> bool:
        """A spec's folder may also hold the skill's SKILL.md and other eval files, which do not count."""
        folder, name = posixpath.split(path)
        return not (name == SKILL_FILE and folder in self._suite.skills) and is_shareable(self._catalog, path)

    def _entry(self, path: str) -> Entry | None:
        real = self._catalog.tree.find_file(path)
        return self._catalog.tree.entry(real) if real else None
