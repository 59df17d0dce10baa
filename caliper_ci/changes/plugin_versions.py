"""Loads and compares versions of a plugin. Its skills are loaded and compared on their own."""

import json
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import replace

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.fingerprint import files_key, plugin_key
from caliper_ci.changes.installed import installed_files
from caliper_ci.changes.plugin_files import plugin_files
from caliper_ci.changes.skill_change import INERT_FILES, SkillChange, is_same_file, live_content
from caliper_ci.model import File, Skill
from caliper_ci.plugin_types import PluginParts
from caliper_ci.repo.tree import is_under
from caliper_ci.specs.plugin_manifest import MANIFEST, Plugin
from caliper_ci.specs.skill_md import SKILL_FILE

UP = "../"
"""Leads from the folder that identifies a plugin to its root."""
INERT_KEYS = frozenset(
    {"$schema", "version", "description", "displayName", "author", "homepage", "repository", "license"}
    | {"keywords", "metadata", "experimental"}
)
KINDS_OF_PARTS = {
    "hooks": "hooks",
    "workflows": "workflows",
    "output-styles": "output styles",
    "bin": "programs in bin/",
}


def load_plugin(
    catalog: Catalog, folder: str, known_as: str, moved: Mapping[str, str] | None = None
) -> Skill:
    """`moved` is for the base's version: the head's folder of each of its skills that the head's has too.

    The files of its other skills then count as the plugin's own.
    """
    plugin = catalog.skills.plugins[folder]
    found = plugin_files(catalog, plugin)
    dropped = dict(_files_of_dropped_skills(catalog, plugin, moved))
    paths = {**found.installed, **dropped}
    files = [file for path, real in paths.items() if (file := catalog.tree.file(real, UP + path))]
    members = plugin.members
    if moved is not None:
        members = tuple(replace(each, folder=moved[each.folder]) for each in members if each.folder in moved)
    parts = PluginParts(
        members=members,
        commands=tuple((name, UP + path) for name, path in plugin.commands.items()),
        agents=tuple((name, UP + path) for name, path in plugin.agents.items()),
        servers=tuple((name, json.dumps(settings)) for name, settings in plugin.servers.items()),
        beyond_skills=tuple(_kinds_beyond_skills(plugin, found.live)),
        starters=tuple(replace(s, files=frozenset(UP + path for path in s.files)) for s in found.starters),
        settings_files=frozenset(UP + path for path in plugin.settings_files),
    )
    live = [file for file in files if (path := file.path.removeprefix(UP)) in found.live or path in dropped]
    return Skill(
        known_as,
        plugin.name,
        (*files, _manifest_file(catalog, plugin)),
        user_invocable=False,
        key=plugin_key(_live_manifest(plugin), members, live),
        too_large=found.too_large,
        watched=files_key(catalog.tree, catalog.watched_by(folder)),
        plugin=parts,
    )


def compare_plugin(
    base: Catalog, old: str | None, head: Catalog, new: str, moved: Mapping[str, str]
) -> SkillChange:
    """As `compare_skill`. `moved` is as for `load_plugin`."""
    after = head.skills.plugins[new]
    now = plugin_files(head, after)
    if old is None:
        return SkillChange(None, head.skills[new], tuple(UP + path for path in (MANIFEST, *sorted(now.live))))
    before = base.skills.plugins[old]
    was = plugin_files(base, before)
    changed = set(dict(_files_of_dropped_skills(base, before, moved)))
    for path in was.live | now.live:
        # A file that is installed on one side only may just have come into use, or gone out of it.
        old_real, new_real = base.tree.find_file(before.root, path), head.tree.find_file(after.root, path)
        if not _is_alike(base, old_real, head, new_real) and path.lower() not in INERT_FILES:
            changed.add(path)
    if _live_manifest(before) != _live_manifest(after):
        changed.add(MANIFEST)
    # A skill is called by its folder's name, so a move changes what the agent is offered.
    places = {moved.get(member.folder): member.path for member in before.members}
    shifted = [each for each in after.members if places.get(each.folder, each.path) != each.path]
    changed.update(posixpath.join(member.path, SKILL_FILE) for member in shifted)
    return SkillChange(base.skills[old], head.skills[new], tuple(UP + path for path in sorted(changed)))


def _is_alike(base: Catalog, old: str | None, head: Catalog, new: str | None) -> bool:
    if old is None or new is None:
        return old == new
    if is_same_file(base.tree, old, head.tree, new):
        return True
    was, now = base.tree.read(old), head.tree.read(new)
    return was != now and live_content(old, was) == live_content(new, now)  # else the mode changed


def _files_of_dropped_skills(
    catalog: Catalog, plugin: Plugin, moved: Mapping[str, str] | None
) -> Iterator[tuple[str, str]]:
    for member in plugin.members:
        if moved is not None and member.folder not in moved:
            files = installed_files(catalog, member.folder).items()
            yield from ((posixpath.join(member.path, p), real) for p, real in files if not p.startswith(UP))


def _live_manifest(plugin: Plugin) -> tuple[object, ...]:
    kept = {key: value for key, value in plugin.manifest.items() if key not in INERT_KEYS}
    return kept, bool(plugin.errors)


def _manifest_file(catalog: Catalog, plugin: Plugin) -> File:
    """The file itself where it will do. A broken one is kept too, so that the CLI refuses it as well."""
    own = catalog.tree.file(posixpath.join(plugin.root, MANIFEST), UP + MANIFEST)
    # The CLI knows dependencies only by a marketplace's install. We load them beside the plugin.
    wanted = {key: value for key, value in plugin.manifest.items() if key != "dependencies"}
    if own and (plugin.errors or not (plugin.has_parts_from_its_entry or plugin.dependencies)):
        return own
    return File(UP + MANIFEST, json.dumps(wanted, indent=2, default=str).encode())


def _kinds_beyond_skills(plugin: Plugin, live: frozenset[str]) -> Iterator[str]:
    named = {"commands": plugin.commands, "agents": plugin.agents, "MCP servers": plugin.servers}
    yield from (words for words, found in named.items() if found)
    for place, words in KINDS_OF_PARTS.items():
        if plugin.manifest.get(place) or any(is_under(path, place) for path in live):
            yield words
