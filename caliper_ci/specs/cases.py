"""Builds a suite from the cases of a loosely written eval file, and accounts for all that it leaves out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from caliper_ci.documents.document import Document
from caliper_ci.model import Suite, Task
from caliper_ci.specs.base import Context, Reading, Unrunnable, too_many_tasks
from caliper_ci.specs.fields import Case, Fields, Unused
from caliper_ci.specs.skill_settings import LISTED_UNDER_SKIP, is_listed
from caliper_ci.specs.spellings import ID_KEYS
from caliper_ci.specs.unused_parts import as_problems, lost_checks, unused_in

NAME_CHARACTERS = 80
BIND_FIX = "Move it to the skill's evals/ folder, or list it under that skill's `evals` in .caliper-ci.yml."


def unique(names: Iterable[str]) -> list[str]:
    """Returns the names, with " (2)", " (3)" and so on added to repeated ones."""
    last_number: dict[str, int] = {}
    result: dict[str, None] = {}
    for name in names:
        candidate = name
        while candidate in result:
            last_number[name] = last_number.get(name, 1) + 1
            candidate = f"{name} ({last_number[name]})"
        result[candidate] = None
    return list(result)


def prompt_as_name(prompt: str) -> str:
    line = " ".join(prompt.split())
    return line if len(line) <= NAME_CHARACTERS else line[: NAME_CHARACTERS - 1] + "…"


def assemble(
    document: Document,
    context: Context,
    format_name: str,
    skill: str | None,
    top: Fields,
    cases: Sequence[Case],
    name_of: Callable[[Case], str],
    task_of: Callable[[Case, str], Task],
) -> Reading:
    """Builds the reading. `task_of` takes a case and the skill's folder, and raises Unrunnable to skip it."""
    if refusal := too_many_tasks(document, format_name, len(cases)):
        return refusal
    if skill is None:
        errors = (document.problem([], "No skill was found for this file.", BIND_FIX),) if cases else ()
        return Reading(document.path, format_name, len(cases), errors=errors, unbound=True)
    unwanted = context.config.for_skill(skill).skip
    runnable = []
    skipped = []
    for case, name in zip(cases, unique(map(name_of, cases)), strict=True):
        line = document.line_of(case.place)
        identifier = case.text(*ID_KEYS) or ""
        try:
            if is_listed(name, identifier, unwanted):  # before its flaws can count
                raise Unrunnable(LISTED_UNDER_SKIP, is_flaw=False)
            task = task_of(case, skill)
            kind = case.text("task_type", "category") or ""
            language = case.text("lang", "locale") or ""
            runnable.append(
                (case, replace(task, name=name, line=line, id=identifier, kind=kind, language=language))
            )
        except Unrunnable as error:
            error.is_flaw &= case.is_listed
            skipped.append(error.as_skip(name, document.path, line))
    groups = {id(group): group for case in cases for group in case.groups}
    if all(case is not top for case in cases):
        groups[id(top)] = top
    tasks, unused = _accounted_for(runnable, groups)
    required = sorted({folder for task in tasks if task.trigger for folder in task.trigger.required})
    suite = Suite(
        path=document.path,
        format=format_name,
        tasks=tuple(tasks),
        skills=tuple(dict.fromkeys([skill, *required])),
        fixtures=frozenset(item.source for task in tasks for item in task.inputs if item.source),
        answer_key=frozenset({document.path}),
        skipped=tuple(skipped),
        unused=as_problems(document, unused),
        declares_neighbours=False,
    )
    read = (*groups.values(), *(case for case, _ in runnable))
    ignored = {str(fields.written[key]) for fields in read for key in fields.left_over()}
    return Reading(document.path, format_name, len(cases), suite, ignored_keys=tuple(sorted(ignored)))


def _accounted_for(
    runnable: Sequence[tuple[Case, Task]], groups: dict[int, Fields]
) -> tuple[list[Task], list[Unused]]:
    """Returns the tasks with the checks that each lost, and every unused part. `groups` is by `id()`."""
    of_group = {identity: unused_in(group, holds_cases=True) for identity, group in groups.items()}
    lost_by_group = {identity: lost_checks(parts) for identity, parts in of_group.items()}
    unused = [part for parts in of_group.values() for part in parts]
    tasks = []
    for case, task in runnable:
        own = unused_in(case)
        unused += own
        lost = lost_checks(own)
        if task.checks:  # what a file asks of all its cases is about answers, and a probe gives none
            lost += tuple(what for group in case.groups for what in lost_by_group[id(group)])
        tasks.append(replace(task, lost_checks=lost))
    return tasks, unused
