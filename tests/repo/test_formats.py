"""Checkouts in git's other formats and layouts, and those that this git cannot read."""

import os
import shutil

import pytest

from tests.support.engine import CACHE
from tests.support.repos import SKILL, SPEC, Repo, skill, spec
from tests.support.requirements import unavailable

pytestmark = pytest.mark.slow
BASE, EDIT = {SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell="echo hi")}
COMMANDS = [
    ["plan", "--base", "main"],
    ["diff", "--base", "main"],
    ["validate"],
    ["init"],
    ["lift", "skills/greet"],
]


@pytest.fixture
def recent_git(env, monkeypatch):
    """Has both the test and the product use a git that knows every format."""
    folder = CACHE / "git/bin"
    if not (folder / "git").exists():
        unavailable("a recent git is not installed: run scripts/setup-containers")
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    env["PATH"] = f"{folder}{os.pathsep}{env['PATH']}"


@pytest.mark.parametrize("option", ["--object-format=sha256", "--ref-format=reftable"])
def test_a_shallow_partial_clone_in_another_format(tmp_path, cli, recent_git, option):
    origin = Repo(tmp_path / "origin", option)
    origin.change(BASE, EDIT).commit()
    origin.git("config", "uploadpack.allowFilter", "true")
    options = ["--quiet", "--depth=1", "--no-single-branch", "--filter=blob:none"]
    if "reftable" in option:
        options.append(option)
    origin.git("clone", *options, origin.path.as_uri(), str(tmp_path / "clone"))

    plan = cli("plan", "--base", "origin/main", "--json", cwd=tmp_path / "clone")

    assert [suite["spec"] for suite in plan.json["suites"]] == [SPEC]
    assert [cli(name, cwd=tmp_path / "clone").code for name in ("validate", "init")] == [0, 0]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_git_that_is_too_old_is_named_as_the_cause(repo, cli, command):
    repo.change(BASE, EDIT)
    repo.git("config", "core.repositoryFormatVersion", "1")
    repo.git("config", "extensions.fromTheFuture", "true")

    run = cli(*command, cwd=repo.path)

    said = " ".join((run.stdout + run.stderr).split())
    assert (run.code, "is too old to read" in said, "fromthefuture" in said) == (2, True, True)


def test_a_linked_work_tree_needs_its_repository(repo, cli, tmp_path):
    repo.commit(BASE)
    repo.git("worktree", "add", str(tmp_path / "linked"))
    (tmp_path / "linked" / SKILL).write_text(EDIT[SKILL])
    assert len(cli("plan", "--base", "main", "--json", cwd=tmp_path / "linked").json["suites"]) == 1

    shutil.rmtree(repo.path)
    run = cli("plan", "--base", "main", cwd=tmp_path / "linked")

    assert (run.code, "mount that too" in " ".join(run.stdout.split())) == (2, True)
