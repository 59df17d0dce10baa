"""Loads one version of a skill, in a box of its own."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from caliper_ci.agents import claude_code
from caliper_ci.agents.base import Feature, ask_for_skill
from caliper_ci.agents.registry import agent_for
from caliper_ci.faults import FaultKind
from caliper_ci.model import Arm, Engine, Skill, Suite, Task
from caliper_ci.rehearsal.only_loading import CONTROL, shown_in
from caliper_ci.runner.agent_run import AgentRun, Conversation, run_agent
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.installation import root_of
from caliper_ci.runner.session import Session
from caliper_ci.sandbox.base import BoxBroken
from caliper_ci.specs.skill_md import SkillMd

LOAD_SECONDS = 90
COMPARED_LETTERS = 20
SKILL_FOLDER, PLUGIN_FOLDER = "${CLAUDE_SKILL_DIR}", "${CLAUDE_PLUGIN_ROOT}"
ROOM_FOR_EVERY_DESCRIPTION = {"SLASH_COMMAND_TOOL_CHAR_BUDGET": "1000000"}
"""Claude Code would drop some descriptions of a large plugin."""


class Ending(Enum):
    LOADED = auto()
    FAILED = auto()
    NOT_LISTED = auto()
    NO_DESCRIPTION = auto()
    """It is listed, but with something else in place of its description."""
    NO_PLUGIN = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Loading:
    ending: Ending
    said: str = ""


@dataclass(frozen=True)
class Version:
    suite: Suite
    header: SkillMd
    skills: Sequence[Skill]
    """The skill comes first. The rest are its plugin's parts."""


def load_once(session: Session, engine: Engine, version: Version, granted: tuple[str, ...]) -> Loading:
    """The CLI has a new user's permissions, and those that are `granted`."""
    agent, skill = agent_for(engine), version.skills[0]
    skills = version.skills if Feature.PLUGINS in agent.FEATURES else [skill]
    task = Task("load", "", names=skill.folder)
    assignment = Assignment(version.suite, task, Arm("", engine, (*skills, CONTROL)), (), skills)
    installation = assignment.installation
    placed = installation.of(skill)
    is_typed = version.header.loads_only_when_named
    prompt, _ = (agent.name_skill if is_typed else ask_for_skill)(replace(skill, name=placed.name), "")
    try:
        with session.sandbox.open(assignment.starting_files()) as box:
            plugins = tuple(box.path(root_of(plugin)) for plugin in installation.plugins)
            given = Conversation(plugins=plugins, only_granted=granted)
            env = {**ROOM_FOR_EVERY_DESCRIPTION, "PATH": box.search_path}
            run = run_agent(session, box, engine, prompt.strip(), given, timeout=LOAD_SECONDS, env=env)
    except BoxBroken as error:
        return Loading(Ending.UNKNOWN, str(error))

    found = run.transcript.plugins_found
    if found is not None and any(plugin.name not in found for plugin in installation.plugins):
        loading = Loading(Ending.NO_PLUGIN, " ".join(run.transcript.plugin_errors))
    else:
        loading = _ending_of(run, version.header, engine)
    said = loading.said.replace(box.path(placed.path), SKILL_FOLDER)
    for plugin in plugins:
        said = said.replace(plugin, PLUGIN_FOLDER)
    return Loading(loading.ending, session.redact(said))


def _ending_of(run: AgentRun, header: SkillMd, engine: Engine) -> Loading:
    transcript = run.transcript
    if error := next(filter(None, transcript.failed_skill_calls.values()), None):
        return Loading(Ending.FAILED, error)
    if run.fault:
        return Loading(
            Ending.FAILED if run.fault.kind is FaultKind.ABORT else Ending.UNKNOWN, run.fault.detail
        )
    if run.timed_out:
        return Loading(Ending.UNKNOWN, f"It did not finish in {LOAD_SECONDS} s.")
    shown = shown_in(transcript.answer)
    if shown is None:
        return Loading(Ending.UNKNOWN, "It did not answer through the scripted model.")
    if header.loads_only_when_named:
        is_loaded = shown.has_the_body or transcript.skill_calls
        return Loading(Ending.LOADED) if is_loaded else Loading(Ending.UNKNOWN, "Only a user can load it.")
    if shown.description is None:
        # Other agents list a name as it is written, and one with spaces cannot be told from its description.
        is_easy_to_find = engine.backend == claude_code.NAME or header.name == header.install_name
        if shown.has_the_list and is_easy_to_find:
            return Loading(Ending.NOT_LISTED)
        return Loading(Ending.UNKNOWN, "Its list of skills could not be read.")
    if transcript.failed_skill_calls:
        return Loading(Ending.UNKNOWN, "It turned down the call to load the skill.")
    if shown.description and not _starts_alike(shown.description, header.offered_description):
        return Loading(Ending.NO_DESCRIPTION, f"{header.name}: {shown.description}")
    return Loading(Ending.LOADED)


def _starts_alike(shown: str, written: str) -> bool:
    """Agents cut, quote and escape a description, each in its own way."""
    one, other = (re.sub(r"\W", "", html.unescape(text))[:COMPARED_LETTERS] for text in (shown, written))
    if not (one and other):  # in place of a description, the `---` of unread front matter may be shown
        return bool(written) and one == other
    return one.startswith(other) or other.startswith(one)
