"""Finds the cases in a loosely written eval file, and builds a suite from those that can run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from caliper_ci.documents.document import Document, Keys, as_mapping, as_text
from caliper_ci.model import Suite, Task
from caliper_ci.specs.base import Context, Reading, Unrunnable, too_many_tasks
from caliper_ci.specs.skill_settings import LISTED_UNDER_SKIP, is_listed

WRAPPERS = ("evals", "cases", "test_cases", "tests", "queries")
PROMPT_KEYS = ("prompt", "question", "query", "input", "task", "user_prompt", "user_message")
ID_KEYS = ("id", "case_id", "eval_id")
NAME_CHARACTERS = 80
BIND_FIX = "Move it to the skill's evals/ folder, or list it under that skill's `evals` in .caliper-ci.yml."


@dataclass
class Case:
    """A mapping that remembers which of its keys were used, so that the rest can be listed."""

    place: Keys  # in its file
    data: Mapping[Any, Any]
    used: set[str] = field(default_factory=set)

    @classmethod
    def top_of(cls, document: Document) -> "Case":
        return cls([], as_mapping(document.data))

    def get(self, key: str) -> Any:
        self.used.add(key)
        return self.data.get(key)

    def text(self, *keys: str) -> str | None:
        """Returns the value of the first of `keys` that holds text or a number."""
        for key in keys:
            if found := as_text(self.data.get(key)):
                self.used.add(key)
                return found
        return None


def find_cases(document: Document, top: Case) -> list[Case] | None:
    """Reads an array, an array under a known key, or one bare case. An item that is no mapping is empty."""
    if isinstance(document.data, list):
        return [Case([index], as_mapping(item)) for index, item in enumerate(document.data)]
    for key in WRAPPERS:
        if isinstance(top.data.get(key), list):
            return [Case([key, index], as_mapping(item)) for index, item in enumerate(top.get(key))]
    if any(as_text(top.data.get(key)) for key in PROMPT_KEYS):
        return [top]
    return None


def _unique(names: Iterable[str]) -> list[str]:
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
    top: Case,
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
    tasks = []
    skipped = []
    for case, name in zip(cases, _unique(map(name_of, cases)), strict=True):
        line = document.line_of(case.place)
        identifier = case.text(*ID_KEYS) or ""
        try:
            if is_listed(name, identifier, unwanted):  # before its flaws can count
                raise Unrunnable(LISTED_UNDER_SKIP, is_flaw=False)
            task = task_of(case, skill)
            kind = case.text("task_type", "category") or ""
            language = case.text("lang", "locale") or ""
            tasks.append(replace(task, name=name, line=line, id=identifier, kind=kind, language=language))
        except Unrunnable as error:
            skipped.append(error.as_skip(name, document.path, line))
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
    ignored = {str(key) for case in (top, *cases) for key in case.data if str(key) not in case.used}
    return Reading(document.path, format_name, len(cases), suite, ignored_keys=tuple(sorted(ignored)))
