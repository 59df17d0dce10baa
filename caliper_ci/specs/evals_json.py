"""Reads `evals.json` in its many dialects, including skill-eval's strict one."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from caliper_ci.documents.document import Document, as_mapping
from caliper_ci.errors import Problem
from caliper_ci.model import Task
from caliper_ci.repo.tree import parents
from caliper_ci.specs.assertions import GRADING_KEYS, read_checks
from caliper_ci.specs.base import Context, Reading, Unrunnable
from caliper_ci.specs.binding import bind
from caliper_ci.specs.cases import ID_KEYS, PROMPT_KEYS, Case, assemble, find_cases, prompt_as_name
from caliper_ci.specs.inputs import InputFinder
from caliper_ci.specs.trigger_sets import stated_trigger

NAME = "evals-json"
STRICT_NAME = "skill-eval"
NAME_KEYS = ("name", "eval_name", "slug", "title", *ID_KEYS)
STRICT_CASE_TYPES = ("primary", "edge", "scope_preservation")


def claims(document: Document) -> bool:
    cases = find_cases(document, Case.top_of(document))
    if cases is None:
        return False
    # Rubrics and results are listed under `evals` too, but have no prompts.
    prompted = [case for case in cases if case.text(*PROMPT_KEYS)]
    return (
        document.path.endswith("evals.json")
        or ("evals" in as_mapping(document.data) and bool(prompted or not cases))
        or any(not case.data.keys().isdisjoint(GRADING_KEYS) for case in prompted)
    )


def read(document: Document, context: Context) -> Reading:
    top = Case.top_of(document)
    cases = find_cases(document, top) or []
    if _is_copy_of_a_case(document, top, context):
        return Reading(document.path, NAME, 1)
    skill = bind(document.path, top.text("skill_name", "skill"), context)
    unsupported: set[str] = set()

    def task_of(case: Case, folder: str) -> Task:
        prompt = case.text(*PROMPT_KEYS)
        if prompt is None:
            raise Unrunnable("it has no prompt", "Add `prompt`, as text.")
        checks, ungradable, reference = read_checks(case, top.get("common_assertions"))
        unsupported.update(ungradable)
        trigger = stated_trigger(case, folder, context)
        if not checks and trigger is None:
            if ungradable:
                cause = "none of its assertions is supported"
                raise Unrunnable(cause, "Describe them in `text`.", is_flaw=False)
            raise Unrunnable("it has nothing to grade", "Add `expectations` or `expected_output`.")
        inputs, prompt = InputFinder(document.path, folder, context).for_case(case, prompt)
        named = folder if trigger is None else None
        return Task("", prompt, tuple(checks), trigger, inputs=inputs, names=named, reference=reference)

    is_strict = bool(cases) and all("case_type" in _metadata(case) for case in cases)
    name = STRICT_NAME if is_strict else NAME
    reading = assemble(document, context, name, skill, top, cases, _name, task_of)
    if reading.suite is None or skill is None:
        return reading
    answer_key = reading.suite.answer_key.union(_source_evidence(cases, skill, context))
    suite = replace(reading.suite, checks_first=True, answer_key=answer_key)
    if unsupported:
        note = f"assertions of type {', '.join(sorted(unsupported))} are not supported, and were not graded."
        suite = replace(suite, notes=(note,))
    if is_strict:
        reading = replace(reading, warnings=tuple(_strict_flaws(document, cases)))
    return replace(reading, suite=suite)


def _is_copy_of_a_case(document: Document, top: Case, context: Context) -> bool:
    """Whether skill-creator copied this file from a case of an evals.json. It must not run twice."""
    if "eval_id" not in top.data or document.path.endswith("evals.json"):
        return False
    originals = (posixpath.join(folder, "evals.json") for folder in parents(document.path))
    return document.path.endswith("eval_metadata.json") or any(map(context.tree.entry, originals))


def _name(case: Case) -> str:
    return case.text(*NAME_KEYS) or prompt_as_name(case.text(*PROMPT_KEYS) or "unnamed")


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
