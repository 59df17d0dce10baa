"""agentic-evals: a `target.yaml` names suites, which list one file for each case."""

import posixpath
from collections.abc import Iterator, Set
from dataclasses import replace
from typing import Any

from caliper_ci.documents.document import Document
from caliper_ci.documents.yaml_file import load_yaml
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Check, CheckKind, Task
from caliper_ci.repo.tree import parents
from caliper_ci.specs.assembly import assemble
from caliper_ci.specs.base import Context, Reading
from caliper_ci.specs.binding import bind
from caliper_ci.specs.cases import Case, Unrunnable, as_list, as_text, top_level
from caliper_ci.specs.inputs import Inputs

NAME = "agentic-evals"
REFERENCE = (
    "A check's 'accepted session' is the transcript, and its 'final answer' the answer. "
    "The skill that checks place in {folder} may have been read from another folder, or handed to the agent."
)


def claims(document: Document) -> bool:
    keys = top_level(document).data.keys()
    is_suite = "suite_id" in keys and all(isinstance(c, str) for c in as_list(document.data.get("cases", 0)))
    is_case = "case_id" in keys and isinstance(document.data.get("input"), dict)
    return _is_target(keys) or is_suite or is_case


def _is_target(keys: Set[str]) -> bool:
    return len(keys & {"target_id", "entry_skill", "default_suites"}) > 1


def read(document: Document, context: Context) -> Reading:
    top = top_level(document)
    if not _is_target(top.data.keys()):  # these run as part of their target
        return Reading(document.path, NAME, len(as_list(top.get("cases"))) if "suite_id" in top.data else 1)
    try:
        return _read_target(document, top, context)
    except BadInput as error:
        return Reading(document.path, NAME, errors=error.problems)


def _read_target(document: Document, top: Case, context: Context) -> Reading:
    entry = top.text("entry_skill") or ""
    skill = context.skills.at(context.skills.scope, entry)
    if skill is None and entry:  # the path is where the author's workspace installs it
        skill = context.skills.named(posixpath.basename(posixpath.dirname(entry)), entry)
    if skill is None:
        skill = bind(document.path, top.text("target_id"), context)
    listed = list(_cases(document, top, context))
    cases = [case for _, case in listed]

    def task_of(case: Case, folder: str) -> Task:
        if isinstance(flaw := case.data.get(Problem), Problem):
            raise Unrunnable(f"{flaw.place}: {flaw.cause.rstrip('.')}", flaw.fix)
        prompt = as_text(_mapping(case.get("input")).get("user_prompt"))
        checks = tuple(_checks(_mapping(case.get("assert"))))
        if prompt is None or not checks:
            raise Unrunnable("it needs `input.user_prompt` and `pass_criteria`", "Add what is missing.")
        if not case.data.get("setup"):
            case.get("setup")
        inputs, prompt = Inputs(document.path, folder, context).for_case(case, prompt)
        reference = REFERENCE.format(folder=posixpath.dirname(entry))
        return Task("", prompt, checks, inputs=inputs, names=folder, reference=reference)

    def name_of(case: Case) -> str:
        return case.text("case_id") or "unnamed"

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
    if reading.suite is None:
        return reading
    around = context.tree.under(posixpath.dirname(document.path) or document.path)
    answer_key = frozenset({document.path, *around, *(path for path, _ in listed if path)})
    with_setup = [name_of(case) for case in cases if case.data.get("setup")]
    notes = (f"the format gives `setup` no mechanics, so {', '.join(with_setup)} ran without theirs.",)
    suite = replace(
        reading.suite, answer_key=answer_key, checks_first=True, notes=notes if with_setup else ()
    )
    return replace(reading, suite=suite)


def _cases(target: Document, top: Case, context: Context) -> Iterator[tuple[str | None, Case]]:
    """With their files. A case file that cannot be read becomes a case that holds its Problem."""
    tree = context.tree
    holders = [posixpath.dirname(p) for p in parents(target.path) if posixpath.basename(p) == "targets"]
    listed = dict.fromkeys(
        (suite.path, str(path))
        for suite in _suites(target, top, context)
        for path in as_list(suite.data.get("cases"))
    )
    for suite_path, written in listed:
        bases = [*holders, posixpath.dirname(suite_path), context.root]
        path = next(filter(None, (tree.find_file(base, written) for base in bases)), None)
        try:
            if path is None:
                raise BadInput(Problem(f"'{written}' does not exist.", "Correct the path.", suite_path))
            yield path, Case(["default_suites"], _mapping(load_yaml(path, tree.read(path)).data))
        except BadInput as error:
            yield path, Case(["default_suites"], {"case_id": written, Problem: error.problems[0]})


def _suites(target: Document, top: Case, context: Context) -> Iterator[Document]:
    tree, folder = context.tree, posixpath.dirname(target.path)
    root = top.text("suite_root") or "cases"
    wanted = [str(name) for name in as_list(top.get("default_suites"))]
    if not wanted:
        paths = [
            path for path in tree.under(tree.resolve(folder, root) or folder) if path.endswith("/suite.yaml")
        ]
        wanted = [posixpath.basename(posixpath.dirname(path)) for path in paths]
    for index, name in enumerate(wanted):
        places = [f"{root}/{name}/suite.yaml", f"{root}/{name}.yaml", f"suites/{name}.yaml"]
        path = next(filter(None, (tree.find_file(folder, place) for place in places)), None)
        suite = load_yaml(path, tree.read(path)) if path else None
        if suite is None or not isinstance(suite.data, dict):
            fix = f"List its cases in {posixpath.join(folder, places[0])}."
            raise BadInput(target.problem(["default_suites", index], f"There is no suite '{name}'.", fix))
        yield suite


def _checks(assertions: dict[Any, Any]) -> Iterator[Check]:
    for key in ("required", "forbidden"):
        for entry in as_list(assertions.get(key)):
            entry = entry if isinstance(entry, dict) else {"description": entry, "pass_criteria": entry}
            criteria, signals = (_sentences(entry.get(part)) for part in ("pass_criteria", "fail_signals"))
            description = as_text(entry.get("description"))
            if key == "forbidden" and (forbidden := signals or description or criteria):
                yield Check(
                    description or forbidden, CheckKind.JUDGED, (f"This must not happen: {forbidden}",)
                )
            elif criteria:
                statement = f"All of these hold: {criteria}" + (
                    f" And not one of these: {signals}" if signals else ""
                )
                yield Check(description or criteria, CheckKind.JUDGED, (statement,))


def _sentences(value: object) -> str:
    return " ".join(f"{text.rstrip('.')}." for item in as_list(value) if (text := as_text(item)))


def _mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}
