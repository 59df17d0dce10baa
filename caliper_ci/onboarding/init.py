"""Sets a repository up: the files that it lacks, what they will cost, and what to try first."""

import os
import re
from pathlib import Path

from caliper_ci.agents.registry import parse_engine
from caliper_ci.changes.catalog import Catalog
from caliper_ci.config import CONFIG_FILE, CONFIG_FILES, Config, config_path, read_config
from caliper_ci.documents.yaml_file import load_yaml
from caliper_ci.errors import BadInput, Problem
from caliper_ci.onboarding import setup_files
from caliper_ci.onboarding.bill import fit_budget, plan_last_month
from caliper_ci.onboarding.next_steps import InitSummary
from caliper_ci.onboarding.setup_files import CACHE_FOLDER, WORKFLOW_FOLDER, InitFlags
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request, TwoCommits
from caliper_ci.repo.git import Repo, open_repo
from caliper_ci.repo.tree import FolderTree
from caliper_ci.system.ownership import create_file, make_folders
from caliper_ci.text.decoding import to_text

ACTION_REFERENCE = re.compile(r"[A-Za-z0-9][\w-]*/[\w.-]+@\w[\w./-]*", re.ASCII)
USES_THE_ACTION = re.compile(r"^[^#\n]*\buses:\s*\S+/caliper-ci[@/]", re.MULTILINE)
PULL_REQUEST_TRIGGER = re.compile(r"^[^#\n]*(?<![.'\w])pull_request\b", re.MULTILINE)
EDITED = re.compile(r"^[^#\n]*\bedited\b", re.MULTILINE)


def set_up(folder: Path, flags: InitFlags) -> InitSummary:
    if not ACTION_REFERENCE.fullmatch(flags.action):
        cause = f"The flag 'action' cannot be '{flags.action}'."
        raise BadInput(Problem(cause, "Write OWNER/caliper-ci@REF, where REF is a tag or a commit's SHA."))
    with open_repo(folder) as repo:
        root = repo.root
        _refuse_left_out_setup(repo)
        has_config = any(os.path.lexists(root / name) for name in CONFIG_FILES)
        written = []
        if not has_config:
            written.append(_create(root, CONFIG_FILE, _first_config(root, flags)))
        config = _read_config(root)
        plan = prepare(Request(TwoCommits(root, base=None), cache=root / CACHE_FOLDER))

        workflows = setup_files.render_workflows(flags, repo.default_branch(), config, plan.key_variables)
        # The workflows work only as a set, and beside an older one they would pay for each run twice.
        in_the_way = _other_workflows(root, workflows)
        if not in_the_way:
            missing = [path for path in workflows if not (root / path).exists()]
            written += [_create(root, path, workflows[path]) for path in missing]

        catalog = Catalog(repo.working_tree(), config)
        return InitSummary(
            root=root,
            flags=flags,
            config=config,
            plan=plan,
            written=written,
            kept_config=has_config,
            in_the_way=in_the_way,
            deaf_to_a_new_base=[path for path in in_the_way if _misses_a_new_base(root / path)],
            skills=len(catalog.skill_folders),
            broken_suites=sum(bool(reading.errors) for reading in catalog.all_readings()),
            budget=fit_budget(plan),
            history=plan_last_month(repo, config),
        )


def _refuse_left_out_setup(repo: Repo) -> None:
    """We would take them for missing, and write over the config or add a second workflow."""
    hidden = [*filter(repo.left_out.entry, CONFIG_FILES), *repo.left_out.under(WORKFLOW_FOLDER)]
    if hidden:
        place = f"/{hidden[0]}" if hidden[0] in CONFIG_FILES else WORKFLOW_FOLDER
        fix = f"Run `git sparse-checkout add {place}`, then run init again."
        raise BadInput(Problem("This sparse checkout leaves it out.", fix, hidden[0]))


def _first_config(root: Path, flags: InitFlags) -> str:
    """The text of a new config, with a budget that fits the repository's suites."""
    usual = load_yaml(CONFIG_FILE, setup_files.render_config(flags, Config()).encode()).data
    plan = prepare(Request(TwoCommits(root, base=None), usual, cache=root / CACHE_FOLDER))
    fit = fit_budget(plan)
    return setup_files.render_config(flags, plan.config.model_copy(update=fit.settings if fit else {}))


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


def _misses_a_new_base(workflow: Path) -> bool:
    text = to_text(workflow.read_bytes()) if workflow.is_file() else ""
    runs_on_pull_requests = USES_THE_ACTION.search(text) and PULL_REQUEST_TRIGGER.search(text)
    return bool(runs_on_pull_requests) and not EDITED.search(text)


def _create(root: Path, path: str, text: str) -> str:
    try:
        make_folders((root / path).parent)
        with create_file(root / path) as file:
            file.write(text.encode())
    except OSError as error:
        cause = f"It cannot be created: {error.strerror}."
        raise BadInput(Problem(cause, "Check the folders above it, then run init again.", path)) from None
    return path
