"""A case's own word on whether its prompt should load a skill."""

import posixpath

from caliper_ci.model import Trigger
from caliper_ci.specs.base import Context
from caliper_ci.specs.cases import Case, Unrunnable, as_text

FLAG_KEYS = ("should_trigger", "skill_should_trigger", "should_activate", "shouldTrigger")
TRIGGER_KEYS = (*FLAG_KEYS, "expected_skill")
NO_SKILL = ("none", "null", "neither")


def should_load(skill: str, wanted: bool) -> Trigger:
    one, none = frozenset({skill}), frozenset[str]()
    return Trigger(one, none) if wanted else Trigger(none, one)


def stated_trigger(
    case: Case, skill: str, context: Context, name_key: str = "expected_skill"
) -> Trigger | None:
    """A null name means that the skill must not load."""
    wanted = next((flag for flag in map(case.flag, FLAG_KEYS) if flag is not None), None)
    name = as_text(case.get(name_key))
    if wanted is not None or name_key not in case.data:
        return None if wanted is None else should_load(skill, wanted)
    if name is None or name.lower() in NO_SKILL:
        return should_load(skill, False)
    if name in (context.skills[skill].name, posixpath.basename(skill)):
        return should_load(skill, True)
    other = context.skills.named(name, skill)
    if other is None:
        raise Unrunnable(
            f"it expects the skill '{name}', which is not in the repository", "Correct the name."
        )
    return Trigger(frozenset({other}), frozenset({skill} - {other}))
