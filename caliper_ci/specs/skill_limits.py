"""Holds a skill's front matter against the Agent Skills specification.

Its reference validator also rejects every key that it does not define. We do not, since agents add their own.
"""

import posixpath
import unicodedata
from collections.abc import Iterator

from caliper_ci.errors import Problem
from caliper_ci.specs.skill_md import SkillMd

MOST_CHARACTERS = {"name": 64, "description": 1024, "compatibility": 500}
SPECIFICATION = "the Agent Skills specification"


def broken_rules(skill: SkillMd, *, is_repository: bool) -> dict[str, Problem]:
    """By rule. A skill that `is_repository` is not held to its folder's name, which a clone may change."""
    if skill.errors:
        return {}
    return {
        rule: Problem(cause, fix, skill.path, skill.line_of(rule.partition(" ")[0]))
        for rule, cause, fix in (*_lengths(skill), *_form_of_name(skill, is_repository))
    }


def _lengths(skill: SkillMd) -> Iterator[tuple[str, str, str]]:
    for key, most in MOST_CHARACTERS.items():
        value = skill.front_matter.get(key)
        if isinstance(value, str) and (length := len(value.strip())) > most:
            cause = f"`{key}` has {length:,} characters, and {SPECIFICATION} allows {most:,}."
            yield f"{key} length", cause, "Shorten it, or some agents will refuse the skill."


def _form_of_name(skill: SkillMd, is_repository: bool) -> Iterator[tuple[str, str, str]]:
    if "name" not in skill.front_matter:  # in a plugin, the folder names it
        return
    name = unicodedata.normalize("NFKC", skill.name)
    folder = unicodedata.normalize("NFKC", posixpath.basename(skill.folder))
    if not _is_well_formed(name):
        allowed = "only lower-case letters, digits and single hyphens between them"
        fix = f"Write `name: {folder}`." if _is_well_formed(folder) and not is_repository else "Rename it."
        yield "name form", f"The name is '{name}', and {SPECIFICATION} allows {allowed}.", fix
    elif name != folder and not is_repository:
        cause = f"The name is '{name}' and the folder is '{folder}', but {SPECIFICATION} wants them alike."
        yield "name of folder", cause, "Rename one of them."


def _is_well_formed(name: str) -> bool:
    return name == name.lower() and all(word.isalnum() for word in name.split("-"))
