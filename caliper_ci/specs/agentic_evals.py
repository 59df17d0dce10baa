"""Reads agentic-evals, in which a `target.yaml` names suites, and a suite lists one file for each case."""

import posixpath
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace

from caliper_ci.documents.document import Document, as_list, as_mapping, as_text, first
from caliper_ci.documents.yaml_file import load_yaml
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Check, Task
from caliper_ci.repo.tree import parents
from caliper_ci.specs.assertions import judged
from caliper_ci.specs.base import Context, Reading, Unrunnable
from caliper_ci.specs.binding import bind
from caliper_ci.specs.cases import assemble
from caliper_ci.specs.fields import Case, Fields, Unused
from caliper_ci.specs.inputs import InputFinder

NAME = "agentic-evals"
REFERENCE = (
    "A check's 'accepted session' is the transcript, and its 'final answer' the answer. "
    "The skill that checks place in {folder} may have been read from another folder, or handed to the agent."
)


@dataclass
class CaseFile(Case):
    path: str | None = None
    problem: Problem | None = None
    """Why the file could not be read."""


def claims(document: Document) -> bool:
    keys = as_mapping(document.data).keys()
    is_suite = "suite_id" in keys and all(isinstance(c, str) for c in as_list(document.data.get("cases", 0)))
    is_case = "case_id" in keys and isinstance(document.data.get("input"), dict)
    return _is_target(keys) or is_suite or is_case


def _is_target(keys: Set[str]) -> bool:
    return len(keys & {"target_id", "entry_skill", "default_suites"}) > 1


def read(document: Document, context: Context) -> Reading:
    top = Fields([], as_mapping(document.data))
    if not _is_target(top.data.keys()):  # a suite or a case runs as part of its target
        count = len(as_list(top.get("cases"))) if "suite_id" in top.data else 1
        return Reading(document.path, NAME, count)
    entry = top.text("entry_skill") or ""
    top.used.add("roots")  # the folders that the author's own runner lets the agent read
    skill = context.skills.at(context.skills.scope, entry)
    if skill is None and entry:  # the path is where the author's workspace installs the skill
        skill = context.skills.named(posixpath.basename(posixpath.dirname(entry)), entry)
    if skill is None:
        skill = bind(document.path, top.text("target_id"), context)
    try:
        cases = list(_cases(document, top, context))
    except BadInput as error:
        return Reading(document.path, NAME, errors=error.problems)

    def task_of(case: Case, folder: str) -> Task:
        if isinstance(case, CaseFile) and case.problem:
            raise Unrunnable.because_of(case.problem)
        prompt = case.part(case.place, case.get("input")).text("user_prompt")
        checks = tuple(_checks(case.part(case.place, case.get("assert"))))
        if prompt is None or not checks:
            raise Unrunnable("it needs `input.user_prompt` and `pass_criteria`", "Add what is missing.")
        case.used.add("setup")  # the suite's note names the cases that have one
        inputs, prompt = InputFinder(document.path, folder, context).for_case(case, prompt)
        reference = REFERENCE.format(folder=posixpath.dirname(entry))
        return Task("", prompt, checks, inputs=inputs, names=folder, reference=reference)

    reading = assemble(document, context, NAME, skill, top, cases, _name, task_of)
    if reading.suite is None:
        return reading
    around = context.tree.under(posixpath.dirname(document.path) or document.path)
    answer_key = frozenset({document.path, *around, *(case.path for case in cases if case.path)})
    suite = replace(reading.suite, answer_key=answer_key, checks_first=True)
    if with_setup := [_name(case) for case in cases if case.data.get("setup")]:
        note = f"the format gives `setup` no mechanics, so {', '.join(with_setup)} ran without theirs."
        suite = replace(suite, notes=(note,))
    return replace(reading, suite=suite)


def _name(case: Case) -> str:
    return case.text("case_id") or "unnamed"


def _cases(target: Document, top: Fields, context: Context) -> Iterator[CaseFile]:
    tree = context.tree
    projects = [posixpath.dirname(p) for p in parents(target.path) if posixpath.basename(p) == "targets"]
    suites = _suites(target, top, context)
    listed = ((suite.path, str(path)) for suite in suites for path in as_list(suite.data.get("cases")))
    for suite_path, written in dict.fromkeys(listed):
        folders = [*projects, posixpath.dirname(suite_path), context.root]
        path = first(tree.find_file(folder, written) for folder in folders)
        try:
            if path is None:
                raise BadInput(Problem(f"'{written}' does not exist.", "Correct the path.", suite_path))
            yield CaseFile(["default_suites"], as_mapping(load_yaml(path, tree.read(path)).data), path=path)
        except BadInput as error:
            yield CaseFile(["default_suites"], {"case_id": written}, path=path, problem=error.problems[0])


def _suites(target: Document, top: Fields, context: Context) -> Iterator[Document]:
    """Yields the suites that `default_suites` names, or all of the target's if it names none."""
    tree = context.tree
    folder = posixpath.dirname(target.path)
    root = top.text("suite_root") or "cases"
    wanted = [str(name) for name in as_list(top.get("default_suites"))]
    if not wanted:
        paths = tree.under(tree.resolve(folder, root) or folder)
        wanted = [path.split("/")[-2] for path in paths if path.endswith("/suite.yaml")]
    for index, name in enumerate(wanted):
        places = [f"{root}/{name}/suite.yaml", f"{root}/{name}.yaml", f"suites/{name}.yaml"]
        path = first(tree.find_file(folder, place) for place in places)
        suite = load_yaml(path, tree.read(path)) if path else None
        if suite is None or not isinstance(suite.data, dict):
            fix = f"List its cases in {posixpath.join(folder, places[0])}."
            raise BadInput(target.problem(["default_suites", index], f"There is no suite '{name}'.", fix))
        yield suite


def _checks(assertions: Fields) -> Iterator[Check]:
    for key in ("required", "forbidden"):
        for place, item in assertions.items(key):
            if not isinstance(item, dict):
                item = {"description": item, "pass_criteria": item}
            entry = assertions.part(place, item, is_assertion=True)
            entry.used.add("evidence_scope")  # the judge sees all the evidence
            description = entry.text("description")
            criteria = _sentences(entry.get("pass_criteria"))
            signals = _sentences(entry.get("fail_signals"))
            if key == "forbidden" and (forbidden := signals or description or criteria):
                yield judged(f"This must not happen: {forbidden}", name=description or forbidden)
            elif criteria:
                statement = f"All of these hold: {criteria}"
                if signals:
                    statement += f" And not one of these: {signals}"
                yield judged(statement, name=description or criteria)
            else:
                what = "an entry with no `pass_criteria`"
                assertions.unused.append(Unused(place, what, "Add them.", is_check=True))


def _sentences(value: object) -> str:
    return " ".join(f"{text.rstrip('.')}." for text in map(as_text, as_list(value)) if text)
