"""Checkouts in git's other formats and layouts, and those that this git cannot read."""

import shutil
import subprocess

import pytest

from tests.support.git_remote import git
from tests.support.repos import SKILL, SPEC, Repo, skill, spec

pytestmark = pytest.mark.slow
BASE, EDIT = {SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell="echo hi")}
COMMANDS = [
    ["plan", "--base", "main"],
    ["diff", "--base", "main"],
    ["validate"],
    ["init"],
    ["lift", "skills/greet"],
]


@pytest.mark.parametrize("option", ["--object-format=sha256", "--ref-format=reftable"])
def test_a_shallow_partial_clone_in_another_format(tmp_path, cli, option):
    if subprocess.run(["git", "init", option, tmp_path / "origin"], capture_output=True).returncode:
        pytest.skip(f"this git is older than {option}")
    origin = Repo(tmp_path / "origin")
    origin.git("symbolic-ref", "HEAD", "refs/heads/main")
    origin.change(BASE, EDIT).commit()
    origin.git("config", "uploadpack.allowFilter", "true")
    options = ["--quiet", "--depth=1", "--no-single-branch", "--filter=blob:none"]
    if "reftable" in option:
        options.append(option)
    git(tmp_path, "clone", *options, origin.path.as_uri(), "clone")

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
