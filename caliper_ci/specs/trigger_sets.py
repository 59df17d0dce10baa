"""Reads lists of prompts that should, or should not, load a skill."""

import posixpath
import re
from dataclasses import replace

from caliper_ci.documents.document import Document, as_text, first
from caliper_ci.model import Task, Trigger
from caliper_ci.specs.assertions import GRADING_KEYS
from caliper_ci.specs.base import Context, Reading, Unrunnable
from caliper_ci.specs.binding import bind
from caliper_ci.specs.cases import PROMPT_KEYS, Case, assemble, find_cases, prompt_as_name
from caliper_ci.specs.skill_settings import LOADS_ONLY_WHEN_NAMED

NAME = "trigger"
LISTS = {
    **dict.fromkeys(("should_trigger", "should_trigger_prompts"), True),
    **dict.fromkeys(("should_not_trigger", "should_not_trigger_prompts", "near_neighbor"), False),
}
VAGUE_LISTS = {
    **dict.fromkeys(("positive", "positives", "positive_triggers", "should"), True),
    **dict.fromkeys(("negative", "negatives", "negative_triggers", "should_not"), False),
}
"""Any test data could have these keys, so they count only in a file that is named as a trigger set."""
FLAG_KEYS = ("should_trigger", "skill_should_trigger", "should_activate", "shouldTrigger")
SKILL_KEY = "expected_skill"
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
TEXT_KEYS = (*PROMPT_KEYS, "text", "q")
EXPECT_KEYS = ("expected", "expect")
"""These keys say whether the skill should load or, in a set for many skills, which one should."""
LOAD_WORD = re.compile(r"(should[ _-])?(?P<no>not?[ _-])?(trigger|activate)", re.IGNORECASE)


def is_trigger_path(path: str) -> bool:
    """Returns whether a path has both `trigger` and `eval`. Databases and workflows have triggers too."""
    folder, name = posixpath.split(path.lower())
    return "trigger" in name and bool(re.search(r"(?<![a-z])evals?(?![a-z])", f"{folder}/{name}"))


def claims(document: Document) -> bool:
    top = Case.top_of(document)
    if _from_lists(document, top) is not None:
        return True
    cases = _cases(document, top)
    graded = any(case.data.get(key) for case in cases for key in GRADING_KEYS)
    stated = any(case.data.keys() & {*FLAG_KEYS, SKILL_KEY} and case.text(*TEXT_KEYS) for case in cases)
    return not graded and (stated or _routing_key(cases) is not None)


def _cases(document: Document, top: Case) -> list[Case]:
    """Returns the cases. If `expect` or `expected` is a yes or a no in all, it becomes `should_trigger`."""
    cases = find_cases(document, top) or []
    for key in EXPECT_KEYS:
        wanted = [_wants_loading(case.data.get(key), document.path) for case in cases]
        if None not in wanted:
            flagged = zip(cases, wanted, strict=True)
            return [Case(case.place, {"should_trigger": flag, **case.data}, {key}) for case, flag in flagged]
    return cases


def _wants_loading(value: object, path: str) -> bool | None:
    if isinstance(value, bool) and is_trigger_path(path):
        return value
    if isinstance(value, str) and (word := LOAD_WORD.fullmatch(value)):
        return not word["no"]
    return None


def _routing_key(cases: list[Case]) -> str | None:
    """Returns the key in which each case names the skill that should load, if there is one.

    That key could hold an expected answer instead, so it counts only if some case expects null.
    """
    for key in EXPECT_KEYS:
        values = [case.data.get(key, 0) for case in cases]
        are_names = all(value is None or (isinstance(value, str) and " " not in value) for value in values)
        if are_names and None in values and all(case.text(*TEXT_KEYS) for case in cases):
            return key
    return None


def read(document: Document, context: Context) -> Reading:
    top = Case.top_of(document)
    cases = _from_lists(document, top) or _cases(document, top)
    name_key = _routing_key(cases) or SKILL_KEY
    skill = bind(document.path, top.text("skill_name", "skill"), context)
    is_for_many_skills = skill is None
    if is_for_many_skills:
        names = (case.text(name_key) for case in cases)
        skill = first(context.skills.named(name, document.path) for name in names if name)
    explicit_only = top.text("activation_mode") == "explicit_only"

    def task_of(case: Case, folder: str) -> Task:
        prompt = case.text(*TEXT_KEYS)
        trigger = stated_trigger(case, folder, context, name_key)
        if explicit_only:
            raise Unrunnable(LOADS_ONLY_WHEN_NAMED, is_flaw=False)
        if prompt is None or trigger is None:
            raise Unrunnable("it needs a query and `should_trigger`", "Add what is missing.")
        return Task("", prompt, trigger=trigger)

    reading = assemble(document, context, NAME, skill, top, cases, _name, task_of)
    if not is_for_many_skills or reading.suite is None:
        return reading
    # A set for many skills routes each prompt to exactly the one that it names.
    everyone = frozenset(reading.suite.skills)
    wanted = ((task, task.trigger.required) for task in reading.suite.tasks if task.trigger)
    tasks = tuple(replace(task, trigger=Trigger(required, everyone - required)) for task, required in wanted)
    return replace(reading, suite=replace(reading.suite, tasks=tasks))


def _name(case: Case) -> str:
    return prompt_as_name(case.text(*TEXT_KEYS, "id") or "unnamed")


def _from_lists(document: Document, top: Case) -> list[Case] | None:
    """Returns the cases in top-level lists such as `should_trigger`, or None if there is no such list."""
    known = dict(LISTS)
    if is_trigger_path(document.path):
        known |= VAGUE_LISTS
    keys = [key for key in known if isinstance(top.data.get(key), list)]
    if not keys:
        return None
    cases = []
    for key in keys:
        for index, item in enumerate(top.get(key)):
            data = item if isinstance(item, dict) else {"query": item}
            cases.append(Case([key, index], {**data, "should_trigger": known[key]}))
    return cases


def stated_trigger(case: Case, skill: str, context: Context, name_key: str = SKILL_KEY) -> Trigger | None:
    """Reads a true-or-false key, or else the skill under `name_key`. Null there means that none may load."""
    wanted = first(_flag(case, key) for key in FLAG_KEYS)
    name = as_text(case.get(name_key)) or "none"
    if wanted is None and name_key not in case.data:
        return None
    if wanted is not None:
        required = {skill} if wanted else set()
    elif name.lower() in ("none", "null", "neither"):
        required = set()
    elif name in (context.skills[skill].name, posixpath.basename(skill)):
        required = {skill}
    elif (other := context.skills.named(name, skill)) is not None:
        required = {other}
    else:
        why = f"it expects the skill '{name}', which is not in the repository"
        raise Unrunnable(why, "Correct the name.")
    return Trigger(frozenset(required), forbidden=frozenset({skill} - required))


def _flag(case: Case, key: str) -> bool | None:
    value = case.get(key)
    flag = BOOLEANS.get(str(value).strip().lower())
    if flag is None and value is not None:
        raise Unrunnable(f"'{key}' is neither true nor false", "Write true or false.")
    return flag
