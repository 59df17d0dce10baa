"""Reads Tessl's scenarios: folders with a `task.md` to send, and a `criteria.json` of weighted checks."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from caliper_ci.documents.document import as_mapping, decode
from caliper_ci.documents.json_file import load_json
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Input, Skip, Suite, Task
from caliper_ci.repo.tree import parents, relative_to
from caliper_ci.specs.base import MAX_TASKS, Context, Reading, Unrunnable
from caliper_ci.specs.binding import bind, top_around
from caliper_ci.specs.case_checks import read_checks
from caliper_ci.specs.fields import Fields
from caliper_ci.specs.inputs import InputFinder
from caliper_ci.specs.plugin_references import loading
from caliper_ci.specs.skill_settings import LISTED_UNDER_SKIP, is_listed
from caliper_ci.specs.unused_parts import as_problems, lost_checks, unused_in

NAME = "tessl"
TASK_FILE = "task.md"
CRITERIA_FILE = "criteria.json"
SETTINGS_FILE = "scenario.json"
START_FOLDERS = {"resources": "", "fixture": "", "fixtures": "fixtures", "inputs": "inputs", "files": "files"}
"""A scenario's folders of files, each with its place in the working folder."""
REMARKS = re.compile(r"capability\.txt|\..*|.*(readme|notes)\.md", re.IGNORECASE)
HEADING = re.compile(r"^## +(.*)\n", re.MULTILINE)
PROMPT_HEADING = re.compile(r"user prompt\b", re.IGNORECASE)
NO_SKILL = "No skill was found for these scenarios."
NO_SKILL_FIX = "Put them in the evals/ folder of a skill, or of a folder with `skills/`."
NOT_USED_FIX = "Put what the agent should start with in the scenario's resources/ folder."


def is_scenario(folder: str, context: Context) -> bool:
    return all(context.tree.find_file(folder, name) for name in (CRITERIA_FILE, TASK_FILE))


def by_folder(criteria_files: Iterable[str]) -> dict[str, list[str]]:
    """The scenarios' folders, by the folder that holds them. Each of those is a suite."""
    found: dict[str, list[str]] = {}
    for scenario in sorted(map(posixpath.dirname, criteria_files)):
        found.setdefault(posixpath.dirname(scenario) or scenario, []).append(scenario)
    return found


def read_scenarios(folder: str, scenarios: Sequence[str], context: Context) -> Reading:
    if len(scenarios) > MAX_TASKS:
        problem = Problem(f"The folder has over {MAX_TASKS:,} cases.", "Split it.", folder)
        return Reading(folder, NAME, len(scenarios), errors=(problem,))
    suite = _empty_suite(folder, context)
    if suite is None:
        return Reading(
            folder, NAME, len(scenarios), errors=(Problem(NO_SKILL, NO_SKILL_FIX, folder),), unbound=True
        )
    owner = suite.skills[0]
    tasks: list[Task] = []
    skipped: list[Skip] = []
    unused: list[Problem] = []
    for scenario in scenarios:
        name, criteria = posixpath.basename(scenario), posixpath.join(scenario, CRITERIA_FILE)
        try:
            if is_listed(name, "", context.config.for_skill(owner).skip):
                raise Unrunnable(LISTED_UNDER_SKIP, is_flaw=False)
            task, problems = _task(scenario, owner, context)
        except Unrunnable as error:
            skipped.append(error.as_skip(name, criteria, None))
        else:
            tasks.append(replace(task, name=name, file=criteria, names=None if suite.plugin_parts else owner))
            unused += problems
    fixtures = frozenset(item.source for task in tasks for item in task.inputs if item.source)
    answer_key = frozenset(path for scenario in scenarios for path in context.tree.under(scenario)) - fixtures
    suite = replace(
        suite,
        tasks=tuple(tasks),
        skipped=tuple(skipped),
        unused=tuple(unused),
        fixtures=fixtures,
        answer_key=answer_key,
    )
    return Reading(folder, NAME, len(scenarios), suite)


def _empty_suite(folder: str, context: Context) -> Suite | None:
    """Scenarios beside many skills get them all, as Tessl installs a whole tile, and the agent chooses."""
    suite = Suite(folder, NAME, (), declares_neighbours=False, checks_first=True)
    skill = bind(posixpath.join(folder, CRITERIA_FILE), None, context)
    if skill is not None:
        return replace(suite, skills=(skill,))
    plugin = context.skills.plugins.at(top_around(folder, context))[0]
    if context.is_external or not plugin.members:
        return None
    return loading(replace(suite, skills=(plugin.folder,)), [plugin], context.skills)


def _task(scenario: str, owner: str, context: Context) -> tuple[Task, list[Problem]]:
    """Returns the task, and the parts of its files that it does not use."""
    task_file, criteria_file = (
        context.tree.find_file(scenario, name) or "" for name in (TASK_FILE, CRITERIA_FILE)
    )
    try:
        text = decode(task_file, context.tree.peek(task_file)).strip()
        document = load_json(criteria_file, context.tree.peek(criteria_file))
    except BadInput as error:
        raise Unrunnable.because_of(error.problems[0]) from None
    criteria = Fields([], as_mapping(document.data))
    criteria.used.add("total")
    context_for_judge = criteria.text("context") or ""
    checks, reference = read_checks(criteria)
    turns, notes = _split(text)
    if not checks or not turns[0]:
        raise Unrunnable(
            f"it needs a text in {TASK_FILE}, and a `checklist` in {CRITERIA_FILE}", "Add what is missing."
        )
    finder = InputFinder(criteria_file, owner, context)
    folders = {posixpath.join(scenario, name): place for name, place in START_FOLDERS.items()}
    inputs = finder.from_folders(criteria, folders)
    unused = unused_in(criteria)
    task = Task(
        "",
        turns[0],
        tuple(checks),
        inputs=inputs,
        reference="\n\n".join(filter(None, (context_for_judge, reference, notes))),
        follow_ups=tuple(turns[1:]),
        lost_checks=lost_checks(unused),
    )
    problems = [*as_problems(document, unused), *_unused_files(scenario, context)]
    return task, [*problems, *_unmet_setup(task_file, text, inputs if notes else None)]


def _split(text: str) -> tuple[list[str], str]:
    """Returns the user's turns and the rest. If one section is the prompt, others may give answers away."""
    opening, *rest = HEADING.split(text)
    sections = list(zip(rest[::2], rest[1::2], strict=True))
    turns = [_unquoted(body.strip()) for heading, body in sections if PROMPT_HEADING.match(heading)]
    if not turns:
        return [text], ""
    others = (f"## {heading}\n{body}" for heading, body in sections if not PROMPT_HEADING.match(heading))
    return turns, "".join([opening, *others]).strip()


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r'"[^"]+"', text) else text


def _unmet_setup(path: str, text: str, inputs: Sequence[Input] | None) -> Iterator[Problem]:
    """`inputs` is None if the agent gets the whole text."""
    setup = next((heading for heading in HEADING.finditer(text) if heading[1].lower() == "setup"), None)
    if setup and inputs == ():
        line = text.count("\n", 0, setup.start()) + 1
        yield Problem("The section `Setup` is not carried out.", NOT_USED_FIX, path, line)


def _unused_files(scenario: str, context: Context) -> Iterator[Problem]:
    names = dict.fromkeys(
        relative_to(path, scenario).partition("/")[0] for path in context.tree.under(scenario)
    )
    for name in names:
        path = posixpath.join(scenario, name)
        if name == SETTINGS_FILE:
            yield from _unused_settings(context.tree.find_file(path) or path, context)
        elif name not in (TASK_FILE, CRITERIA_FILE, *START_FOLDERS) and not REMARKS.fullmatch(name):
            yield Problem("This part of a scenario is not used.", NOT_USED_FIX, path)


def _unused_settings(path: str, context: Context) -> Sequence[Problem]:
    try:
        document = load_json(path, context.tree.peek(path))
    except BadInput as error:
        return error.problems
    unused = unused_in(Fields([], as_mapping(document.data)))
    return as_problems(document, (part._replace(fix=NOT_USED_FIX, is_check=False) for part in unused))


def scenario_around(path: str, context: Context) -> str | None:
    return next((folder for folder in parents(path) if folder and is_scenario(folder, context)), None)
