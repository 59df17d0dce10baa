"""How the head's skills, eval files and tasks descend from the base's."""

import posixpath
from dataclasses import replace

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.renames import find_moves
from caliper_ci.model import Suite, Task, Trigger
from caliper_ci.repo.tree import parents, relative_to


class History:
    def __init__(self, base: Catalog, head: Catalog) -> None:
        self._base = base
        self.gone = base.skill_folders - head.skill_folders
        self.origins = find_moves(base, head, self.gone, head.skill_folders - base.skill_folders)
        """The base's folder, by the head's, of each skill that moved."""
        self.moved = {old: new for new, old in self.origins.items()}
        self.deleted = sorted(self.gone - self.moved.keys())

    def base_folder(self, folder: str) -> str | None:
        return folder if folder in self._base.skill_folders else self.origins.get(folder)

    def base_path(self, path: str) -> str:
        """Where the base has a file that may have moved with its skill, and been renamed after it."""
        folder = next((parent for parent in parents(path) if parent in self.origins), None)
        if folder is None:
            return path
        old_folder, relative = self.origins[folder], relative_to(path, folder)
        renamed = relative.replace(posixpath.basename(folder), posixpath.basename(old_folder))
        options = [posixpath.join(old_folder, name) for name in (relative, renamed)]
        return next((option for option in options if option in self._base.tree.entries), path)

    def task_edits(self, suite: Suite, old: Suite | None) -> tuple[dict[str, str], list[Task]]:
        """`new` or `edited` by task name, and the base's version of each task that is edited or gone."""
        if old is None:
            return {}, []
        before = {task.name: self._as_on_head(task) for task in old.tasks}
        edits = {
            task.name: "edited" if task.name in before else "new"
            for task in suite.tasks
            if task.name not in before or _essence(task) != _essence(before[task.name])
        }
        untouched = {task.name for task in suite.tasks} - edits.keys()
        return edits, [task for name, task in before.items() if name not in untouched]

    def _as_on_head(self, task: Task) -> Task:
        def now(folders: frozenset[str]) -> frozenset[str]:
            return frozenset(self.moved.get(folder, folder) for folder in folders)

        trigger = task.trigger and Trigger(now(task.trigger.required), now(task.trigger.forbidden))
        names = None if task.names is None else self.moved.get(task.names, task.names)
        return replace(task, trigger=trigger, names=names)


def _essence(task: Task) -> tuple[object, ...]:
    """Without what a new neighbour or a move changes, which is no edit of the task."""
    inputs = [(item.path, item.content) for item in task.inputs]
    return replace(task, trigger=None, inputs=()), task.trigger and task.trigger.required, inputs
