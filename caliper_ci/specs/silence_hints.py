"""Notices a case that only hints that its skill should not load. To name the skill would decide it."""

import re
from collections.abc import Iterator, Sequence

from caliper_ci.documents.document import as_flag, as_list, as_text
from caliper_ci.model import Check, CheckKind, Trigger
from caliper_ci.specs import spellings
from caliper_ci.specs.fields import Case, snake_case
from caliper_ci.specs.stated_triggers import CATEGORY_KEYS, SKILL_STAYS_OUT

OPEN = Trigger(required=frozenset(), forbidden=frozenset())
"""The agent chooses, and whatever it loads is right."""
HINT_ANYWHERE = re.compile(
    r"(^|_)((near_miss|out_of_scope|off_topic|(not?|non|anti)_?(trigger|activat)[a-z]*)(_|\d|$)"
    r"|neg(ative)?s?[_\d]*$)"
)
HINT_IN_A_CATEGORY = re.compile(r"negative")
SKILL_TOOL = "skill"

OWN_NAME = "\ue000"
"""Stands for the skill's name in a statement, so that one pattern serves every skill."""
_NOT = r"(not|n't|never|without)( do this:)?"
_LOAD = r"(trigger|activat|invok|load|fir)(e|es|s|ed|ing)?"
_LOAD_OR_USE = rf"({_LOAD}|(us|call|appl[yi]|consult|select)(e|es|s|ed|ing)?)"
_SKILL = rf"((the|this|any|a) )?({OWN_NAME} )?skills?"
_SUBJECT = rf"(^|[.,;:(] ?|\b(?=the |this )|\b(and|but|so|that) |(?={OWN_NAME})){_SKILL}"
_IS_NOT = rf" ((should|must|does|did|is|was|will|has|gets) ?)?{_NOT} ((be|get|been|have been) )?"
_GOES_ON = "for|on|in|by|here|at all|because|since|as|when|if|given|and|or|but|automatically"
_NO_OBJECT = rf"(\s*([.,;:(—\u2013]|- |$)| ({_GOES_ON})\b)"
"""With an object, it is about something else, as in "the skill does not trigger a deploy"."""
HINT_IN_A_STATEMENT = re.compile(
    "|".join(
        [
            rf"{_SUBJECT}{_IS_NOT}{_LOAD_OR_USE}{_NO_OBJECT}",  # the skill was not used
            rf"{OWN_NAME}{_IS_NOT}{_LOAD}{_NO_OBJECT}",  # tidy should not trigger
            rf"{_NOT} {_LOAD} ({_SKILL}|(the )?{OWN_NAME})(?![\w'-])",  # does not load tidy
            rf"{_NOT} {_LOAD_OR_USE} {_SKILL}{_NO_OBJECT}",  # does not use the skill
            rf"^(it )?(should|must|does) ?{_NOT} (be )?(trigger|activate)(d|ed)?{_NO_OBJECT}",
            rf"\bno {_SKILL} ((is|was|are|should be|should) )?(activation|invocation|{_LOAD_OR_USE})\b",
        ]
    )
)
WORD = re.compile(r"[\w-]+")


def may_ask_for_silence(case: Case, checks: Sequence[Check], reference: str, skill_name: str) -> bool:
    """Whether a label or a check hints that the skill should not load. `negative` may also mean bad input."""
    name = skill_name.lower()
    statements = [reference, *(check.name for check in checks)]
    types = (as_text(part.peek("type")) or "" for part in case.with_parts() if part.is_assertion)
    return (
        _is_labelled(case)
        or any(SKILL_STAYS_OUT.fullmatch(snake_case(type_name)) for type_name in types)
        or any(_forbids_the_skill_tool(check, name) for check in checks)
        or any(HINT_IN_A_STATEMENT.search(text) for each in statements for text in _wordings(each, name))
    )


def _is_labelled(case: Case) -> bool:
    labelled = [case, *case.groups[1:]]
    labels = [*case.place, *as_list(case.peek("tags"))]
    labels += [fields.peek(key) for fields in labelled for key in CATEGORY_KEYS]
    categories = [snake_case(label) for label in labels if isinstance(label, str)]
    names = [
        snake_case(as_text(fields.peek(key)) or "") for fields in labelled for key in spellings.NAME_KEYS
    ]
    return (
        as_flag(case.peek("negative")) is True
        or any(map(HINT_IN_A_CATEGORY.match, categories))
        or any(map(HINT_ANYWHERE.search, categories + names))
    )


def _forbids_the_skill_tool(check: Check, name: str) -> bool:
    if check.kind is not CheckKind.TOOL_USE or not check.negated:
        return False
    pattern, tool = (operand.lower() for operand in check.operands)
    if tool == SKILL_TOOL:
        return not pattern or name in pattern
    return not tool and pattern == SKILL_TOOL


def _wordings(statement: str, name: str) -> Iterator[str]:
    """Yields it in lower case, and again with the skill's name marked, which may be a word like `use`."""
    text = re.sub('[`*"“”]', "", statement).replace("\u2019", "'").lower()
    yield text
    if name and name in text:
        if WORD.fullmatch(name):
            yield WORD.sub(lambda word: OWN_NAME if word[0] == name else word[0], text)
        else:
            yield text.replace(name, OWN_NAME)
