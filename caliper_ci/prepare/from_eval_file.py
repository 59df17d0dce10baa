"""The arm of `run`: the skills that one eval file on disk names, with no base."""

import os
import posixpath
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from caliper_ci.agents.registry import parse_engine
from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.impact import Impact
from caliper_ci.config import Config, config_of, matches
from caliper_ci.documents.document import first
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Baseline, Suite
from caliper_ci.prepare.arms import Arms, Found, Version
from caliper_ci.prepare.request import EvalFile, Request
from caliper_ci.repo.folders import ListedFolder, SharedFolder
from caliper_ci.repo.git import find_root
from caliper_ci.repo.tree import Withheld
from caliper_ci.repo.whole_checkout import WholeCheckout
from caliper_ci.report.withheld import withheld_in, withheld_notes, withheld_problems
from caliper_ci.specs.base import Context, Reading
from caliper_ci.specs.formats import read_cases_at, read_eval_file
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.specs.skills import Skills
from caliper_ci.stages import Origin
from caliper_ci.text.shorten import listed

REASON = "its file was named"
CALIPERS_TIMEOUT = 120


def from_eval_file(asked: EvalFile, request: Request) -> Found:
    if not asked.path.exists():
        raise BadInput(Problem("There is no such file.", "Name one eval file.", str(asked.path)))
    real = asked.path.resolve()
    repository = find_root(real)
    root = repository or Path(real.anchor)
    checkout = repository or likely_root(real)
    tree = SharedFolder(root, real)
    try:
        config = (config_of(WholeCheckout(repository), parse_engine) if repository else Config()).overridden(
            request.flags
        )
        skills = Skills(tree, "/".join(checkout.relative_to(root).parts))
        suite = _read_suite(real.relative_to(root).as_posix(), Context(tree, skills, config))
    except BadInput as error:
        missed = withheld_problems(_seen_from_here(withheld_in(tree, tree.missed), root))
        raise BadInput(*(_problem_from_here(problem, root) for problem in error.problems), *missed) from None

    if "timeout" not in config.model_fields_set and not any(task.time_limit for task in suite.tasks):
        config = config.overridden({"timeout": CALIPERS_TIMEOUT})
    # A file that is asked for by name gets its skills, even in a folder that a diff leaves out.
    ignore = [pattern for pattern in config.ignore if not matches(pattern, suite.path)]
    config = config.model_copy(update={"ignore": ignore, "model": config.model[:1]})
    roots = (posixpath.dirname(folder) if is_plugin(folder) else folder for folder in suite.installed)
    scope = posixpath.commonpath([posixpath.dirname(suite.path), *roots])
    if suite.plugin_parts:  # its marketplace may lie above it
        scope = posixpath.commonpath([scope, skills.scope])
    searched = ListedFolder(root, scope, real)
    home = Catalog(searched, config, Skills(searched, scope), answer_key=suite.answer_key)
    head = Version(home, suite.skills[0]) if suite.skills else None
    affected = Arms(REASON, Baseline.SAME_SKILLS, None, head, home).of(suite, home, suite.server_urls)

    folders = {*suite.skills, *filter(None, map(posixpath.dirname, (suite.path, *suite.fixtures)))}
    withheld = withheld_in(tree, [*folders, *tree.missed]) | withheld_in(
        searched, [*folders, *searched.missed]
    )
    notes = tuple(withheld_notes(_seen_from_here(withheld, root)))
    impact = Impact((affected,), skipped=tuple(skip.problem for skip in suite.skipped))
    return Found(impact, Origin(root, (checkout,)), config, notes)


def likely_root(path: Path) -> Path:
    """The project that a path outside git is in: the current folder, or the one that holds its `evals/`."""
    here = Path.cwd()
    if path.is_relative_to(here) and here != here.parent:
        return here
    start = path if path.is_dir() else path.parent
    for folder in (start, *start.parents[:2]):
        is_at_the_top = folder.parent == folder.parent.parent
        if folder.name in ("evals", "targets") and not is_at_the_top:
            return folder.parent
    return start


def _only_reading(path: str, context: Context) -> Reading | None:
    if context.tree.entry(path) and (reading := read_eval_file(path, context)):
        return reading
    readings = read_cases_at(path, context)
    if len(readings) > 1:
        cause = f"The cases here make several suites: {listed([reading.path for reading in readings])}."
        raise BadInput(Problem(cause, "Name one suite's folder, or one case.", path))
    if not readings and context.tree.is_folder(path):
        raise BadInput(
            Problem("This folder holds no case of `claude plugin eval`.", "Name one eval file.", path)
        )
    return first(readings)


def _read_suite(path: str, context: Context) -> Suite:
    try:
        reading = _only_reading(path, context)
    except OSError as error:
        cause = f"{error.filename} cannot be read: {error.strerror}."
        raise BadInput(Problem(cause, "Check its permissions.")) from None
    if reading and reading.errors:
        raise BadInput(*reading.errors)
    if not (reading and reading.suite and reading.suite.tasks):
        raise BadInput(Problem("This file has no task that can run.", "See `caliper-ci validate`.", path))
    if flaws := [flaw for folder in reading.suite.skills for flaw in context.skills[folder].errors]:
        raise BadInput(*flaws)
    return reading.suite


def _problem_from_here(problem: Problem, root: Path) -> Problem:
    return replace(problem, path=os.path.relpath(root / problem.path)) if problem.path else problem


def _seen_from_here(withheld: Mapping[str, Withheld], root: Path) -> dict[str, Withheld]:
    return {os.path.relpath(root / path): reason for path, reason in withheld.items()}
