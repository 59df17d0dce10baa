"""Which of a plugin's changed files took effect in some attempt, though no tool call named them."""

import re
from collections.abc import Collection, Sequence

from caliper_ci.agents.base import Feature
from caliper_ci.agents.registry import agent_for
from caliper_ci.model import BASE, HEAD, Skill
from caliper_ci.plugin_types import Starter
from caliper_ci.specs.skill_md import FRONT_MATTER
from caliper_ci.stages import MeasuredSuite
from caliper_ci.text.decoding import to_text

PluginFile = tuple[str, str]
"""A plugin's folder, and a path in it."""


def plugin_errors(suites: Sequence[MeasuredSuite], arm: str) -> list[str]:
    attempts = (attempt for _, gate in suites for log in gate.logs for attempt in log.attempts(arm))
    return list(dict.fromkeys(error for attempt in attempts for error in attempt.plugin_errors))


def files_in_force(measured: MeasuredSuite) -> set[PluginFile]:
    """The files of the hooks that fired and of the servers that were called, and the agents' listings."""
    planned, gate = measured
    attempts = [attempt for log in gate.logs if not log.task.is_probe for attempt in log.all_attempts]
    if not attempts or Feature.PLUGINS not in agent_for(planned.engine).FEATURES:
        return set()
    # Of a command or an agent, the model reads the front matter whether or not it calls it.
    before, after = _bodies_of_pages(planned.base), _bodies_of_pages(planned.head)
    found = {page for page, body in after.items() if before.get(page) == body}
    if set(plugin_errors([measured], HEAD)) - set(
        plugin_errors([measured], BASE)
    ):  # it ran, but did not work
        return found
    events = {event for attempt in attempts for event in attempt.plugin_events}
    on_base = {skill.folder: set(skill.plugin.starters) for skill in planned.base if skill.plugin}
    for skill in planned.head:
        if skill.plugin is None:
            continue
        old, new = on_base.get(skill.folder, set()), set(skill.plugin.starters)
        started = {starter for starter in old | new if _was_started(starter, events)}
        found |= {(skill.folder, path) for starter in started for path in starter.files}
        if old ^ new <= started:
            found |= {(skill.folder, path) for path in skill.plugin.settings_files}
    return found


def _was_started(starter: Starter, events: Collection[str]) -> bool:
    """A matcher is a pattern, but nearly always a list of names."""
    names = re.findall(r"[\w-]+", starter.matcher) or [""]
    subjects = (event.partition(":")[2] for event in events if event.partition(":")[0] == starter.event)
    return any(name in subject or not subject for subject in subjects for name in names)


def _bodies_of_pages(skills: Sequence[Skill]) -> dict[PluginFile, str]:
    bodies = {}
    for skill in skills:
        pages = {path for _, path in (*skill.plugin.commands, *skill.plugin.agents)} if skill.plugin else ()
        for file in skill.files:
            if file.path in pages:
                bodies[skill.folder, file.path] = FRONT_MATTER.sub("", to_text(file.content), count=1)
    return bodies
