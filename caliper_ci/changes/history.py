"""How the head's skills, eval files and tasks descend from the base's."""

import posixpath
from dataclasses import replace
from functools import cache

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.plugin_versions import compare_plugin
from caliper_ci.changes.renames import find_moves
from caliper_ci.changes.skill_change import SkillChange, compare_skill
from caliper_ci.model import Suite, Task, TaskEdit, Trigger
from caliper_ci.repo.tree import parents, relative_to
from caliper_ci.specs.plugin_manifest import Plugin
from caliper_ci.specs.plugins import is_plugin


class History:
    def __init__(self, base: Catalog, head: Catalog) -> None:
        self.base = base
        self.head = head
        self.gone = base.skill_folders - head.skill_folders
        self.origins = find_moves(base, head, self.gone, head.skill_folders - base.skill_folders)
        """The base's folder, by the head's, of each skill that moved."""
        self.moved = {old: new for new, old in self.origins.items()}
        self.deleted = set(self.gone - self.moved.keys())
        self.change_of = cache(self._compare)
        self.plugin_origin = cache(self._find_plugin_origin)

    def _find_plugin_origin(self, folder: str) -> str | None:
        """The base's folder of a plugin: the one of its name that held its skills, or else the same one."""
        plugin, plugins = self.head.skills.plugins[folder], self.base.skills.plugins
        was_there = plugins.declared_at(plugin.root)
        if not was_there and self.base.tree.is_folder(plugin.root):
            was_there = tuple(old for old in plugins.at(plugin.root) if old.members or not plugin.is_declared)
        moved_skills = (self.origins[each.folder] for each in plugin.members if each.folder in self.origins)
        others = (*filter(None, map(plugins.of_skill, moved_skills)), *plugins.listed_around(plugin.root))
        namesakes = (old.folder for old in (*was_there, *others) if old.name == plugin.name)
        return next(namesakes, None) or next((old.folder for old in was_there if old.folder == folder), None)

    def kept_members(self, folder: str) -> dict[str, str]:
        """The head's folder, by the base's, of each skill that a plugin of the head had in the base too."""
        members = self.head.skills.plugins[folder].members
        return {self.origins.get(member.folder, member.folder): member.folder for member in members}

    def _compare(self, folder: str) -> SkillChange:
        """How the skill in this folder of the head differs from its version in the base."""
        if is_plugin(folder):
            origin = self.plugin_origin(folder)
            return compare_plugin(self.base, origin, self.head, folder, self.kept_members(folder))
        old = folder if folder in self.base.skill_folders else self.origins.get(folder)
        return compare_skill(self.base, old, self.head, folder)

    def head_has(self, folder: str) -> bool:
        """Whether a skill's or a plugin's folder still holds one."""
        if is_plugin(folder):
            return self.head.tree.is_folder(posixpath.dirname(folder))
        return folder in self.head.skill_folders

    def plugins_on_head(self, old: Suite) -> list[Plugin]:
        """The head's versions of the plugins that a suite of the base loads."""
        folders = (folder for folder in old.plugin_parts if is_plugin(folder) and self.head_has(folder))
        return [self.head.skills.plugins[folder] for folder in folders]

    def base_path(self, path: str) -> str:
        """Where the base has a file that may have moved with its skill, and been renamed after it."""
        moved_around = [folder for folder in parents(path) if folder in self.origins]
        if not moved_around:
            return path
        folder = moved_around[0]
        old_folder = self.origins[folder]
        relative = relative_to(path, folder)
        renamed = relative.replace(posixpath.basename(folder), posixpath.basename(old_folder))
        for name in (relative, renamed):
            old_path = posixpath.join(old_folder, name)
            if old_path in self.base.tree.entries or self.base.reading(old_path):
                return old_path
        return path

    def task_edits(self, suite: Suite, old: Suite | None) -> tuple[dict[str, TaskEdit], list[Task]]:
        """Returns `new` or `edited` by task name, and the base's version of each edited or removed task."""
        if old is None:
            return {}, []
        before = {task.name: self.as_on_head(task) for task in old.tasks}
        edits = {}
        for task in suite.tasks:
            if task.name not in before:
                edits[task.name] = TaskEdit.NEW
            elif _comparable(task) != _comparable(before[task.name]):
                edits[task.name] = TaskEdit.EDITED
        untouched = {task.name for task in suite.tasks} - edits.keys()
        return edits, [task for name, task in before.items() if name not in untouched]

    def as_on_head(self, task: Task) -> Task:
        """A task of the base, with the skills that it refers to in the folders that they have moved to."""
        if task.trigger:
            required = frozenset(self.moved.get(folder, folder) for folder in task.trigger.required)
            forbidden = frozenset(self.moved.get(folder, folder) for folder in task.trigger.forbidden)
            task = replace(task, trigger=Trigger(required, forbidden))
        if task.names in self.moved:
            task = replace(task, names=self.moved[task.names])
        return task


def _comparable(task: Task) -> tuple[object, ...]:
    """A task without the parts that a new neighbour or a move changes, since that is no edit of it."""
    inputs = [(item.path, item.content) for item in task.inputs]
    required = task.trigger.required if task.trigger else None
    return replace(task, trigger=None, inputs=()), required, inputs
