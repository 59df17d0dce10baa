"""Checks eval files, skills and config on disk. Runs nothing."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from caliper_ci.agents.registry import parse_engine
from caliper_ci.config import CONFIG_FILES, Config, config_of, read_config, unmatched_settings
from caliper_ci.documents.document import DATA_SUFFIXES
from caliper_ci.errors import BadInput, Problem
from caliper_ci.prepare.from_eval_file import likely_root
from caliper_ci.repo.folders import SharedFolder
from caliper_ci.repo.git import find_root
from caliper_ci.repo.tree import relative_to
from caliper_ci.repo.whole_checkout import WholeCheckout
from caliper_ci.report.notes import suite_notes
from caliper_ci.report.withheld import withheld_in, withheld_problems
from caliper_ci.specs import look_alikes, records
from caliper_ci.specs.base import Context, Reading
from caliper_ci.specs.formats import read_cases_at, read_eval_file
from caliper_ci.specs.places import may_be_eval_file
from caliper_ci.specs.plugin_manifest import MANIFEST, MARKETPLACE
from caliper_ci.specs.skill_limits import broken_rules
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import Skills

NEVER_RUN = (records.NAME, look_alikes.UNKNOWN)


@dataclass(frozen=True)
class Checked:
    """What `validate` found in one file."""

    path: str
    format: str
    tasks: int = 0
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    ignored_keys: tuple[str, ...] = ()
    runs: bool = True
    """Whether a diff would run it. Another tool's file does not, nor one that no skill owns."""


def validate(paths: Sequence[Path]) -> list[Checked]:
    config_at = cache(_config_at)  # the paths are mostly in one repository
    found = (checked for path in paths for checked in _check_path(path, config_at))
    return list({checked.path: checked for checked in found}.values())


def _check_path(given: Path, config_at: Callable[[Path], Config]) -> Iterator[Checked]:
    if not given.exists():
        yield _unreadable(str(given), "There is no such file or folder.", "Check the path.")
        return
    real = given.resolve()
    repository = find_root(real)
    root = repository or Path(real.anchor)
    tree = SharedFolder(root, real)
    context = _context(tree, repository or likely_root(real), config_at)
    inside = "/".join(real.relative_to(root).parts)
    paths = context.tree.under(inside) if real.is_dir() else [inside]
    found = False
    for path in paths:
        tree.missed.clear()
        try:
            checked = _check_file(path, context, named=not real.is_dir())
        except OSError as error:
            checked = _unreadable(path, f"It cannot be read: {error.strerror}.", "Check its permissions.")
        if checked:
            found = True
            missed = withheld_problems(withheld_in(tree, tree.missed))
            checked = replace(checked, warnings=(*checked.warnings, *missed))
            yield _as_the_user_sees_it(checked, given / relative_to(path, inside), root)
    for reading in read_cases_at(inside, context):
        found = True
        checked = _checked(reading, context, named=not real.is_dir())
        yield _as_the_user_sees_it(checked, Path(os.path.relpath(root / reading.path)), root)
    if not found:
        fix = "Name a SKILL.md, an eval file, a .caliper-ci.yml, or a folder that holds some."
        if any(posixpath.basename(path) == SKILL_FILE for path in tree.withheld):
            fix = "Git ignores the skills in here. Name their own folder."
        yield _unreadable(str(given), "Nothing here is a skill, an eval file or a config.", fix)


def _context(tree: SharedFolder, repository: Path, config_at: Callable[[Path], Config]) -> Context:
    config = config_at(repository) if tree.root == repository else Config()
    return Context(tree, Skills(tree, "/".join(repository.relative_to(tree.root).parts)), config)


def _config_at(root: Path) -> Config:
    try:
        return config_of(WholeCheckout(root), parse_engine)
    except BadInput:  # reported when the config itself is checked
        return Config()


def _check_file(path: str, context: Context, *, named: bool) -> Checked | None:
    """Returns None for a file that is no skill, eval file or config. A `named` one was given by its path."""
    folder, name = posixpath.split(path)
    if not (named or name == SKILL_FILE or name.endswith(DATA_SUFFIXES)):
        return None
    entry = context.tree.entry(path)
    if entry is None or (entry.is_link and context.skills.at(folder) != folder):
        return None
    is_mock = name in (SKILL_FILE, "plugin.json", "marketplace.json") and context.skills.is_mock(folder)
    if not named and (context.config.ignores(path) or is_mock):
        return None
    if name != SKILL_FILE and name.lower() == SKILL_FILE.lower() and named:
        misnamed = Problem(f"Agents load only {SKILL_FILE}.", "Rename it.", path)
        return Checked(path, "skill-md", warnings=(misnamed,))
    if name == SKILL_FILE:
        skill = context.skills[folder]
        rules = broken_rules(skill, is_repository=not folder)
        return Checked(path, "skill-md", errors=skill.errors, warnings=(*skill.warnings, *rules.values()))
    if f"/{path}".endswith(f"/{MANIFEST}"):
        return Checked(path, "plugin", errors=context.skills[folder].errors)
    if f"/{path}".endswith(f"/{MARKETPLACE}"):
        plugins, root = context.skills.plugins, posixpath.dirname(folder)
        undeclared = (p for p in plugins.listed_around(root) if not context.tree.find_file(p.root, MANIFEST))
        errors = (
            *plugins.marketplace_flaws(root),
            *(flaw for plugin in undeclared for flaw in plugin.errors),
        )
        return Checked(path, "marketplace", errors=errors)
    if name in CONFIG_FILES:
        try:
            config = read_config(context.tree, path, parse_engine)
        except BadInput as error:
            return Checked(path, "config", errors=error.problems)
        return Checked(path, "config", warnings=tuple(unmatched_settings(config, context.skills.folders)))
    if (named or may_be_eval_file(path, context)) and (reading := read_eval_file(path, context)):
        return _checked(reading, context, named=named)
    return None


def _checked(reading: Reading, context: Context, *, named: bool) -> Checked:
    path = reading.path
    errors, warnings = list(reading.errors), list(reading.warnings)
    stray = reading.unbound and not named
    if stray:  # such as a template, which blocks no pull request either
        errors, warnings = [], errors + warnings
    if suite := reading.suite:
        errors += [problem for folder in suite.skills for problem in context.skills[folder].errors]
        warnings += suite.unused
        warnings += [skip.problem for skip in suite.skipped]
        warnings += [Problem(note[0].upper() + note[1:], path=path) for note in suite_notes(suite)]
    return Checked(
        path,
        reading.format,
        reading.tasks,
        tuple(errors),
        tuple(warnings),
        reading.ignored_keys,
        not (reading.foreign or stray or reading.format in NEVER_RUN),
    )


def _unreadable(path: str, cause: str, fix: str) -> Checked:
    return Checked(path, "unknown", errors=(Problem(cause, fix, path),))


def _as_the_user_sees_it(checked: Checked, shown: Path, root: Path) -> Checked:
    def moved(problem: Problem) -> Problem:
        if problem.path is None or problem.path == checked.path:
            return replace(problem, path=str(shown))
        return replace(problem, path=os.path.relpath(root / problem.path))

    errors, warnings = tuple(map(moved, checked.errors)), tuple(map(moved, checked.warnings))
    return replace(checked, path=str(shown), errors=errors, warnings=warnings)
