"""Where git keeps a checkout's parts. Asking is also the test that this git can read the checkout."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.repo.command import Git

NEWER_FORMAT = re.compile(r"unknown repository extension|expected git repo version|'extensions\.", re.I)


class Layout(NamedTuple):
    object_format: str
    objects: Path
    index_file: Path
    shallow: Path


def read_layout(git: Git) -> Layout:
    places = ("--git-path", "objects", "--git-path", "index", "--git-path", "shallow")
    finished = git.with_variables(LC_ALL="C").attempt("rev-parse", "--show-object-format", *places)
    if finished.exit_code != 0:
        raise CannotMeasure(_unreadable(git, " ".join(finished.stderr.decode(errors="replace").split())))
    object_format, *paths = map(os.fsdecode, finished.stdout.splitlines())
    return Layout(object_format, *(git.folder / path for path in paths))


def _unreadable(git: Git, said: str) -> Problem:
    said = said.removeprefix("fatal: ").rstrip(".")
    if NEWER_FORMAT.search(said):
        version = (git.ask("--version") or "git").replace(" version", "")
        cause = f"The checkout in {git.folder} has a format that {version} is too old to read ({said})."
        fix = "Use a newer git, or clone again in git's usual format."
        if "refstorage" in said:
            fix = "Reftable needs git 2.45. Use that, or clone with GIT_DEFAULT_REF_FORMAT=files."
        return Problem(cause, fix)
    fix = "Check the repository with `git status`."
    if (git.folder / ".git").is_file():
        fix = "Its `.git` file points to another folder. In a container, mount that too, at the same path."
    return Problem(f"Git cannot read the checkout in {git.folder} ({said}).", fix)
