"""Reads one Claude Code plugin: what it offers, and the flaws for which Claude Code would not load it."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from caliper_ci.documents.document import Document, as_list, as_mapping, as_text
from caliper_ci.documents.json_file import load_settings
from caliper_ci.errors import BadInput, Problem
from caliper_ci.plugin_types import MCP_CALL, Member, Starter
from caliper_ci.repo.tree import Tree, is_under, relative_to
from caliper_ci.specs.skill_md import SKILL_FILE, read_skill_md

PLUGIN_FOLDER = ".claude-plugin"
MANIFEST = f"{PLUGIN_FOLDER}/plugin.json"
MARKETPLACE = f"{PLUGIN_FOLDER}/marketplace.json"
HOOKS = "hooks/hooks.json"
SERVERS = ".mcp.json"
DEFAULT_PLACES = {
    "skills": "skills",
    "commands": "commands",
    "agents": "agents",
    "outputStyles": "output-styles",
    "workflows": "workflows",
    "hooks": "hooks",
    "mcpServers": SERVERS,
    "lspServers": ".lsp.json",
}
"""Where each kind of part lies, by the manifest's key that can name other places for it."""
OTHER_PLACES = ("bin", "monitors", "settings.json")
USABLE_NAME = re.compile(r"[^\s/\\\0]{1,128}")


@dataclass(frozen=True, eq=False)
class Plugin:
    """Its paths are from its root, except `folder`, `root` and its members' folders."""

    folder: str
    """What identifies it among skills' folders: `ROOT/.claude-plugin`, with `@NAME` if a root has several."""
    root: str
    name: str
    manifest: Mapping[str, Any]
    """With what its marketplace's entry adds."""
    is_declared: bool
    """Whether a manifest or a marketplace says that it is a plugin."""
    has_parts_from_its_entry: bool
    members: tuple[Member, ...]
    commands: Mapping[str, str]
    agents: Mapping[str, str]
    """Like `commands`, paths by name."""
    servers: Mapping[str, Any]
    starters: tuple[Starter, ...]
    """Without their files."""
    settings_files: tuple[str, ...]
    places: tuple[str, ...]
    """The files and folders, other than skills, that Claude Code itself loads."""
    errors: tuple[Problem, ...]

    @cached_property
    def member_folders(self) -> frozenset[str]:
        return frozenset(member.folder for member in self.members)

    @property
    def dependencies(self) -> list[str]:
        """The names of the plugins that an install brings with it."""
        listed = as_list(self.manifest.get("dependencies"))
        names = (as_text(as_mapping(entry).get("name", entry)) for entry in listed)
        return [name.partition("@")[0] for name in names if name]

    @property
    def sets_more_than_skills(self) -> bool:
        return any(self.manifest.get(key) for key in DEFAULT_PLACES if key != "skills")

    def tool_prefix(self, server: str) -> str:
        return tool_prefix(self.name, server)


def tool_prefix(plugin: str, server: str) -> str:
    """What stands between `mcp__` and a tool's own name, for a plugin's server."""
    return re.sub(r"[^\w-]", "_", f"plugin_{plugin}_{server}", flags=re.ASCII)


def read_plugin(
    tree: Tree, folder: str, entry: Mapping[str, Any] | None, skill_at: Callable[[str], str | None]
) -> Plugin:
    """Never raises. `entry` is the marketplace's, and `skill_at` gives a skill's real folder."""
    return _Reader(tree, posixpath.dirname(folder), skill_at).read(folder, entry)


class _Reader:
    def __init__(self, tree: Tree, root: str, skill_at: Callable[[str], str | None]) -> None:
        self.tree = tree
        self.root = root
        self.skill_at = skill_at
        self.errors: list[Problem] = []
        self.document = self.json_file(MANIFEST)
        self.manifest = dict(self.document.data) if self.document else {}

    def read(self, folder: str, entry: Mapping[str, Any] | None) -> Plugin:
        has_manifest = self.tree.find_file(self.root, MANIFEST) is not None
        name = self.name(entry or {})
        from_entry = (entry or {}).keys() - self.manifest.keys()
        self.manifest = {**(entry or {}), **self.manifest, "name": name}
        listed = {key: list(self.listed_places(key)) for key in DEFAULT_PLACES}
        hooks = list(self.hooks(listed["hooks"]))
        servers = self.servers(listed["mcpServers"])
        as_starters = (
            Starter(MCP_CALL, tool_prefix(name, n), json.dumps(each)) for n, each in servers.items()
        )
        # Entries that share their marketplace's root each take only the skills that they list.
        shares_its_root = self.tree.find_file(self.root, MARKETPLACE) and not has_manifest
        skills = listed["skills"] if shares_its_root and listed["skills"] else ["skills", *listed["skills"]]
        if skills == ["skills"] and not self.tree.is_folder(self.real("skills") or ""):
            skills = [""]
        places = [path for key in listed if key != "skills" for path in (DEFAULT_PLACES[key], *listed[key])]
        return Plugin(
            folder=folder,
            root=self.root,
            name=name,
            manifest=self.manifest,
            is_declared=has_manifest or entry is not None,
            has_parts_from_its_entry=not from_entry.isdisjoint(DEFAULT_PLACES),
            members=tuple(
                {member.folder: member for path in skills for member in self.skills(path)}.values()
            ),
            commands=self.pages(listed["commands"] or ["commands"]),
            agents=self.pages(listed["agents"] or ["agents"]),
            servers=servers,
            starters=(*hooks, *as_starters),
            settings_files=(MANIFEST, HOOKS, SERVERS, *listed["hooks"], *listed["mcpServers"]),
            places=(*places, *OTHER_PLACES),
            errors=tuple(dict.fromkeys(self.errors)),
        )

    def real(self, path: str) -> str | None:
        return self.tree.resolve(self.root, path)

    def flaw(self, key: str, cause: str, fix: str) -> None:
        if self.document and key in self.document.data:
            self.errors.append(self.document.problem([key], cause, fix))
        else:
            place = self.document.path if self.document else posixpath.join(self.root, PLUGIN_FOLDER)
            self.errors.append(Problem(cause, fix, place))

    def json_file(self, path: str) -> Document | None:
        """Returns None for a file that is absent, or broken."""
        real = self.tree.find_file(self.root, path)
        if real is None:
            return None
        try:
            document = load_settings(real, self.tree.peek(real))
        except BadInput as error:
            self.errors += error.problems
            return None
        if not isinstance(document.data, dict):
            self.errors.append(document.problem([], "The file must hold one object.", "Start it with `{`."))
            return None
        return document

    def name(self, entry: Mapping[str, Any]) -> str:
        fallback = re.sub(r"[^\w.-]+", "-", posixpath.basename(self.root)).strip("-.") or "plugin"
        name = self.manifest.get("name") if self.document else entry.get("name", fallback)
        if isinstance(name, str) and USABLE_NAME.fullmatch(name) and name.strip("."):
            return name
        cause = f"{name!r:.80} cannot be a plugin's name." if name else "The plugin has no name."
        self.flaw("name", cause, f'Write "name": "{fallback}", with no spaces.')
        return fallback

    def listed_places(self, key: str) -> Iterator[str]:
        """Yields the paths that the manifest gives for one kind of part. The key may hold settings too."""
        for written in as_list(self.manifest.get(key)):
            if not isinstance(written, str) or "://" in written:
                continue
            real = self.real(written)
            if not (written == "." or written.startswith("./")) or ".." in written.split("/"):
                fix = "Give a path inside the plugin, and start it with ./"
                self.flaw(key, f"Claude Code refuses the path '{written}' in `{key}`.", fix)
            elif real is None or not self.tree.exists(real):
                self.flaw(key, f"'{written}' in `{key}` is not in the plugin.", "Correct it, or remove it.")
            else:
                yield "/".join(part for part in written.split("/") if part not in ("", "."))

    def skills(self, place: str) -> Iterator[Member]:
        """A place is one skill, which is called by its own name, or holds skills called by their folders."""
        if place != "skills" and (folder := self.skill_at(posixpath.join(self.root, place))) is not None:
            yield Member(folder, place, read_skill_md(self.tree, folder).install_name)
            return
        real = self.real(place)
        if not place or real is None:
            return
        inside = (relative_to(path, real) for path in self.tree.under(real))
        entries = (path.removesuffix(f"/{SKILL_FILE}") for path in inside)  # a link to a folder is a file
        for name in dict.fromkeys(entry for entry in entries if "/" not in entry):
            if (folder := self.skill_at(posixpath.join(real, name))) is not None:
                yield Member(folder, posixpath.join(place, name), name)

    def pages(self, places: list[str]) -> dict[str, str]:
        """The Markdown files of commands or agents, by name. A subfolder adds to the name."""
        found = {}
        for place in places:
            real = self.real(place)
            if real is None or is_under(self.root, real):
                continue
            if self.tree.entry(real):
                found[posixpath.basename(place).removesuffix(".md")] = place
            for path, _ in self.tree.walk(real):
                if path.endswith(".md"):
                    found[path.removesuffix(".md").replace("/", ":")] = posixpath.join(place, path)
        return found

    def hooks(self, places: list[str]) -> Iterator[Starter]:
        files = map(self.json_file, dict.fromkeys((HOOKS, *places)))
        inline = map(as_mapping, as_list(self.manifest.get("hooks")))
        for table in (*(file.data for file in files if file), *inline):
            for event, groups in as_mapping(table.get("hooks", table)).items():
                for group in filter(None, map(as_mapping, as_list(groups))):
                    yield Starter(event, as_text(group.get("matcher")) or "", json.dumps(group))

    def servers(self, places: list[str]) -> dict[str, Any]:
        files = (self.json_file(path) for path in (SERVERS, *places) if path.endswith(".json"))
        inline = map(as_mapping, as_list(self.manifest.get("mcpServers")))
        found: dict[str, Any] = {}
        for table in (*(file.data for file in files if file), *inline):
            found |= as_mapping(table.get("mcpServers", table))
        return {name: settings for name, settings in found.items() if isinstance(settings, dict)}
