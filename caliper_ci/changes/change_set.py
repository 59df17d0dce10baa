"""The skills and plugins that a change touches, and what it did to each."""

import posixpath
from collections.abc import Set

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.history import History
from caliper_ci.changes.skill_change import SkillChange
from caliper_ci.changes.unrelated import links_near_skills, pages_in, ways_to_link
from caliper_ci.config import Config
from caliper_ci.model import Suite
from caliper_ci.repo.git_tree import GitTree
from caliper_ci.repo.tree import parents
from caliper_ci.specs.copies import edited_copies
from caliper_ci.specs.plugin_manifest import MANIFEST, MARKETPLACE, PLUGIN_FOLDER, Plugin
from caliper_ci.specs.plugin_references import PLUGIN_ROOT, plugin_around
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import NEVER_SEARCHED, Skills


class ChangeSet:
    def __init__(self, base: GitTree, head: GitTree, config: Config, paths: Set[str]) -> None:
        self.paths = paths
        base_skills = Skills(base)
        self.copies = edited_copies(base_skills, paths)
        self.base = Catalog(base, config, base_skills, edited_copies=self.copies)
        self.head = Catalog(head, config, edited_copies=self.copies)
        self.history = History(self.base, self.head)
        lists = (path for path in sorted(paths) if f"/{path}".endswith(f"/{MARKETPLACE}"))
        roots = (path.removesuffix(MARKETPLACE).rstrip("/") for path in lists)
        self.marketplaces = [root for root in roots if self._is_real(root)]
        """The root of each one whose list of plugins changed."""
        around = self._folders_around(head)
        has_a_list = (folder for folder in sorted(around) if head.find_file(folder, MARKETPLACE))
        self.marketplaces_around = [folder for folder in has_a_list if self._is_real(folder)]
        self.touched = [self.history.change_of(folder) for folder in sorted(around & self.head.skill_folders)]
        """Skills only, and also those to which the change makes no difference."""
        self.plugins = self._touched_plugins(head, around)
        of_plugins = [self.history.change_of(p.folder) for p in self.plugins if not self._is_within_skills(p)]
        self.changes = {change.folder: change for change in (*self.touched, *of_plugins) if change.files}
        self.redescribed = {f: change for f, change in self.changes.items() if change.description_changed}
        self.watchers = self.head.watchers(paths)

    def affecting(self, suite: Suite) -> tuple[SkillChange, ...]:
        """The changes that can affect a suite. An undeclared neighbour matters only by its description."""
        neighbours = self.changes if suite.declares_neighbours else self.redescribed
        folders = [*suite.skills[:1], *(f for f in suite.skills[1:] if f in neighbours), *suite.plugin_parts]
        return tuple(self.changes[folder] for folder in dict.fromkeys(folders) if folder in self.changes)

    def is_watched_by(self, suite: Suite) -> bool:
        """Whether the `watch` setting of the suite's own skill covers a changed path."""
        return not self.watchers.isdisjoint(suite.skills[:1])

    def is_more_than_skills(self, change: SkillChange) -> bool:
        """Whether a change to a plugin goes beyond which skills it has, which is reported on its own."""
        plugin = self.head.skills.plugins[change.folder]
        for relative in change.files:
            path = posixpath.normpath(posixpath.join(change.folder, relative))
            owners = {side.skills.enclosing(path) for side in (self.base, self.head)}
            if owners <= {None, plugin.root} and (
                plugin.sets_more_than_skills or not path.endswith(MANIFEST)
            ):
                return plugin.is_declared
        return False

    def _is_within_skills(self, plugin: Plugin) -> bool:
        """Whether the change only edits skills that the plugin has on both sides, which is the usual case."""
        origin = self.history.plugin_origin(plugin.folder)
        if origin is None or self.base.skills.plugins[origin].members != plugin.members:
            return False
        return all(not plugin.member_folders.isdisjoint(parents(path)) for path in self.paths)

    def _folders_around(self, tree: GitTree) -> set[str]:
        """The folders that hold a changed file, or a symlink or a Markdown link that may lead to one."""
        around = {folder for path in self.paths for folder in parents(path)}
        targets = (around | self.paths) - {""}
        links = [link for link in links_near_skills(tree) if tree.resolve(link) in targets]
        owners = {path: self.head.skills.enclosing(path) for path in self.paths}
        names = {f"/{posixpath.basename(path)}" for path in self.paths} - {f"/{SKILL_FILE}"}
        names |= ways_to_link(path for path, owner in owners.items() if not owner)
        # Another skill may use a script of this one, and so those beside it.
        in_skills = (owner for path, owner in owners.items() if owner and not path.endswith(SKILL_FILE))
        names.update(f"../{posixpath.basename(owner)}/" for owner in in_skills)
        pages = tree.mentioning(names, pages_in(tree, self.head.skill_folders - around))
        return around.union(folder for path in (*links, *pages) for folder in parents(path))

    def _touched_plugins(self, tree: GitTree, around: Set[str]) -> list[Plugin]:
        skills, plugins = self.head.skills, self.head.skills.plugins
        found = [plugin for root in sorted(around) for plugin in plugins.declared_at(root)]
        found += [plugins[folder] for folder in sorted(self.head.plugins_with_cases)]
        # A folder with no manifest is also a plugin to the skills that find their files through it.
        undeclared = {posixpath.join(root, "skills") for root in around if not plugins.declared_at(root)}
        users = {
            skills.enclosing(page) for page in tree.mentioning([PLUGIN_ROOT], pages_in(tree, undeclared))
        }
        found += filter(
            None, (plugin_around(skills, f) for f in sorted(self.head.skill_folders) if f in users)
        )
        found = [plugin for plugin in found if plugin.root in around]
        found += [plugin for folder in self.marketplaces for plugin in plugins.listed_around(folder)]
        return [plugin for plugin in dict.fromkeys(found) if self._is_real(plugin.root)]

    def _is_real(self, root: str) -> bool:
        """Whether a plugin or a marketplace is neither ignored, nor some test's sample or a template."""
        is_ignored = self.head.config.ignores(posixpath.join(root, PLUGIN_FOLDER))
        return (
            not is_ignored
            and NEVER_SEARCHED.isdisjoint(root.split("/"))
            and not self.head.skills.is_mock(root)
        )
