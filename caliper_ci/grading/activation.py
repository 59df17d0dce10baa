"""Which skills the agent loaded, and whether those are the ones that the task wanted."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from caliper_ci.model import Skill, Transcript, Trigger

MAX_INPUT_DEPTH = 5


def input_strings(transcript: Transcript) -> Iterator[tuple[str, str]]:
    """Every string that the agent gave a tool, with the key that it stood under."""
    for turn in transcript.turns:
        yield from _strings("", turn.tool_input, MAX_INPUT_DEPTH)


def _strings(key: str, value: object, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif depth and isinstance(value, dict):
        for inner_key, inner in value.items():
            yield from _strings(inner_key, inner, depth - 1)
    elif depth and isinstance(value, list):
        for inner in value:
            yield from _strings(key, inner, depth - 1)


def loaded_skills(transcript: Transcript, skills: Sequence[Skill]) -> tuple[str, ...]:
    """Folders of the skills that were loaded by the skill tool, or by reading their SKILL.md."""
    inputs = "\n".join(text for _, text in input_strings(transcript) if "SKILL.md" in text)
    return tuple(
        skill.folder
        for skill in skills
        if skill.name in transcript.skill_calls
        or re.search(rf"(?<![\w.-]){re.escape(skill.name)}[/\\]SKILL\.md(?![\w-]|\.\w)", inputs)
    )


def activation_passed(trigger: Trigger | None, loaded: Sequence[str]) -> bool | None:
    if trigger is None:
        return None
    return trigger.required <= set(loaded) and trigger.forbidden.isdisjoint(loaded)


def is_certain(trigger: Trigger, loaded: set[str]) -> bool:
    """Whether nothing that the agent could still load would change the verdict."""
    passed_for_good = trigger.required <= loaded and not trigger.forbidden
    return passed_for_good or not trigger.forbidden.isdisjoint(loaded)


def files_read(transcript: Transcript, skills: Sequence[Skill]) -> tuple[str, ...]:
    """The skills' files that a tool call names, by base name or through a glob on their folder."""
    inputs = "\n".join(text for _, text in input_strings(transcript))
    return tuple(
        posixpath.join(skill.folder, file.path)
        for skill in skills
        for file in skill.files
        if posixpath.basename(file.path) in inputs
        or ("/" in file.path and f"{posixpath.dirname(file.path)}/*" in inputs)
    )
