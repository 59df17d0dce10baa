"""Reads lists of prompts that should, or should not, load a skill."""

from dataclasses import replace

from caliper_ci.documents.document import Document, as_flag, as_text, first
from caliper_ci.model import Task, Trigger
from caliper_ci.specs.base import Context, Reading, Unrunnable
from caliper_ci.specs.binding import bind
from caliper_ci.specs.by_skill import read_by_skill
from caliper_ci.specs.case_checks import is_graded
from caliper_ci.specs.case_lists import CaseList, find_case_list, is_trigger_path
from caliper_ci.specs.cases import assemble, prompt_as_name
from caliper_ci.specs.fields import Case
from caliper_ci.specs.skill_settings import LOADS_ONLY_WHEN_NAMED
from caliper_ci.specs.spellings import EXPECTED_SKILL_KEY, PROBE_TEXT_KEYS, PROMPT_KEYS, SKILL_KEYS
from caliper_ci.specs.stated_triggers import EXPECT_KEYS, SKILL_LIST_KEYS, stated_trigger, wants_loading
from caliper_ci.specs.turns import prompt_holder, read_conversation

NAME = "trigger"
QUERY_KEYS = (*PROMPT_KEYS, *PROBE_TEXT_KEYS)


def claims(document: Document) -> bool:
    found = _find(document)
    if found is None or any(map(is_graded, found.cases)):
        return False
    if not found.cases:
        return any(key.startswith("should") for key in found.top.used)
    return any(map(_states_a_trigger, found.cases)) or _routing_key(found.cases) is not None


def _states_a_trigger(case: Case) -> bool:
    if case.should_load is None and not prompt_holder(case).has_text(*QUERY_KEYS):
        return False
    try:
        return (
            not case.written.keys().isdisjoint((EXPECTED_SKILL_KEY, "should_trigger", *SKILL_LIST_KEYS))
            or wants_loading(case) is not None
        )
    except Unrunnable:
        return True


def _find(document: Document) -> CaseList | None:
    """In a file that is named as a trigger set, a yes or a no under `expect` says whether to load."""
    found = find_case_list(document)
    if found is None or not is_trigger_path(document.path):
        return found
    for key in EXPECT_KEYS:
        flags = [as_flag(case.peek(key)) for case in found.cases]
        if None not in flags:
            for case, flag in zip(found.cases, flags, strict=True):
                case.should_load = first([as_flag(case.peek("should_trigger")), flag])
    return found


def _routing_key(cases: list[Case]) -> str | None:
    """Returns the key in which each case names the skill that should load, if there is one.

    That key could hold an expected answer instead, so it counts only if some case expects null.
    """
    for key in EXPECT_KEYS:
        if all(key in case.written and case.has_text(*QUERY_KEYS) for case in cases):
            values = [case.peek(key) for case in cases]
            if None in values and all(v is None or (isinstance(v, str) and " " not in v) for v in values):
                return key
    return None


def read(document: Document, context: Context) -> Reading:
    found = _find(document)
    assert found is not None  # the file was claimed
    name_key = _routing_key(found.cases) or EXPECTED_SKILL_KEY
    explicit_only = found.top.text("activation_mode") == "explicit_only"

    def task_of(case: Case, folder: str) -> Task:
        prompt = prompt_holder(case).text(*QUERY_KEYS)
        trigger = stated_trigger(case, folder, context, name_key)
        if explicit_only:
            raise Unrunnable(LOADS_ONLY_WHEN_NAMED, is_flaw=False)
        if prompt is None or trigger is None:
            raise Unrunnable("it needs a query and `should_trigger`", "Add what is missing.")
        said = read_conversation(case, prompt)
        return Task(
            "", said.prompt, tuple(said.checks), trigger, history=said.history, follow_ups=said.follow_ups
        )

    def read_cases(skill: str | None, cases: list[Case]) -> Reading:
        is_for_many_skills = skill is None
        if is_for_many_skills:
            names = (as_text(case.peek(name_key)) for case in cases)
            skill = first(context.skills.named(name, document.path) for name in names if name)
        reading = assemble(document, context, NAME, skill, found.top, cases, _name, task_of)
        return _routed(reading) if is_for_many_skills else reading

    skill = bind(document.path, found.top.text(*SKILL_KEYS), context)
    return read_by_skill(document, context, skill, found.cases, read_cases)


def _routed(reading: Reading) -> Reading:
    """A set for many skills routes each prompt to exactly the one that it names."""
    if reading.suite is None:
        return reading
    everyone = frozenset(reading.suite.skills)
    wanted = ((task, task.trigger.required) for task in reading.suite.tasks if task.trigger)
    tasks = tuple(replace(task, trigger=Trigger(required, everyone - required)) for task, required in wanted)
    return replace(reading, suite=replace(reading.suite, tasks=tasks))


def _name(case: Case) -> str:
    return prompt_as_name(case.text(*QUERY_KEYS, "id") or "unnamed")
