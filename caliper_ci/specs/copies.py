"""Finds the copies of a skill that a change edited, where it left the one with the evals alone."""

import posixpath
from collections.abc import Collection

from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import Skills


def edited_copies(base: Skills, changed: Collection[str]) -> dict[str, str]:
    """Maps an unedited skill to an edited copy, which on the base has the same name and description."""
    owners = {base.enclosing(path) for path in changed}
    if posixpath.join(base.scope, SKILL_FILE) not in changed:  # a root skill encloses every other file too
        owners.discard(base.scope)
    edited = sorted(folder for folder in owners if folder is not None and folder in base.folders)
    copies: dict[str, str] = {}
    for folder in edited:
        skill = base[folder]
        namesakes = [*base.by_folder_name.get(skill.install_name.lower(), ()), *(base.folders & {base.scope})]
        for other in namesakes:
            if other not in owners and (base[other].name, base[other].offered_description) == (
                skill.name,
                skill.offered_description,
            ):
                copies.setdefault(other, folder)
    return copies
