"""Finds which skills the agent loaded, and whether they are the ones that the task wanted."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from caliper_ci.agents.turn_log import strings_in
from caliper_ci.model import Role, Skill, Transcript, Trigger
from caliper_ci.specs.skill_md import SKILL_FILE, page_of

HOME_SPELLINGS = re.compile(r"^(~|\$HOME|\$\{HOME\})(?=/)")
COMPARED_CHARACTERS = 80


@dataclass(frozen=True)
class BoxFolders:
    """The paths of a box's home, working and skills folders, as the agent sees them."""

    home: str
    work: str
    skills: str


def input_strings(transcript: Transcript) -> Iterator[tuple[str, str]]:
    """Yields every string that the agent gave a tool, with the key that it stood under."""
    for turn in transcript.turns:
        yield from strings_in(turn.tool_input)


def loaded_skills(transcript: Transcript, skills: Sequence[Skill], box: BoxFolders | None) -> tuple[str, ...]:
    """Returns the folders of the skills that were loaded by the skill tool, or by reading their SKILL.md."""
    names_a_skill_file = any(SKILL_FILE in text for _, text in input_strings(transcript))
    return tuple(
        skill.folder
        for skill in skills
        if skill.name in transcript.skill_calls
        or any(_is_skill_file(path, skill, box) for path in transcript.skill_files_read)
        or (names_a_skill_file and _was_printed(skill, transcript))
    )


def _is_skill_file(path: str, skill: Skill, box: BoxFolders | None) -> bool:
    """Whether `path` is the skill's installed SKILL.md. Without `box`, any copy counts, as in Caliper."""
    if box is None:
        return f"/{path}".endswith(f"/{skill.name}/{SKILL_FILE}")
    full = posixpath.join(box.work, HOME_SPELLINGS.sub(lambda _: box.home, path))
    return posixpath.normpath(full) == f"{box.skills}/{skill.name}/{SKILL_FILE}"


def _was_printed(skill: Skill, transcript: Transcript) -> bool:
    """Recognises a printed SKILL.md, whatever printed it, by its name line and its body's longest line."""
    header, _, body = page_of(skill).partition("\n---")
    name = next((line for line in header.splitlines() if line.startswith("name:")), "").strip()
    longest = max(map(str.strip, body.splitlines()), key=len, default="")[:COMPARED_CHARACTERS]
    if not name or not longest:
        return False
    results = (turn.content for turn in transcript.turns if turn.role is Role.TOOL_RESULT)
    return any(longest in result and re.search(rf"{re.escape(name)}(?![\w-])", result) for result in results)


def activation_passed(
    trigger: Trigger | None, loaded: Collection[str], failed_to_load: Collection[str] = ()
) -> bool | None:
    """Returns None without a trigger. A call for a forbidden skill fails even if the skill does not load."""
    if trigger is None:
        return None
    return trigger.required <= set(loaded) and trigger.forbidden.isdisjoint({*loaded, *failed_to_load})


def is_certain(trigger: Trigger, loaded: Collection[str], failed_to_load: Collection[str]) -> bool:
    """Returns whether the activation verdict is final, whatever the agent goes on to load."""
    passed_for_good = bool(loaded) and trigger.required <= set(loaded) and not trigger.forbidden
    return passed_for_good or not trigger.forbidden.isdisjoint({*loaded, *failed_to_load})


def files_read(transcript: Transcript, skills: Sequence[Skill]) -> tuple[str, ...]:
    """Returns the skills' files that a tool call names, by base name or through a glob on their folder."""
    inputs = "\n".join(text for _, text in input_strings(transcript))
    return tuple(
        posixpath.join(skill.folder, file.path)
        for skill in skills
        for file in skill.files
        if posixpath.basename(file.path) in inputs
        or ("/" in file.path and f"{posixpath.dirname(file.path)}/*" in inputs)
    )
