"""From a spec's path to its tasks, skills and settings. It need not be in a git repository."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from caliper_ci.agents.customizations import user_customizations
from caliper_ci.agents.registry import agent_for, configured_engine, configured_judge, parse_engine
from caliper_ci.caliper_runs.saved_runs import spec_name
from caliper_ci.changes.arms import load_fixtures, load_skill, size_notes
from caliper_ci.changes.catalog import Catalog
from caliper_ci.config import Config, config_of, matches
from caliper_ci.errors import BadInput, Problem
from caliper_ci.jobs.validate import likely_root
from caliper_ci.model import Engine, File, Skill, Suite
from caliper_ci.prepare.git_skills import fetch_skills
from caliper_ci.prepare.other_repos import OtherRepos
from caliper_ci.repo.folders import ListedFolder, SharedFolder
from caliper_ci.repo.git import Remote, find_root
from caliper_ci.repo.tree import FolderTree, Withheld
from caliper_ci.report.withheld import withheld_in, withheld_notes, withheld_problems
from caliper_ci.specs import caliper
from caliper_ci.specs.base import Context
from caliper_ci.specs.caliper import ASKS_FOR_CUSTOMIZATIONS
from caliper_ci.specs.formats import read_eval_file
from caliper_ci.specs.skills import Skills

CALIPERS_TIMEOUT = 120


@dataclass(frozen=True)
class LoadedSpec:
    name: str
    root: Path
    """What the suite's paths are relative to."""
    checkout: Path
    """What no attempt should see."""
    suite: Suite
    skills: tuple[Skill, ...]
    """Ablated ones included."""
    ablated: tuple[str, ...]
    fixtures: tuple[File, ...]
    config: Config
    engine: Engine
    judge: Engine
    customizations: tuple[File, ...] | None = None
    """The user's own, if they were asked for."""

    def with_customizations(self, home: Path) -> "LoadedSpec":
        names = [skill.name for skill in self.skills]
        notes = tuple(note for note in self.suite.notes if note != ASKS_FOR_CUSTOMIZATIONS)
        files, withheld = user_customizations(agent_for(self.engine), home, names)
        notes += tuple(withheld_notes(withheld))
        return replace(self, suite=replace(self.suite, notes=notes), customizations=files)

    @property
    def installed(self) -> tuple[Skill, ...]:
        return tuple(skill for skill in self.skills if skill.name not in self.ablated)


def load_spec(path: Path, flags: Mapping[str, Any], ablate: Sequence[str] = ()) -> LoadedSpec:
    if not path.is_file():
        raise BadInput(Problem("There is no such file.", "Name one eval file.", str(path)))
    real = path.resolve()
    repository = find_root(real)
    root, checkout = repository or Path(real.anchor), repository or likely_root(real)
    tree = SharedFolder(root, real)
    try:
        config = _settings(FolderTree(root) if repository else None, flags)
        skills = Skills(tree, "/".join(checkout.relative_to(root).parts))
        suite = _read(real.relative_to(root).as_posix(), Context(tree, skills, config))
    except BadInput as error:
        missed = withheld_problems(_seen_from_here(withheld_in(tree, tree.missed), root))
        raise BadInput(*(_from_here(problem, root) for problem in error.problems), *missed) from None
    # A spec that is asked for by name gets its skills, even in a folder that a diff leaves out.
    ignore = [pattern for pattern in config.ignore if not matches(pattern, suite.path)]
    config = config.model_copy(update={"ignore": ignore})
    scope = posixpath.commonpath([posixpath.dirname(suite.path), *suite.skills])
    listed = ListedFolder(root, scope, real)
    catalog = Catalog(listed, config, Skills(listed, scope))
    installed = tuple(_without_answers(load_skill(catalog, f, f, suite), suite) for f in suite.skills)
    with OtherRepos(Path.cwd(), Remote()) as others:
        suite, fetched = fetch_skills(suite, installed, others)
    installed += fetched
    engine = configured_engine(config.model[0], config)
    ablated = _ablated(ablate, installed, suite)
    kept = tuple(server for server in suite.mcp_servers if f"mcp:{server.name}" not in ablated)
    fixtures = load_fixtures(catalog, catalog, suite)
    folders = {*suite.skills, *filter(None, map(posixpath.dirname, (suite.path, *suite.fixtures)))}
    withheld = withheld_in(tree, [*folders, *tree.missed]) | withheld_in(listed, [*folders, *listed.missed])
    notes = (*suite.notes, *size_notes(installed), *withheld_notes(_seen_from_here(withheld, root)))
    return LoadedSpec(
        name=_name(path, suite, installed),
        root=root,
        checkout=checkout,
        suite=replace(suite, mcp_servers=kept, notes=notes),
        skills=installed,
        ablated=ablated,
        fixtures=fixtures,
        config=config,
        engine=engine,
        judge=configured_judge(engine, config),
    )


def _settings(repository: FolderTree | None, flags: Mapping[str, Any]) -> Config:
    config = config_of(repository, parse_engine) if repository else Config()
    defaults = {} if "timeout" in config.model_fields_set else {"timeout": CALIPERS_TIMEOUT}
    return config.overridden({**defaults, **flags})


def _read(path: str, context: Context) -> Suite:
    try:
        reading = read_eval_file(path, context)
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


def _from_here(problem: Problem, root: Path) -> Problem:
    return replace(problem, path=os.path.relpath(root / problem.path)) if problem.path else problem


def _seen_from_here(withheld: Mapping[str, Withheld], root: Path) -> dict[str, Withheld]:
    return {os.path.relpath(root / path): reason for path, reason in withheld.items()}


def _without_answers(skill: Skill, suite: Suite) -> Skill:
    """A spec that is given by its path may lie where no search for eval files looks."""
    kept = (file for file in skill.files if posixpath.join(skill.folder, file.path) not in suite.answer_key)
    return replace(skill, files=tuple(kept))


def _name(path: Path, suite: Suite, skills: Sequence[Skill]) -> str:
    name = spec_name(path.name)
    if suite.format != caliper.NAME and skills:
        return f"{skills[0].name}-{name}"  # every skill's file is called evals.json
    if name in ("", ".", ".."):
        raise BadInput(Problem("Its results would have no name.", "Call it NAME.eval.yaml.", str(path)))
    return name


def _ablated(given: Sequence[str], skills: Sequence[Skill], suite: Suite) -> tuple[str, ...]:
    """Skills by name, and servers as `mcp:NAME`."""
    known = [*(f"skill:{skill.name}" for skill in skills), *(f"mcp:{s.name}" for s in suite.mcp_servers)]
    found = set()
    for name in given:
        meant = [each for each in known if name in (each, each.partition(":")[2])]
        if len(meant) != 1:
            what = "both a skill and an MCP server" if meant else "no skill or MCP server"
            fix = f"Use one of: {', '.join(meant or known) or '(none declared)'}."
            raise BadInput(Problem(f"`--ablate {name}` names {what} of this spec.", fix))
        found.add(meant[0].removeprefix("skill:"))
    return tuple(sorted(found))
