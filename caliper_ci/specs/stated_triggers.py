"""Reads whether a case wants its skill to load, another one, or none."""

import posixpath
import re
from collections.abc import Mapping

from caliper_ci.documents.document import as_flag, as_list, as_mapping, as_text, first
from caliper_ci.model import Trigger
from caliper_ci.specs import spellings
from caliper_ci.specs.base import Context, Unrunnable
from caliper_ci.specs.fields import Case, Fields, is_nothing, names_nothing, snake_case

EXPECT_KEYS = ("expected", "expect")
CATEGORY_KEYS = ("type", "kind", "category", "case_type", "test_type", "scenario_type", "label", "polarity")
LABEL_KEYS = (*EXPECT_KEYS, "expected_behavior", "expected_result", "expectation", "trigger", *CATEGORY_KEYS)
SKILL_LIST_KEYS = ("expected_skills", "skills_expected_to_activate")
SKILL_STAYS_OUT = re.compile(
    r"(skill_((should|must|does|is|was)_)?not_(be_)?|no_skill_)(trigger|activat|invo[ck]|load|fire|use|call)[a-z]*"
    r"|((should|must|does)_)?not?_(trigger(ed)?|activat(ed?|ion))(_skill)?"
)
SAY_THE_SAME = frozenset({"id", "name", "text", "description"})
ANY_TRIGGER_KEYS = dict.fromkeys(spellings.TRIGGER_KEYS, True) | spellings.MORE_TRIGGER_KEYS
FLAG_HOLDERS = (*EXPECT_KEYS, "assertions", "expectations", "metadata")


def stated_trigger(
    case: Case, skill: str, context: Context, name_key: str = spellings.EXPECTED_SKILL_KEY
) -> Trigger | None:
    """Reads a yes or a no, and the skill under `name_key`. Null there means that none may load."""
    is_ruled_out = _is_listed_as_unwanted(case, skill, context) | _asserts_silence(case, skill, context)
    trigger = _by_flag_or_name(case, skill, context, name_key)
    if not is_ruled_out:
        return trigger
    return Trigger(trigger.required - {skill} if trigger else frozenset(), forbidden=frozenset({skill}))


def _is_listed_as_unwanted(case: Case, skill: str, context: Context) -> bool:
    """Reads `forbidden_skills`. One that has other skills too stays unused."""
    is_listed = False
    for key in spellings.UNWANTED_SKILL_KEYS:
        found = {skill_called(as_text(name) or "", skill, context) for name in as_list(case.peek(key))}
        is_listed |= skill in found
        if found == {skill}:
            case.used.add(key)
    return is_listed


def _asserts_silence(case: Case, skill: str, context: Context) -> bool:
    """Reads an assertion such as `{type: skill_not_triggered}`, and takes it out of the case's checks."""
    for key in (*spellings.STATEMENT_KEYS, *spellings.VAGUE_STATEMENT_KEYS):
        for index, item in enumerate(as_list(case.peek(key))):
            assertion = Fields([], item if isinstance(item, dict) else {"type": item})
            is_a_statement = isinstance(item, str) and " " in item
            if is_a_statement or not SKILL_STAYS_OUT.fullmatch(snake_case(assertion.text("type") or "")):
                continue
            name = assertion.text(*spellings.SKILL_KEYS, "value")
            is_about_it = name is None or skill_called(name, skill, context) == skill
            if is_about_it and SAY_THE_SAME.issuperset(assertion.left_over()):
                case.taken.add((key, index))
    return bool(case.taken)


def _by_flag_or_name(case: Case, skill: str, context: Context, name_key: str) -> Trigger | None:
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
    # A group's flag counts as used even if each of its cases has one of its own.
    around = first([_of_group(group) for group in reversed(case.groups)])
    own = _of_case(case)
    names_a_skill = not case.written.keys().isdisjoint((spellings.EXPECTED_SKILL_KEY, *SKILL_LIST_KEYS))
    return own if own is not None or names_a_skill else around


def _of_group(group: Fields) -> bool | None:
    if spellings.EXPECTED_SKILL_KEY in group.written and names_nothing(
        group.peek(spellings.EXPECTED_SKILL_KEY)
    ):
        return False
    return first([_flag(group, ANY_TRIGGER_KEYS), _labelled(group)])


def _flag(fields: Fields, keys: Mapping[str, bool]) -> bool | None:
    for key, asks_for_skill in keys.items():
        if (flag := as_flag(fields.peek(key))) is not None:
            fields.used.add(key)
            return flag is asks_for_skill
    return None


def _of_case(case: Case) -> bool | None:
    for key in spellings.TRIGGER_KEYS:
        if not is_nothing(case.get(key)):
            if (flag := as_flag(case.peek(key))) is None:
                raise Unrunnable(f"'{key}' is neither true nor false", "Write true or false.")
            _labelled(case)
            return flag
    if (flag := _flag(case, spellings.MORE_TRIGGER_KEYS)) is not None:
        return flag
    return first([_nested_flag(case), _labelled(case)])


def _nested_flag(case: Case) -> bool | None:
    for holder in FLAG_HOLDERS:
        inner = Fields([], as_mapping(case.peek(holder)))
        if (flag := first(as_flag(inner.peek(key)) for key in spellings.TRIGGER_KEYS)) is not None:
            if len(inner.data) == 1:
                case.used.add(holder)
            return flag
    return None


def _labelled(case: Fields) -> bool | None:
    """Reads a label such as `type: should_not_trigger`. As a category, `trigger` alone is only a topic."""
    for key in LABEL_KEYS:
        label = snake_case(as_text(case.peek(key)) or "")
        word = spellings.LOAD_WORD.fullmatch(label)
        if word and (word["no"] or "_" in label or key.startswith("expect")):
            case.used.add(key)
            return not word["no"]
    return None
