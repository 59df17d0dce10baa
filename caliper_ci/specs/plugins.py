"""The Claude Code plugins of one tree: those with a manifest, and those that a marketplace lists."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from caliper_ci.documents.document import as_list, as_mapping, as_text
from caliper_ci.documents.json_file import load_settings
from caliper_ci.errors import BadInput, Problem
from caliper_ci.repo.tree import Tree, is_under, parents
from caliper_ci.specs.plugin_manifest import MANIFEST, MARKETPLACE, PLUGIN_FOLDER, Plugin, read_plugin

ABOUT_THE_LISTING = frozenset({"source", "strict", "category", "tags"})
"""The keys of a marketplace's entry that are no part of a manifest."""

Entries = dict[str, list[Mapping[str, Any]]]
"""A marketplace's local plugins, by their root."""


def is_plugin(folder: str) -> bool:
    """Whether a folder that identifies a skill or a plugin is a plugin's."""
    return posixpath.basename(folder).partition("@")[0] == PLUGIN_FOLDER


class Plugins:
    def __init__(self, tree: Tree, scope: str, skill_at: Callable[[str], str | None]) -> None:
        self._tree = tree
        self._scope = scope
        self._skill_at = skill_at
        self.at = cache(self._read_root)
        self._marketplace = cache(self._read_marketplace)

    def __getitem__(self, folder: str) -> Plugin:
        plugins = self.at(posixpath.dirname(folder))
        return next((plugin for plugin in plugins if plugin.folder == folder), plugins[0])

    def declared_at(self, root: str) -> tuple[Plugin, ...]:
        if self._tree.find_file(root, MANIFEST) or self._entries_for(root):
            return self.at(root)
        return ()

    def around(self, path: str) -> list[Plugin]:
        """The declared plugins whose root is `path` or a folder around it, nearest first."""
        return [plugin for root in self._roots_from(path) for plugin in self.declared_at(root)]

    def listed_around(self, path: str) -> Iterator[Plugin]:
        """Yields every plugin of the marketplaces at `path` and around it."""
        for folder in self._roots_from(path):
            for root in self._marketplace(folder)[0]:
                yield from self.at(root)

    def of_skill(self, folder: str) -> Plugin | None:
        """The declared plugin that offers a skill, which may link to it from elsewhere in its marketplace."""
        for plugins in (self.around(folder), self.listed_around(folder)):
            for plugin in plugins:
                if folder in plugin.member_folders:
                    return plugin
        return None

    def with_dependencies(self, plugins: Iterable[Plugin]) -> tuple[list[Plugin], list[str]]:
        """Returns the plugins with all that they depend on, and the names of those that are not here."""
        found = list(dict.fromkeys(plugins))
        missing = []
        for plugin in found:  # which grows
            for name in plugin.dependencies:
                known = (*found, *self.listed_around(plugin.root))
                other = next((each for each in known if each.name == name), None)
                if other is None:
                    missing.append(name)
                elif other not in found:
                    found.append(other)
        return found, list(dict.fromkeys(missing))

    def marketplace_flaws(self, folder: str) -> tuple[Problem, ...]:
        return self._marketplace(folder)[1]

    def _roots_from(self, path: str) -> list[str]:
        return [folder for folder in (path, *parents(path)) if is_under(folder, self._scope)]

    def _entries_for(self, root: str) -> list[Mapping[str, Any]]:
        found = (self._marketplace(folder)[0].get(root) for folder in self._roots_from(root))
        return next(filter(None, found), [])

    def _read_root(self, root: str) -> tuple[Plugin, ...]:
        """Any folder can be loaded as a plugin. A marketplace may make several of one."""
        folder = posixpath.join(root, PLUGIN_FOLDER)
        entries = self._entries_for(root)
        if len(entries) <= 1:
            return (read_plugin(self._tree, folder, entries[0] if entries else None, self._skill_at),)
        if self._tree.find_file(root, MANIFEST):
            return (read_plugin(self._tree, folder, None, self._skill_at),)
        names = (str(entry.get("name")).replace("/", "-") for entry in entries)
        named = dict(zip(names, entries, strict=True))
        return tuple(read_plugin(self._tree, f"{folder}@{n}", e, self._skill_at) for n, e in named.items())

    def _read_marketplace(self, folder: str) -> tuple[Entries, tuple[Problem, ...]]:
        path = self._tree.find_file(folder, MARKETPLACE)
        if path is None:
            return {}, ()
        try:
            document = load_settings(path, self._tree.peek(path))
        except BadInput as error:
            return {}, error.problems
        data = as_mapping(document.data)
        shared_root = as_text(as_mapping(data.get("metadata")).get("pluginRoot")) or ""
        entries: Entries = {}
        flaws = []
        for index, entry in enumerate(map(as_mapping, as_list(data.get("plugins")))):
            source = as_text(entry.get("source"))  # an object names another repository
            if source is None:
                continue
            if not source.startswith("."):
                source = posixpath.join(shared_root, source)
            root = self._tree.resolve(folder, source)
            if root is not None and is_under(root, folder) and self._tree.is_folder(root):
                own = {key: value for key, value in entry.items() if key not in ABOUT_THE_LISTING}
                entries.setdefault(root, []).append(own)
            elif source.startswith("./") and not any(is_under(root or "", s) for s in self._tree.submodules):
                cause, fix = f"There is no plugin at '{source}'.", "Correct the path, or remove the entry."
                flaws.append(document.problem(["plugins", index, "source"], cause, fix))
        return entries, tuple(flaws)
