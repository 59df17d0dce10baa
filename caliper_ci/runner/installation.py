"""Where an arm's skills and plugins lie in a box, and what the agent calls them there."""

import json
import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from caliper_ci.agents.base import Agent, Feature
from caliper_ci.documents.loose_json import json_object
from caliper_ci.model import File, Skill, Transcript
from caliper_ci.sandbox.base import HOME
from caliper_ci.specs.plugin_manifest import MANIFEST, SERVERS, tool_prefix
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.text.decoding import to_text

PLUGINS = f"{HOME}/.plugins"


@dataclass(frozen=True)
class Placed:
    skill: Skill
    path: str
    """Its folder in the box."""
    name: str
    """What the agent is offered it as."""
    full_name: str
    """What Claude Code would offer it as."""
    aliases: frozenset[str]
    """Every name that calls it."""


class Installation:
    """A skill is installed in its plugin if the arm has that, and the agent can load it. Else it is alone."""

    def __init__(self, skills: Sequence[Skill], agent: Agent) -> None:
        self._alone = f"{HOME}/{agent.SKILLS_FOLDER}"
        self.has_plugins = Feature.PLUGINS in agent.FEATURES
        self.all_plugins = [skill for skill in skills if skill.plugin]
        self.plugins = self.all_plugins if self.has_plugins else []
        by_path: dict[str, Placed] = {}
        for skill in skills:
            if not skill.plugin:
                placed = self._place(skill)
                by_path.setdefault(placed.path, placed)
        self.placed = list(by_path.values())
        self.skills = [placed.skill for placed in self.placed]

    def _place(self, skill: Skill) -> Placed:
        alone = Placed(skill, f"{self._alone}/{skill.name}", skill.name, skill.name, frozenset({skill.name}))
        for plugin in self.all_plugins:
            assert plugin.plugin
            for member in plugin.plugin.members:
                if member.folder != skill.folder:
                    continue
                bare = {member.name, skill.name}
                aliases = frozenset({*bare, *(f"{plugin.name}:{name}" for name in bare)})
                full_name = f"{plugin.name}:{member.name}"
                if not self.has_plugins:
                    return replace(alone, full_name=full_name, aliases=aliases)
                path = posixpath.join(root_of(plugin), member.path).rstrip("/")
                return Placed(skill, path, full_name, full_name, aliases)
        return alone

    def of(self, skill: Skill) -> Placed:
        return next(placed for placed in self.placed if placed.skill.folder == skill.folder)

    def called(self, name: str) -> Skill | None:
        offered = (placed for placed in self.placed if name == placed.name)
        aliased = (placed for placed in self.placed if name in placed.aliases)
        return next((placed.skill for placed in (*offered, *aliased)), None)

    def plugin_with_command(self, name: str) -> Skill | None:
        prefix, _, command = name.partition(":")
        named = (plugin for plugin in self.plugins if plugin.name == prefix)
        return next((each for each in named if each.plugin and command in dict(each.plugin.commands)), None)

    def real_servers(self, mocked: Collection[str]) -> list[str]:
        """The plugins' own MCP servers that will start."""
        declared = ((each.name, each.plugin.servers) for each in self.plugins if each.plugin)
        prefixes = (tool_prefix(plugin, name) for plugin, servers in declared for name, _ in servers)
        return [prefix for prefix in prefixes if prefix not in mocked]

    def plugin_files(self, mocked: Collection[str]) -> Iterator[File]:
        for plugin in self.plugins:
            for file in _without_servers(plugin, mocked):
                yield replace(file, path=posixpath.join(root_of(plugin), file.path.removeprefix("../")))

    def as_if_alone(self, transcript: Transcript, box_root: str) -> Transcript:
        """The transcript with each skill under the name and the path that it would have on its own."""
        if not self.plugins:
            return transcript
        names = {alias: each.skill.name for each in self.placed for alias in each.aliases}
        paths = {
            f"{box_root}/{each.path}/{SKILL_FILE}": f"{box_root}/{self._alone}/{each.skill.name}/{SKILL_FILE}"
            for each in self.placed
        }
        found = transcript.skills_found
        return replace(
            transcript,
            skill_calls=frozenset(names.get(name, name) for name in transcript.skill_calls),
            failed_skill_calls={
                names.get(name, name): e for name, e in transcript.failed_skill_calls.items()
            },
            skill_files_read=frozenset(paths.get(path, path) for path in transcript.skill_files_read),
            skills_found=found and frozenset(names.get(name, name) for name in found),
        )


def root_of(plugin: Skill) -> str:
    return f"{PLUGINS}/{plugin.name}"


def _without_servers(plugin: Skill, mocked: Collection[str]) -> Sequence[File]:
    """The plugin's files, with its MCP settings rewritten if a mock takes the place of one of its servers."""
    assert plugin.plugin
    servers = plugin.plugin.servers
    kept = {name: json.loads(each) for name, each in servers if tool_prefix(plugin.name, name) not in mocked}
    if len(kept) == len(servers):
        return plugin.files
    files = {file.path.removeprefix("../"): file for file in plugin.files}
    files.pop(SERVERS, None)
    if manifest := json_object(to_text(files[MANIFEST].content)):
        files[MANIFEST] = replace(
            files[MANIFEST], content=json.dumps({**manifest, "mcpServers": kept}).encode()
        )
    return list(files.values())
