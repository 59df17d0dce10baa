"""Lists of prompts that should, or should not, load a skill."""

import posixpath
import re
from dataclasses import replace

from caliper_ci.documents.document import Document
from caliper_ci.model import Task, Trigger
from caliper_ci.specs.assembly import assemble
from caliper_ci.specs.assertions import GRADING_KEYS
from caliper_ci.specs.base import Context, Reading
from caliper_ci.specs.binding import bind
from caliper_ci.specs.cases import PROMPT_KEYS, Case, Unrunnable, find_cases, name_from_prompt, top_level
from caliper_ci.specs.stated_triggers import TRIGGER_KEYS, stated_trigger

NAME = "trigger"
LISTS = {
    "should_trigger": True,
    "should_trigger_prompts": True,
    "should_not_trigger": False,
    "should_not_trigger_prompts": False,
    "near_neighbor": False,
}
VAGUE_LISTS = {
    **dict.fromkeys(("positive", "positives", "positive_triggers", "should"), True),
    **dict.fromkeys(("negative", "negatives", "negative_triggers", "should_not"), False),
}
"""Any test data could have these."""
TEXT_KEYS = (*PROMPT_KEYS, "text", "q")
EXPECT_KEYS = ("expected", "expect")
"""Either says whether the skill should load or, in a set that covers many, names the one that should."""
LOAD_WORD = re.compile(r"(should[ _-])?(?P<no>not?[ _-])?(trigger|activate)", re.IGNORECASE)


def is_named_as_one(path: str) -> bool:
    """A database or a workflow has triggers too, but keeps them in no folder of evals."""
    folder, name = posixpath.split(path.lower())
    return "trigger" in name and bool(re.search(r"(?<![a-z])evals?(?![a-z])", f"{folder}/{name}"))


def claims(document: Document) -> bool:
    top = top_level(document)
    if _from_lists(document, top) is not None:
        return True
    cases = _cases(document, top)
    graded = any(case.data.get(key) for case in cases for key in GRADING_KEYS)
    stated = any(key in case.data for case in cases for key in TRIGGER_KEYS if case.text(*TEXT_KEYS))
    return not graded and (stated or _routing_key(cases) is not None)


def _cases(document: Document, top: Case) -> list[Case]:
    """With `should_trigger` in place of a key that says the same of every case."""
    cases = find_cases(document, top) or []
    for key in EXPECT_KEYS:
        wanted = [_wants_loading(case.data.get(key), document.path) for case in cases]
        if None not in wanted:
            return [
                Case(case.keys, {"should_trigger": flag, **case.data}, {key})
                for case, flag in zip(cases, wanted, strict=True)
            ]
    return cases


def _wants_loading(value: object, path: str) -> bool | None:
    if isinstance(value, bool):
        return value if is_named_as_one(path) else None
    word = LOAD_WORD.fullmatch(value) if isinstance(value, str) else None
    return not word["no"] if word else None


def _routing_key(cases: list[Case]) -> str | None:
    """What is expected could be an answer too; a set of skill names also has cases that expect none."""
    for key in EXPECT_KEYS:
        values = [case.data.get(key, 0) for case in cases]
        are_names = all(value is None or (isinstance(value, str) and " " not in value) for value in values)
        if are_names and None in values and all(case.text(*TEXT_KEYS) for case in cases):
            return key
    return None


def read(document: Document, context: Context) -> Reading:
    top = top_level(document)
    cases = _from_lists(document, top) or _cases(document, top)
    name_key = _routing_key(cases) or "expected_skill"
    skill = bind(document.path, top.text("skill_name", "skill"), context)
    shared = skill is None
    if shared:
        named = (context.skills.named(name, document.path) for case in cases if (name := case.text(name_key)))
        skill = next((folder for folder in named if folder is not None), None)
    explicit_only = top.text("activation_mode") == "explicit_only"

    def task_of(case: Case, folder: str) -> Task:
        prompt, trigger = case.text(*TEXT_KEYS), stated_trigger(case, folder, context, name_key)
        if explicit_only:
            raise Unrunnable("the skill loads only when it is named", "", is_flaw=False)
        if prompt is None or trigger is None:
            raise Unrunnable("it needs a query and `should_trigger`", "Add what is missing.")
        return Task("", prompt, trigger=trigger)

    def name_of(case: Case) -> str:
        return name_from_prompt(case.text(*TEXT_KEYS) or case.text("id") or "unnamed")

    reading = assemble(
        document,
        context,
        format_name=NAME,
        skill=skill,
        top=top,
        cases=cases,
        name_of=name_of,
        task_of=task_of,
    )
    if not (shared and reading.suite):
        return reading
    # A set for many skills routes each prompt to exactly the one that it names.
    everyone = frozenset(reading.suite.skills)
    tasks = tuple(
        replace(task, trigger=Trigger(task.trigger.required, everyone - task.trigger.required))
        for task in reading.suite.tasks
        if task.trigger
    )
    return replace(reading, suite=replace(reading.suite, tasks=tasks))


def _from_lists(document: Document, top: Case) -> list[Case] | None:
    known = LISTS | VAGUE_LISTS if is_named_as_one(document.path) else LISTS
    lists = {key: wanted for key, wanted in known.items() if isinstance(top.data.get(key), list)}
    if not lists:
        return None
    return [
        Case(
            [key, index], {**(item if isinstance(item, dict) else {"query": item}), "should_trigger": wanted}
        )
        for key, wanted in lists.items()
        for index, item in enumerate(top.get(key))
    ]
