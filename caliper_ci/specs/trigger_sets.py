"""Lists of prompts that should, or should not, load a skill."""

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
TEXT_KEYS = (*PROMPT_KEYS, "text")
ROUTING_KEY = "expected"
"""Names the skill that should load, in a set that covers many."""


def claims(document: Document) -> bool:
    top = top_level(document)
    if any(isinstance(top.data.get(key), list) for key in LISTS):
        return True
    cases = find_cases(document, top) or []
    graded = any(case.data.get(key) for case in cases for key in GRADING_KEYS)
    stated = any(key in case.data for case in cases for key in TRIGGER_KEYS if case.text(*TEXT_KEYS))
    return not graded and (stated or _is_routing(cases))


def _is_routing(cases: list[Case]) -> bool:
    """`expected` could be an answer too; a set of skill names also has cases that expect none."""
    values = [case.data.get(ROUTING_KEY, 0) for case in cases]
    are_names = all(value is None or (isinstance(value, str) and " " not in value) for value in values)
    return are_names and None in values and all(case.text(*TEXT_KEYS) for case in cases)


def read(document: Document, context: Context) -> Reading:
    top = top_level(document)
    cases = _from_lists(top) or find_cases(document, top) or []
    name_key = ROUTING_KEY if _is_routing(cases) else "expected_skill"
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


def _from_lists(top: Case) -> list[Case]:
    return [
        Case(
            [key, index], {**(item if isinstance(item, dict) else {"query": item}), "should_trigger": wanted}
        )
        for key, wanted in LISTS.items()
        if isinstance(top.data.get(key), list)
        for index, item in enumerate(top.get(key))
    ]
