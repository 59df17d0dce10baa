"""Reads whether a case wants its skill to load, another one, or none."""

import posixpath
import re
from collections.abc import Iterable

from caliper_ci.documents.document import as_flag, as_list, as_mapping, as_text, first
from caliper_ci.model import Trigger
from caliper_ci.specs import spellings
from caliper_ci.specs.base import Context, Unrunnable
from caliper_ci.specs.fields import Case, Fields, is_nothing, names_nothing, snake_case

EXPECT_KEYS = ("expected", "expect")
CATEGORY_KEYS = ("type", "kind", "category", "case_type", "test_type", "scenario_type", "label", "polarity")
LABEL_KEYS = (*EXPECT_KEYS, "expected_behavior", "expected_result", "expectation", "trigger", *CATEGORY_KEYS)
SKILL_LIST_KEYS = ("expected_skills", "skills_expected_to_activate")
FLAG_HOLDERS = (*EXPECT_KEYS, "assertions", "expectations", "metadata")
OPEN = Trigger(required=frozenset(), forbidden=frozenset())
"""The agent chooses, and whatever it loads is right."""
HINT_ANYWHERE = re.compile(
    r"(^|_)((near_miss|out_of_scope|off_topic|(not?|non|anti)_?(trigger|activat)[a-z]*)(_|\d|$)"
    r"|neg(ative)?s?[_\d]*$)"
)
HINT_IN_A_CATEGORY = re.compile(r"negative")
_NOT = r"(not|n't|never) (be |get )?"
_LOAD = r"(trigger|activate|invoke|load|fire)(s|d|ed)?"


def stated_trigger(
    case: Case, skill: str, context: Context, name_key: str = spellings.EXPECTED_SKILL_KEY
) -> Trigger | None:
    """Reads a yes or a no, and the skill under `name_key`. Null there means that none may load."""
    wanted = wants_loading(case)
    name = as_text(case.peek(name_key)) or ""
    names_none = names_nothing(case.peek(name_key))
    named = None if names_none else skill_called(name, skill, context)
    if wanted is None and (name_key not in case.written or not (name or names_none)):
        return _listed_skills(case, skill, context)
    if wanted is None and not names_none and named is None:
        raise Unrunnable(
            f"it expects the skill '{name}', which is not in the repository", "Correct the name."
        )
    if wanted is False or (wanted is None and named is None):
        required = set()
    else:
        required = {skill if named is None else named}
    if names_none or named is not None:
        case.used.add(name_key)
    for key in EXPECT_KEYS:  # it may only repeat the flag
        value = case.peek(key)
        if as_flag(value) is bool(required) or (
            required and skill_called(str(value), skill, context) in required
        ):
            case.used.add(key)
    return Trigger(frozenset(required), forbidden=frozenset({skill} - required))


def _listed_skills(case: Case, skill: str, context: Context) -> Trigger | None:
    """Reads a list of the skills that have to load. One with an unknown name stays unused."""
    for key in SKILL_LIST_KEYS:
        if isinstance(case.peek(key), list):
            found = [skill_called(as_text(name) or "", skill, context) for name in case.peek(key)]
            required = frozenset(folder for folder in found if folder is not None)
            if None not in found:
                case.used.add(key)
                return Trigger(required, forbidden=frozenset() if required else frozenset({skill}))
    return None


def skill_called(name: str, usual: str, context: Context) -> str | None:
    """The folder of the skill with this name, which may have its plugin's in front."""
    name = name.rpartition(":")[2]
    if name in (context.skills[usual].name, posixpath.basename(usual)):
        return usual
    return context.skills.named(name, usual) if name else None


def wants_loading(case: Case) -> bool | None:
    """Returns None if the case does not say. Raises Unrunnable for a flag that is neither a yes nor a no."""
    if case.should_load is not None:
        case.used.update(spellings.TRIGGER_KEYS)
        return case.should_load
    for key in spellings.TRIGGER_KEYS:
        if not is_nothing(case.get(key)):
            if (flag := as_flag(case.peek(key))) is None:
                raise Unrunnable(f"'{key}' is neither true nor false", "Write true or false.")
            _labelled(case)
            return flag
    for key, asks_for_skill in spellings.MORE_TRIGGER_KEYS.items():
        if (flag := as_flag(case.peek(key))) is not None:
            case.used.add(key)
            return flag is asks_for_skill
    return first([_nested_flag(case), _labelled(case)])


def _nested_flag(case: Case) -> bool | None:
    for holder in FLAG_HOLDERS:
        inner = Fields([], as_mapping(case.peek(holder)))
        if (flag := first(as_flag(inner.peek(key)) for key in spellings.TRIGGER_KEYS)) is not None:
            if len(inner.data) == 1:
                case.used.add(holder)
            return flag
    return None


def _labelled(case: Case) -> bool | None:
    """Reads a label such as `type: should_not_trigger`. As a category, `trigger` alone is only a topic."""
    for key in LABEL_KEYS:
        label = snake_case(as_text(case.peek(key)) or "")
        word = spellings.LOAD_WORD.fullmatch(label)
        if word and (word["no"] or "_" in label or key.startswith("expect")):
            case.used.add(key)
            return not word["no"]
    return None


def may_ask_for_silence(case: Case, statements: Iterable[str], skill_name: str) -> bool:
    """Whether a label or a check hints that the skill should not load. `negative` may also mean bad input."""
    labels = [*case.place, *map(case.peek, CATEGORY_KEYS), *as_list(case.peek("tags"))]
    categories = [snake_case(label) for label in labels if isinstance(label, str)]
    names = [snake_case(as_text(case.peek(key)) or "") for key in spellings.NAME_KEYS]
    if any(map(HINT_IN_A_CATEGORY.match, categories)) or any(map(HINT_ANYWHERE.search, categories + names)):
        return True
    own = rf"(the |this )?({re.escape(skill_name)}( skill)?|skill)"
    hint = re.compile(
        rf"\b{own} (should|must|does|is|will) ?{_NOT}{_LOAD}( for| on| here| at all|\s*[.,;:(—-]|$)"
        rf"|{_NOT}{_LOAD} {own}(?![\w'-])|^(should|must) ?{_NOT}(trigger|activate)\s*([.,;:(—-]|$)",
        re.IGNORECASE,
    )
    return as_flag(case.peek("negative")) is True or any(
        hint.search(re.sub("[`*]", "", s)) for s in statements
    )
