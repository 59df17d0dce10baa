"""Sets a repository up: the files that it lacks, what they will cost, and what to try first."""

import os
import re
from pathlib import Path
from statistics import fmean

from caliper_ci.agents.registry import agent_for, parse_engine
from caliper_ci.changes.catalog import Catalog
from caliper_ci.config import CONFIG_FILE, CONFIG_FILES, Config, config_path, read_config
from caliper_ci.errors import BadInput, Problem
from caliper_ci.measure.prices import find_prices
from caliper_ci.onboarding.next_steps import Files, SetUp
from caliper_ci.onboarding.past_commits import plan_past_commits
from caliper_ci.onboarding.setup_files import (
    CACHE_FOLDER,
    WORKFLOW_FOLDER,
    Setup,
    render_config,
    render_workflows,
)
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request, TwoCommits
from caliper_ci.repo.git import open_repo
from caliper_ci.repo.tree import FolderTree
from caliper_ci.stages import Plan
from caliper_ci.text.decoding import to_text

ACTION_REFERENCE = re.compile(r"[A-Za-z0-9][\w-]*/[\w.-]+@\w[\w./-]*", re.ASCII)
USES_THE_ACTION = re.compile(r"^[^#\n]*\buses:\s*\S+/caliper-ci[@/]", re.MULTILINE)


def set_up(folder: Path, setup: Setup) -> SetUp:
    if not ACTION_REFERENCE.fullmatch(setup.action):
        cause = f"The flag 'action' cannot be '{setup.action}'."
        raise BadInput(Problem(cause, "Write OWNER/caliper-ci@REF, where REF is a tag or a commit's SHA."))
    with open_repo(folder) as repo:
        root = repo.root
        has_config = any(os.path.lexists(root / name) for name in CONFIG_FILES)
        written = [] if has_config else [_create(root, CONFIG_FILE, render_config(setup))]
        config = _read_config(root)
        everything = prepare(Request(TwoCommits(root, base=None), cache=root / CACHE_FOLDER))

        engines = (*everything.engines, everything.judge)
        workflows = render_workflows(setup, repo.default_branch(), config, everything.key_variables)
        # The workflows work only as a set, and beside an older one they would pay for each run twice.
        in_the_way = _other_workflows(root, workflows)
        missing = [] if in_the_way else [path for path in workflows if not (root / path).exists()]
        written += [_create(root, path, workflows[path]) for path in missing]

        catalog = Catalog(repo.working_tree(), config)
        commits, past_runs = plan_past_commits(repo, config)
        return SetUp(
            root=root,
            setup=setup,
            config=config,
            files=Files(tuple(written), kept_config=has_config, in_the_way=in_the_way),
            skills=len(catalog.skill_folders),
            suites={planned.suite.path: len(planned.suite.tasks) for planned in everything.suites},
            broken_suites=sum(bool(reading.errors) for reading in catalog.all_readings()),
            commits=commits,
            past_runs=tuple(past_runs),
            price=_known_price(everything),
            programs=tuple(dict.fromkeys(agent_for(engine).EXECUTABLE for engine in engines)),
            keys=everything.key_variables,
        )


def _read_config(root: Path) -> Config:
    tree = FolderTree(root)
    if path := config_path(tree):
        return read_config(tree, path, parse_engine)
    raise BadInput(
        Problem("This is not a file in the repository.", "Remove it, then run init again.", CONFIG_FILE)
    )


def _known_price(plan: Plan) -> float | None:
    dollars = [price.dollars for price in find_prices(plan) if price and price.dollars is not None]
    return fmean(dollars) if dollars else None


def _other_workflows(root: Path, wanted: dict[str, str]) -> tuple[str, ...]:
    """The workflows that run the action, or have a name that we need, and are not what we would write."""
    found = []
    for file in sorted((root / WORKFLOW_FOLDER).glob("*.y*ml")):
        path = file.relative_to(root).as_posix()
        text = to_text(file.read_bytes()).replace("\r\n", "\n") if file.is_file() else ""
        if text != wanted.get(path) and (path in wanted or USES_THE_ACTION.search(text)):
            found.append(path)
    return tuple(found)


def _create(root: Path, path: str, text: str) -> str:
    try:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        with (root / path).open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        cause = f"It cannot be created: {error.strerror}."
        raise BadInput(Problem(cause, "Check the folders above it, then run init again.", path)) from None
    return path
