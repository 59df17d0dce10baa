"""Reads `evals.json` in its many dialects, including skill-eval's strict one."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from caliper_ci.documents.document import TABLE_SUFFIXES, Document, as_mapping
from caliper_ci.errors import Problem
from caliper_ci.model import Check, Task
from caliper_ci.repo.tree import parents
from caliper_ci.specs import spellings
from caliper_ci.specs.base import Context, Reading, Unrunnable
from caliper_ci.specs.binding import bind
from caliper_ci.specs.by_skill import read_by_skill
from caliper_ci.specs.case_checks import read_checks, shared_checks
from caliper_ci.specs.case_lists import find_case_list, has_prompt
from caliper_ci.specs.cases import assemble, prompt_as_name
from caliper_ci.specs.fields import Case, Fields
from caliper_ci.specs.inputs import InputFinder
from caliper_ci.specs.silence_hints import OPEN, may_ask_for_silence
from caliper_ci.specs.stated_triggers import stated_trigger
from caliper_ci.specs.turns import prompt_from_file, prompt_holder, read_conversation
from caliper_ci.specs.unused_parts import lost_checks, unused_in

NAME = "evals-json"
STRICT_NAME = "skill-eval"
STRICT_CASE_TYPES = ("primary", "edge", "scope_preservation")
SAYS_EVAL = re.compile(r"(?<![a-z])eval", re.IGNORECASE)
TEST_WORD = re.compile(r"(?<![a-z])(tests?|cases)(?![a-z])", re.IGNORECASE)


def claims(document: Document) -> bool:
    found = find_case_list(document)
    if found is None:
        return False
    # Rubrics and results are listed under `evals` too, but have no prompts.
    prompted = [case for case in found.cases if has_prompt(case)]
    return (
        document.path.endswith("evals.json")
        or ("evals" in as_mapping(document.data) and bool(prompted or not found.cases))
        or any(_is_an_eval(case, document.hints) for case in prompted)
    )


def _is_an_eval(case: Case, hints: str) -> bool:
    if (
        case.is_listed
        and case.has_text(*spellings.USUAL_PROMPT_KEYS)
        and spellings.TELLING_KEYS & case.written.keys()
    ):
        return True
    turns = (
        turn
        for key in spellings.CONVERSATION_KEYS
        if isinstance(case.peek(key), list)
        for turn in case.peek(key)
    )
    keys = [*case.written, *(key for turn in turns for key in Fields([], as_mapping(turn)).written)]
    states_a_trigger = case.should_load is not None or not case.written.keys().isdisjoint(
        spellings.TRIGGER_KEYS
    )
    return any(map(spellings.is_check_key, keys)) and (states_a_trigger or may_be_an_eval(case, hints))


def may_be_an_eval(case: Case, hints: str) -> bool:
    """A script's tests have an `input` and an `expected` too, but no `prompt` and no `eval` in their path."""
    if SAYS_EVAL.search(hints):
        return has_prompt(case)
    return bool(TEST_WORD.search(hints)) and case.has_text("prompt", "user_prompt", "user_message")


def read(document: Document, context: Context) -> Reading:
    found = find_case_list(document)
    assert found is not None  # the file was claimed
    if _is_copy_of_a_case(document, found.top, context):
        return Reading(document.path, NAME, 1)
    reader = _Reader(document, context, found.top)
    skill = bind(document.path, found.top.text(*spellings.SKILL_KEYS), context)
    return read_by_skill(document, context, skill, found.cases, reader.read_cases)


class _Reader:
    def __init__(self, document: Document, context: Context, top: Fields) -> None:
        self.document = document
        self.context = context
        self.top = top
        self.prompt_files: set[str] = set()
        self.shared: dict[int, list[Check]] = {}
        """The checks that each group asks of its cases, by the group's `id()`."""

    def read_cases(self, skill: str | None, cases: list[Case]) -> Reading:
        is_strict = bool(cases) and all("case_type" in _metadata(case) for case in cases)
        name = STRICT_NAME if is_strict else NAME
        reading = assemble(self.document, self.context, name, skill, self.top, cases, _name, self.task_of)
        if reading.suite is None or skill is None:
            return reading
        answer_key = reading.suite.answer_key.union(
            self.prompt_files, _source_evidence(cases, skill, self.context)
        )
        suite = replace(reading.suite, checks_first=True, answer_key=answer_key)
        if is_strict:
            reading = replace(reading, warnings=tuple(_strict_flaws(self.document, cases)))
        return replace(reading, suite=suite)

    def task_of(self, case: Case, skill: str) -> Task:
        said = read_conversation(case, self.prompt_of(case, skill))
        trigger = stated_trigger(case, skill, self.context)
        shared = [check for group in case.groups or [case] for check in self.checks_shared_by(group)]
        is_row = self.document.path.endswith(TABLE_SUFFIXES)
        checks, reference = read_checks(case, [*said.checks, *shared], is_row=is_row)
        if not checks and trigger is None:
            if lost := lost_checks(unused_in(case)):
                cause = f"none of its checks is supported ({', '.join(lost[:3])})"
                raise Unrunnable(cause, "Describe them in `expectations`.", is_flaw=False)
            raise Unrunnable("it has nothing to grade", "Add `expectations` or `expected_output`.")
        header = self.context.skills[skill]
        if not (trigger or header.loads_only_when_named) and may_ask_for_silence(
            case, checks, reference, header.name
        ):
            trigger = OPEN
        later = [*said.follow_ups, *(turn.text for turn in said.history)]
        inputs, prompt = InputFinder(self.document.path, skill, self.context).for_case(
            case, said.prompt, later, checks
        )
        return Task(
            "",
            prompt,
            tuple(checks),
            trigger,
            inputs=inputs,
            names=skill if trigger is None else None,
            reference=reference,
            history=said.history,
            follow_ups=said.follow_ups,
        )

    def prompt_of(self, case: Case, skill: str) -> str | None:
        if prompt := prompt_holder(case).text(*spellings.PROMPT_KEYS):
            return prompt
        if file := prompt_from_file(case, self.document.path, skill, self.context):
            self.prompt_files.add(file[0])
            return file[1]
        if case.should_load is not None or not case.written.keys().isdisjoint(spellings.TRIGGER_KEYS):
            return case.text(*spellings.PROBE_TEXT_KEYS)
        return None

    def checks_shared_by(self, group: Fields) -> list[Check]:
        if id(group) not in self.shared:
            self.shared[id(group)] = shared_checks(group)
        return self.shared[id(group)]


def _is_copy_of_a_case(document: Document, top: Fields, context: Context) -> bool:
    """Whether skill-creator copied this file from a case of an evals.json. It must not run twice."""
    if "eval_id" not in top.data or document.path.endswith("evals.json"):
        return False
    originals = (posixpath.join(folder, "evals.json") for folder in parents(document.path))
    return document.path.endswith("eval_metadata.json") or any(map(context.tree.entry, originals))


def _name(case: Case) -> str:
    if name := case.text(*spellings.NAME_KEYS):
        return name
    if case.place and isinstance(case.place[-1], str):  # the cases are a mapping, by name
        return case.place[-1]
    return prompt_as_name(case.text(*spellings.PROMPT_KEYS) or "unnamed")


def _metadata(case: Case) -> dict[str, object]:
    return as_mapping(case.data.get("metadata"))


def _source_evidence(cases: list[Case], skill: str, context: Context) -> Iterator[str]:
    """Yields the files in which skill-eval records where a case came from. The agent never gets them."""
    for case in cases:
        evidence = as_mapping(_metadata(case).get("source_evidence"))
        if evidence and (path := context.tree.find_file(skill, str(evidence.get("path")))):
            yield path


def _strict_flaws(document: Document, cases: list[Case]) -> Iterator[Problem]:
    """Yields what skill-eval would refuse. A diff is still worth having, so these are only warnings."""
    present = [_metadata(case)["case_type"] for case in cases]
    if missing := [kind for kind in STRICT_CASE_TYPES if kind not in present]:
        yield document.problem([], f"skill-eval wants a case of type {', '.join(missing)}.", "Add one.")
    if len({case.text("id") for case in cases}) < len(cases):
        yield document.problem([], "skill-eval wants each case to have an id of its own.", "Renumber them.")
