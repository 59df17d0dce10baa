"""The bundled skills repository, whose pull request breaks a task, steals a prompt and fixes another."""

import os
import shutil
from pathlib import Path

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.system import process

FILES = Path(__file__).parent / "demo_repo"
BASE_BRANCH = "main"
HEAD_BRANCH = "pull-request"
DATE = "2026-01-01T00:00:00Z"
# The user's own settings may sign commits or run hooks. A fixed date gives the same commit ids each time.
GIT_SETTINGS = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_AUTHOR_DATE": DATE, "GIT_COMMITTER_DATE": DATE}


def build_demo_repo(folder: Path) -> None:
    """Makes a git repository with both branches, and leaves HEAD_BRANCH checked out."""
    folder.mkdir(parents=True, exist_ok=True)
    _git(folder, "init", f"--initial-branch={BASE_BRANCH}")
    _commit(folder, FILES / "base", "Add three skills")
    _git(folder, "switch", "--create", HEAD_BRANCH)
    _commit(folder, FILES / "head", "Let triage handle more, and fix the release notes")


def _commit(folder: Path, files: Path, message: str) -> None:
    shutil.copytree(files, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    _git(folder, "add", "--all")
    _git(folder, "-c", "user.name=demo", "-c", "user.email=demo@example.com", "commit", "--message", message)


def _git(folder: Path, *arguments: str) -> None:
    env = {"PATH": os.environ.get("PATH", ""), **GIT_SETTINGS}
    finished = process.run(["git", *arguments], cwd=folder, env=env, timeout=60)
    if finished.exit_code != 0:
        raise CannotMeasure(Problem(f"The demo repository could not be made: {finished.message}"))
