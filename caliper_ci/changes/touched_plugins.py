"""Which plugins a change may concern."""

import posixpath
from collections.abc import Set

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.unrelated import pages_in
from caliper_ci.repo.git import GitTree
from caliper_ci.specs.plugin_manifest import MARKETPLACE, Plugin
from caliper_ci.specs.plugin_references import PLUGIN_ROOT, plugin_around


def touched_plugins(head: Catalog, tree: GitTree, changed: Set[str], around: Set[str]) -> list[Plugin]:
    """`around` has every folder that holds a changed file, or a link to one."""
    plugins = head.skills.plugins
    found = [plugin for root in sorted(around) for plugin in plugins.declared_at(root)]
    found += [plugins[folder] for folder in sorted(head.plugins_with_cases)]
    for folder in marketplaces_in(changed):
        found += plugins.listed_around(folder)
    # A folder with no manifest is a plugin only to the skills that find their files through it.
    undeclared = {root for root in around if not plugins.declared_at(root)}
    pages = pages_in(tree, {posixpath.join(root, "skills") for root in undeclared})
    users = {head.skills.enclosing(page) for page in tree.mentioning([PLUGIN_ROOT], pages)}
    around_users = (
        plugin_around(head.skills, skill) for skill in sorted(head.skill_folders) if skill in users
    )
    found += filter(None, around_users)
    is_listing_changed = bool(marketplaces_in(changed))
    touched = (plugin for plugin in dict.fromkeys(found) if plugin.root in around or is_listing_changed)
    return [plugin for plugin in touched if not head.config.ignores(plugin.folder)]


def marketplaces_in(paths: Set[str]) -> list[str]:
    """The root of each marketplace whose list of plugins is among the paths."""
    lists = (path for path in sorted(paths) if f"/{path}".endswith(f"/{MARKETPLACE}"))
    return [path.removesuffix(MARKETPLACE).rstrip("/") for path in lists]
