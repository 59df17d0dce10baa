"""Gives a skill's own suite the whole plugin, if the skill or its prompts refer to the plugin."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from caliper_ci.model import Suite
from caliper_ci.repo.tree import is_under, parents, relative_to
from caliper_ci.specs.base import Context
from caliper_ci.specs.caliper_fixtures import SCRIPT_SUFFIXES
from caliper_ci.specs.plugin_manifest import Plugin
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import EVALS_FOLDER, Skills, is_hidden
from caliper_ci.text.decoding import to_text
from caliper_ci.text.shorten import listed

PLUGIN_ROOT = "CLAUDE_PLUGIN_ROOT"
PLUGIN_VARIABLE = re.compile(rf"{PLUGIN_ROOT}|CLAUDE_PLUGIN_DATA|\$\{{user_config\.")
FROM_PLUGIN_ROOT = re.compile(PLUGIN_ROOT + r"""(?::-[^}\n]{0,200})?\}?["']?(?:/([\w./@+-]{0,255}))?""")
OUT_OF_A_FOLDER = re.compile(r"""(?:(?<![\w./])|(?<=[}")]/)|(?<=_DIR/))(\.\./[\w./@+-]{0,255}\w)""")
"""A relative path that leads upwards, also after a variable that holds the skill's own folder."""
SEE_ALSO = re.compile(r"\]\([^)\s]{0,255}/SKILL\.md(#[^)\s]{0,255})?\)")
HANDS_OVER = re.compile(
    r"""(?<![(\w])(?i:use|invoke|call|run|load) (?:the )?[`*"']{0,2}"""
    r"""(?:([\w-]{1,64})[`*"']{0,2} skill|/([\w-]{1,64}))"""
    r"""(?![\w/-]|[^.\n]{0,60}instead)|Skill\(["']?([\w-]{1,64})"""
)
"""An order to load another skill. One in brackets, or with "instead", is only a pointer."""
COMMAND = re.compile(r"(?<![\w./-])/([\w-]{1,64})(?![\w/-])")
AGENT = re.compile(
    r"""(?<![\w-])([\w-]{1,64})[`*"']{0,2} (?:sub-?)?agent\b|agent(?:s|_type)?\W{1,4}([\w-]{1,64})"""
    r"""|(?<!\w)@(?:agent-)?([\w-]{1,64})"""
)
PROGRAM = re.compile(r"(?<![\w./-])[\w.-]{0,100}\w(?![\w/-])")


def with_plugin(suite: Suite, context: Context) -> Suite:
    if suite.plugin_parts or not suite.skills:
        return suite
    skills, owner = context.skills, suite.skills[0]
    plugin = plugin_around(skills, owner)
    if plugin is None:
        return suite
    prompts = "\n".join(turn for task in suite.tasks for turn in (task.prompt, *task.follow_ups))
    if is_needed_by_skill(skills, plugin, owner) or _names_a_part(prompts, plugin, own=None):
        return loading(suite, [plugin], skills)
    return suite


def plugin_around(skills: Skills, folder: str) -> Plugin | None:
    return skills.plugins.of_skill(folder) or _undeclared_plugin(skills, folder)


def loading(suite: Suite, plugins: Iterable[Plugin], skills: Skills) -> Suite:
    """The suite with these plugins, and with those that they depend on."""
    found, missing = skills.plugins.with_dependencies(plugins)
    parts = [folder for plugin in found for folder in (plugin.folder, *(m.folder for m in plugin.members))]
    notes = dict.fromkeys(suite.notes)
    if missing:
        notes[f"the plugin runs without {listed(missing)}, which it depends on from another repository."] = (
            None
        )
    return replace(suite, plugin_parts=tuple(dict.fromkeys(parts)), notes=tuple(notes))


def plugins_of(suite: Suite, skills: Skills) -> list[Plugin]:
    return [skills.plugins[folder] for folder in suite.plugin_parts if is_plugin(folder)]


@lru_cache(maxsize=4096)
def texts_of(skills: Skills, folder: str) -> dict[str, str]:
    """The pages and scripts of a skill, by their path from its folder."""
    files = skills.tree.walk(folder)
    wanted = ((path, real) for path, real in files if path.endswith((".md", *SCRIPT_SUFFIXES)))
    return {
        path: to_text(skills.tree.peek(real))
        for path, real in wanted
        if real and EVALS_FOLDER not in path.split("/") and posixpath.basename(path) != "README.md"
    }


def _undeclared_plugin(skills: Skills, folder: str) -> Plugin | None:
    """A folder with `skills/` needs no manifest. It counts as a plugin if a skill finds a file from it."""
    root, parent = posixpath.split(posixpath.dirname(folder))
    if parent != "skills" or not is_under(root, skills.scope) or is_hidden(relative_to(root, skills.scope)):
        return None
    for path in filter(None, FROM_PLUGIN_ROOT.findall(skills[folder].body)):
        real = skills.tree.resolve(root, path.rstrip("."))
        if real and real != root and skills.tree.exists(real):
            return skills.plugins.at(root)[0]
    return None


@lru_cache(maxsize=4096)
def is_needed_by_skill(skills: Skills, plugin: Plugin, folder: str) -> bool:
    texts = texts_of(skills, folder)
    whole = "\n".join(texts.values())
    if PLUGIN_VARIABLE.search(whole) or _names_a_part(whole, plugin, own=folder):
        return True
    called = (name for match in HANDS_OVER.findall(skills[folder].body) for name in match)
    if any(_members_by_name(plugin).get(name, folder) != folder for name in called):
        return True
    if (programs := _programs(skills, plugin)) and not programs.isdisjoint(PROGRAM.findall(whole)):
        return True
    places = {posixpath.join(plugin.root, place) for place in plugin.places}
    for path in _paths_outside(skills, folder, texts):
        around = (place for place in (path, *parents(path)) if not is_under(folder, place))
        if any(place in places or place in plugin.member_folders for place in around):
            return True
    return False


@lru_cache(maxsize=256)
def _members_by_name(plugin: Plugin) -> dict[str, str]:
    return {member.name: member.folder for member in plugin.members}


def _programs(skills: Skills, plugin: Plugin) -> set[str]:
    return {posixpath.basename(path) for path in skills.tree.under(posixpath.join(plugin.root, "bin"))}


def _paths_outside(skills: Skills, folder: str, texts: dict[str, str]) -> Iterator[str]:
    """Yields what the skill points to with `../`. A Markdown link to another skill is only a "see also"."""
    for page, text in texts.items():
        for link in set(OUT_OF_A_FOLDER.findall(SEE_ALSO.sub("", text))):
            for start in {folder, posixpath.join(folder, posixpath.dirname(page))}:
                real = skills.tree.resolve(start, link)
                if real and skills.tree.exists(real):
                    is_see_also = skills.tree.find_file(real, SKILL_FILE) and f"]({link}" in text
                    if not is_see_also and not is_under(real, folder):
                        yield real


def _names_a_part(text: str, plugin: Plugin, own: str | None) -> bool:
    """Whether a text names one of the plugin's skills in full, or a command, an agent or a server.

    A skill's page that shows its `own` full name only says how it is called.
    """
    for slash, name in re.findall(rf"(/?)(?<![\w-]){re.escape(plugin.name)}:([\w:-]{{0,200}}\w)", text):
        is_another_skill = _members_by_name(plugin).get(name, own) != own
        is_typed = own is None and slash  # perhaps by an alias
        if is_another_skill or is_typed or name in plugin.commands or name in plugin.agents:
            return True
    if not plugin.commands.keys().isdisjoint(COMMAND.findall(text)):
        return True
    if plugin.agents and any(name in plugin.agents for match in AGENT.findall(text) for name in match):
        return True
    lower = text.lower()
    return "mcp" in lower and any(server.lower() in lower for server in plugin.servers)
