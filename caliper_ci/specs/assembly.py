"""Builds a reading from a list of cases, for every format that does not declare its skills."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from caliper_ci.documents.document import Document
from caliper_ci.errors import Problem
from caliper_ci.model import Skip, Suite, Task
from caliper_ci.specs.base import Context, Reading, too_many_tasks
from caliper_ci.specs.binding import no_skill_found
from caliper_ci.specs.cases import ID_KEYS, Case, Unrunnable, unique
from caliper_ci.specs.settings import is_listed


def assemble(
    document: Document,
    context: Context,
    *,
    format_name: str,
    skill: str | None,
    top: Case,
    cases: Sequence[Case],
    name_of: Callable[[Case], str],
    task_of: Callable[[Case, str], Task],
) -> Reading:
    """`task_of` takes a case and the skill's folder. A case for which it raises Unrunnable is skipped."""
    if refusal := too_many_tasks(document, format_name, len(cases)):
        return refusal
    if skill is None:
        errors = (no_skill_found(document),) if cases else ()
        return Reading(document.path, format_name, len(cases), errors=errors, unbound=True)
    unwanted = context.config.for_skill(skill).skip
    tasks = []
    skipped = []
    for case, name in zip(cases, unique(map(name_of, cases)), strict=True):
        line = document.line_of(case.keys)
        identifier = case.text(*ID_KEYS) or ""
        try:
            if is_listed(name, identifier, unwanted):  # before its flaws can count
                raise Unrunnable("the config lists it under `skip`", "", is_flaw=False)
            task = task_of(case, skill)
            kind = case.text("task_type", "category") or ""
            language = case.text("lang", "locale") or ""
            tasks.append(replace(task, name=name, line=line, id=identifier, kind=kind, language=language))
        except Unrunnable as error:
            problem = Problem(f"Case '{name}' is skipped: {error.cause}.", error.fix, document.path, line)
            skipped.append(Skip(name, error.cause, problem, is_flaw=error.is_flaw))
            case.used.update(map(str, case.data))  # reading stopped early, so the rest was not ignored
    required = sorted({folder for task in tasks if task.trigger for folder in task.trigger.required})
    suite = Suite(
        path=document.path,
        format=format_name,
        tasks=tuple(tasks),
        skills=tuple(dict.fromkeys([skill, *required])),
        fixtures=frozenset(item.source for task in tasks for item in task.inputs if item.source),
        answer_key=frozenset({document.path}),
        skipped=tuple(skipped),
        declares_neighbours=False,
    )
    ignored = top.unused().union(*(case.unused() for case in cases))
    return Reading(document.path, format_name, len(cases), suite, ignored_keys=tuple(sorted(ignored)))
