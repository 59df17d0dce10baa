"""Sets a repository up: the files that it lacks, what they will cost, and what to try first."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from caliper_ci.agents.registry import parse_engine
from caliper_ci.changes.catalog import Catalog
from caliper_ci.config import CONFIG_FILE, CONFIG_FILES, Config, config_path, read_config
from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.jobs.forecast import forecast
from caliper_ci.onboarding import setup_files
from caliper_ci.onboarding.next_steps import InitSummary
from caliper_ci.onboarding.setup_files import CACHE_FOLDER, WORKFLOW_FOLDER, InitFlags
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request, TwoCommits
from caliper_ci.repo.git import Repo, open_repo
from caliper_ci.repo.tree import FolderTree
from caliper_ci.results.result import Forecast
from caliper_ci.text.decoding import to_text

MAX_COMMITS = 100
MAX_SECONDS = 15
ACTION_REFERENCE = re.compile(r"[A-Za-z0-9][\w-]*/[\w.-]+@\w[\w./-]*", re.ASCII)
USES_THE_ACTION = re.compile(r"^[^#\n]*\buses:\s*\S+/caliper-ci[@/]", re.MULTILINE)


def set_up(folder: Path, flags: InitFlags) -> InitSummary:
    if not ACTION_REFERENCE.fullmatch(flags.action):
        cause = f"The flag 'action' cannot be '{flags.action}'."
        raise BadInput(Problem(cause, "Write OWNER/caliper-ci@REF, where REF is a tag or a commit's SHA."))
    with open_repo(folder) as repo:
        root = repo.root
        has_config = any(os.path.lexists(root / name) for name in CONFIG_FILES)
        written = []
        if not has_config:
            written.append(_create(root, CONFIG_FILE, setup_files.render_config(flags)))
        config = _read_config(root)
        plan = prepare(Request(TwoCommits(root, base=None), cache=root / CACHE_FOLDER))

        workflows = setup_files.render_workflows(flags, repo.default_branch(), config, plan.key_variables)
        # The workflows work only as a set, and beside an older one they would pay for each run twice.
        in_the_way = _other_workflows(root, workflows)
        if not in_the_way:
            missing = [path for path in workflows if not (root / path).exists()]
            written += [_create(root, path, workflows[path]) for path in missing]

        catalog = Catalog(repo.working_tree(), config)
        commits, past_runs = plan_past_commits(repo, config)
        return InitSummary(
            root=root,
            flags=flags,
            config=config,
            plan=plan,
            written=written,
            kept_config=has_config,
            in_the_way=in_the_way,
            skills=len(catalog.skill_folders),
            broken_suites=sum(bool(reading.errors) for reading in catalog.all_readings()),
            commits=commits,
            past_runs=past_runs,
        )


def plan_past_commits(
    repo: Repo, config: Config, clock: Callable[[], float] = time.monotonic
) -> tuple[int, list[Forecast]]:
    """Plans recent commits as pull requests. Returns how many, and the forecasts of those that run evals."""
    flags, deadline = config.model_dump(exclude_unset=True), clock() + MAX_SECONDS
    forecasts = []
    head = repo.find_commit("HEAD")
    for _ in range(MAX_COMMITS):
        parents = repo.parents(head) if head else []
        # A shallow clone's last commit names a parent that is not there.
        if not (parents and repo.find_commit(parents[0])):
            break
        # Against its first parent, a merge or a squash is a whole pull request.
        with contextlib.suppress(BadInput, CannotMeasure):
            forecasts.append(forecast(prepare(Request(TwoCommits(repo.root, parents[0], head), flags))))
        if clock() > deadline:
            break
        head = parents[0]
    return len(forecasts), [each for each in forecasts if each.attempts]


def _read_config(root: Path) -> Config:
    tree = FolderTree(root)
    if path := config_path(tree):
        return read_config(tree, path, parse_engine)
    fix = "Remove it, then run init again."
    raise BadInput(Problem("This is not a file in the repository.", fix, CONFIG_FILE))


def _other_workflows(root: Path, wanted: dict[str, str]) -> list[str]:
    """The workflows that run the action, or have a name that we need, and are not what we would write."""
    found = []
    for file in sorted((root / WORKFLOW_FOLDER).glob("*.y*ml")):
        path = file.relative_to(root).as_posix()
        text = to_text(file.read_bytes()).replace("\r\n", "\n") if file.is_file() else ""
        if text != wanted.get(path) and (path in wanted or USES_THE_ACTION.search(text)):
            found.append(path)
    return found


def _create(root: Path, path: str, text: str) -> str:
    try:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        with (root / path).open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        cause = f"It cannot be created: {error.strerror}."
        raise BadInput(Problem(cause, "Check the folders above it, then run init again.", path)) from None
    return path
