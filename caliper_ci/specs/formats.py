"""The table of eval formats. A file's content decides which it is."""

import posixpath
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from caliper_ci.documents.csv_file import load_csv
from caliper_ci.documents.document import JSON_LINES_SUFFIXES, TABLE_SUFFIXES, Document
from caliper_ci.documents.json_file import load_json, load_json_lines
from caliper_ci.documents.yaml_file import load_yaml
from caliper_ci.errors import BadInput
from caliper_ci.repo.tree import parents
from caliper_ci.specs import (
    agentic_evals,
    caliper,
    evals_json,
    look_alikes,
    other_tools,
    records,
    tessl,
    trigger_sets,
)
from caliper_ci.specs.base import Context, Format, Reading
from caliper_ci.specs.by_skill import joined
from caliper_ci.specs.case_lists import is_header
from caliper_ci.specs.places import hints_of, is_searched, may_be_eval_file
from caliper_ci.specs.plugin_eval.discovery import find_case_folders, has_own_keys, is_part_of_a_case
from caliper_ci.specs.plugin_eval.suites import read_suites
from caliper_ci.specs.plugin_references import with_plugin
from caliper_ci.specs.skill_settings import with_settings
from caliper_ci.specs.skills import EVALS_FOLDER
from caliper_ci.specs.tool_settings import with_tools
from caliper_ci.specs.vally import suites as vally
from caliper_ci.text.shorten import listed

FORMATS: tuple[Format, ...] = (vally, agentic_evals, other_tools, records, trigger_sets, evals_json, caliper)
"""The first format that claims a file reads it."""
LOADERS: dict[str, Callable[[str, bytes], Document]] = {
    ".json": load_json,
    **dict.fromkeys(JSON_LINES_SUFFIXES, load_json_lines),
    **dict.fromkeys(TABLE_SUFFIXES, partial(load_csv, is_header=is_header)),
}
"""Any other file is read as YAML."""


def read_eval_file(path: str, context: Context) -> Reading | None:
    """Reads a file in whichever format claims it. Returns None if it is no eval file."""
    if _is_part_of_another(path, context):
        return None
    content, hints = context.tree.peek(path), hints_of(path, context)
    try:
        typed = replace(LOADERS.get(posixpath.splitext(path)[1], load_yaml)(path, content), hints=hints)
        as_written = typed.as_written()
    except BadInput as error:
        return look_alikes.read_broken(path, hints, content, error.problems)
    for known in FORMATS:
        document = typed if known is caliper else as_written  # a spec has a schema, and the rest have none
        if known.claims(document):
            return _completed(known.read(document, context), context)
    return look_alikes.read_unclaimed(as_written)


def _is_part_of_another(path: str, context: Context) -> bool:
    is_in_a_case = is_part_of_a_case(path, context) or tessl.scenario_around(path, context) is not None
    return is_in_a_case or _is_a_fixture(path, context)


def _is_a_fixture(path: str, context: Context) -> bool:
    """Whether an evals.json around the file hands it to the agent, or takes a prompt from it."""
    if posixpath.basename(path) == "evals.json":
        return False
    owners = (posixpath.join(folder, "evals.json") for folder in parents(path))
    return any(path in _used_by(owner, context) for owner in owners if context.tree.find_file(owner) == owner)


def _used_by(path: str, context: Context) -> frozenset[str]:
    if path not in context.used_by:
        reading = read_eval_file(path, context)
        suite = reading.suite if reading else None
        context.used_by[path] = suite.fixtures | suite.answer_key if suite else frozenset()
    return context.used_by[path]


def read_scenarios(paths: Iterable[str], context: Context) -> list[Reading]:
    """Reads the Tessl scenarios among these files."""
    named = (path for path in paths if path.endswith(f"/{tessl.CRITERIA_FILE}"))
    wanted = (path for path in named if may_be_eval_file(path, context) and not context.config.ignores(path))
    found = tessl.by_folder(path for path in wanted if tessl.is_scenario(posixpath.dirname(path), context))
    return [_completed(tessl.read_scenarios(folder, own, context), context) for folder, own in found.items()]


def read_pages(paths: Iterable[str], context: Context, beside: Iterable[Reading]) -> list[Reading]:
    """Warns of the cases in prose among these files, other than those that a suite `beside` them has."""
    taken = {path for reading in beside if reading.suite for path in reading.suite.answer_key}
    pages = (path for path in paths if path.endswith(look_alikes.PROSE_SUFFIXES) and "eval" in path)
    found = []
    for path in pages:
        is_among_evals = EVALS_FOLDER in hints_of(path, context).split("/") and is_searched(path, context)
        if not is_among_evals or context.config.ignores(path) or not context.tree.find_file(path):
            continue
        is_taken = path in taken or _is_part_of_another(path, context)
        if not is_taken and (reading := look_alikes.read_prose(path, context.tree.peek(path))):
            found.append(reading)
    return found


def read_cases_at(path: str, context: Context) -> list[Reading]:
    """Reads the cases that are folders: those below a folder, or the one that a path is part of."""
    tree = context.tree
    case = next((folder for folder in (path, *parents(path)) if has_own_keys(folder, context)), path)
    below = tree.under(tessl.scenario_around(path, context) or path)
    readings = [*read_plugin_cases(tree.under(case), context), *read_scenarios(below, context)]
    return [*readings, *read_pages(below, context, beside=readings)]


def read_plugin_cases(paths: Iterable[str], context: Context) -> list[Reading]:
    """Reads the `claude plugin eval` cases among these files."""

    def is_free(path: str) -> bool:
        if not is_searched(path, context) or _is_part_of_another(path, context):
            return False
        return not may_be_eval_file(path, context) or read_eval_file(path, context) is None

    found = find_case_folders(paths, context, is_free)
    readings = (reading for folder, own in found.items() for reading in read_suites(folder, own, context))
    return [_completed(reading, context) for reading in readings]


def _completed(reading: Reading, context: Context) -> Reading:
    """Gives the suite its settings and its plugin, and notes the links among its fixtures that are dead."""
    if reading.parts:
        parts = tuple(_completed(part, context) for part in reading.parts)
        suites = [part.suite for part in parts if part.suite]
        errors = tuple(problem for part in parts for problem in part.errors)
        return replace(
            reading, parts=parts, errors=errors, suite=joined(reading.path, suites) if suites else None
        )
    if reading.suite is None:
        return reading
    suite = with_tools(with_plugin(with_settings(reading.suite, context), context), context)
    if dead := sorted(path for path in suite.fixtures if context.tree.find_file(path) is None):
        note = "these links were left out, since they loop or lead to nothing in the repository"
        suite = replace(suite, notes=(*suite.notes, f"{note}: {listed(dead)}."))
    return replace(reading, suite=suite)
