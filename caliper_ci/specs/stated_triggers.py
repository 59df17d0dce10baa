"""Reads what a case says about whether its prompt should load a skill."""

import posixpath

from caliper_ci.model import Trigger
from caliper_ci.specs.base import Context
from caliper_ci.specs.cases import Case, Unrunnable, as_text, first

FLAG_KEYS = ("should_trigger", "skill_should_trigger", "should_activate", "shouldTrigger")
TRIGGER_KEYS = (*FLAG_KEYS, "expected_skill")
NO_SKILL = ("none", "null", "neither")


def should_load(skill: str, wanted: bool) -> Trigger:
    if wanted:
        return Trigger(required=frozenset({skill}), forbidden=frozenset())
    return Trigger(required=frozenset(), forbidden=frozenset({skill}))


def stated_trigger(
    case: Case, skill: str, context: Context, name_key: str = "expected_skill"
) -> Trigger | None:
    """Reads a true-or-false key, or else the skill under `name_key`. Null there means that none may load."""
    wanted = first(map(case.flag, FLAG_KEYS))
    name = as_text(case.get(name_key))
    if wanted is not None:
        return should_load(skill, wanted)
    if name_key not in case.data:
        return None
    if name is None or name.lower() in NO_SKILL:
        return should_load(skill, wanted=False)
    if name in (context.skills[skill].name, posixpath.basename(skill)):
        return should_load(skill, wanted=True)
    other = context.skills.named(name, skill)
    if other is None:
        cause = f"it expects the skill '{name}', which is not in the repository"
        raise Unrunnable(cause, "Correct the name.")
    return Trigger(required=frozenset({other}), forbidden=frozenset({skill} - {other}))
