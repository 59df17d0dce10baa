"""Makes suites of a file's stimuli: one for each set of skills that they run with."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from caliper_ci.documents.document import Document, as_list, as_mapping
from caliper_ci.errors import BadInput
from caliper_ci.specs.base import Context, Reading, too_many_tasks
from caliper_ci.specs.by_skill import in_parts
from caliper_ci.specs.cases import assemble, prompt_as_name
from caliper_ci.specs.fields import Case
from caliper_ci.specs.vally.environment import Environment
from caliper_ci.specs.vally.eval_file import EvalFile
from caliper_ci.specs.vally.project import SUFFIXES
from caliper_ci.specs.vally.stimulus import StimulusReader
from caliper_ci.specs.vally.subjects import Subject, Subjects
from caliper_ci.specs.vally.values import BadValue

NAME = "vally"
STIMULI = "stimuli"
MOST_SKILLS_IN_A_NAME = 3


def claims(document: Document) -> bool:
    data = as_mapping(document.data)
    if not document.path.endswith(SUFFIXES) or STIMULI not in data:
        return False
    # A skill's own data may list stimuli too, and the agent needs that file.
    keys = {key for stimulus in as_list(data[STIMULI]) for key in as_mapping(stimulus)}
    return bool(keys & {"graders", "rubric"}) or (_is_named_as_evals(document.path) and "evals" not in data)


def claims_broken(path: str, text: str) -> bool:
    """The same for a file that does not parse."""
    has_stimuli = re.search(rf"^{STIMULI}:", text, re.MULTILINE) is not None
    return has_stimuli and (_is_named_as_evals(path) or "graders:" in text)


def _is_named_as_evals(path: str) -> bool:
    return "eval" in posixpath.basename(path).lower()


def read(document: Document, context: Context) -> Reading:
    count = len(as_list(document.data[STIMULI]))
    if refusal := too_many_tasks(document, NAME, count):
        return refusal
    if not isinstance(document.data[STIMULI], list) or not count:
        problem = document.problem(
            [STIMULI], f"`{STIMULI}` lists no cases.", "Write one `- name: …` for each."
        )
        return Reading(document.path, NAME, errors=(problem,))
    try:
        file = EvalFile(document, context)
    except BadValue as error:
        problem = document.problem(error.place, f"{error.cause}.", error.fix)
        return Reading(document.path, NAME, count, errors=(problem,))
    except BadInput as error:
        return Reading(document.path, NAME, count, errors=error.problems)
    return _read_by_subject(file)


def _read_by_subject(file: EvalFile) -> Reading:
    document = file.document
    subjects = Subjects(document.path, file.top, file.context)
    environments = {id(each): file.environment_of(each).over(file.environment) for each in file.stimuli}
    groups: dict[Subject | None, list[Case]] = {}
    for stimulus in file.stimuli:
        groups.setdefault(subjects.of(stimulus, environments[id(stimulus)].skills), []).append(stimulus)
    answer_key = file.answer_key()
    parts = [
        (_name_of(subject, file), _read_part(file, subjects, subject, own, environments, answer_key))
        for subject, own in groups.items()
        if subject is not None
    ]
    if not parts:
        fix = "List one under `skills` in its `agent_environment`, or move it to the skill's evals/ folder."
        problem = document.problem([], "No skill was found for this file.", fix)
        return Reading(document.path, NAME, len(file.stimuli), errors=(problem,), unbound=True)
    reading = in_parts(document, parts, groups.get(None, []))
    return replace(reading, ignored_keys=tuple(sorted(file.ignored)))


def _name_of(subject: Subject, file: EvalFile) -> str:
    folders = subject.folders
    names = [file.context.skills[folder].install_name for folder in folders[:MOST_SKILLS_IN_A_NAME]]
    if more := folders[MOST_SKILLS_IN_A_NAME:]:
        names.append(str(len(more)))
    return "+".join(names)


def _read_part(
    file: EvalFile,
    subjects: Subjects,
    subject: Subject,
    stimuli: Sequence[Case],
    environments: dict[int, Environment],
    answer_key: frozenset[str],
) -> Reading:
    """`environments` is by each stimulus's `id()`."""
    skills = subject.folders
    # A skill that is not there could not load by mistake. An environment that lists skills has the last word.
    for role in ("required",) if subject.declared else ("required", "disallowed"):
        invoked = {folder for stimulus in stimuli for folder in subjects.invoked(stimulus, role, skills)}
        skills += sorted(invoked.difference(skills))
    reader = StimulusReader(file, subjects, skills)
    reading = assemble(
        file.document,
        file.context,
        NAME,
        subject.owner,
        file.top,
        stimuli,
        name_of=lambda case: case.text("name") or prompt_as_name(case.text("prompt") or "unnamed"),
        task_of=lambda case, _: reader.task(case, environments[id(case)]),
    )
    assert reading.suite
    required = (task.trigger.required for task in reading.suite.tasks if task.trigger and not task.is_probe)
    at_work = set(subject.folders).union(*required)
    suite = replace(
        reading.suite,
        skills=tuple(skills),
        answer_key=answer_key - reading.suite.fixtures,
        declares_neighbours=len(at_work) > 1,  # then a change to the body of any of them can move it
        checks_first=True,
    )
    return replace(reading, suite=suite)
