"""The package works where it is installed, with no checkout beside it."""

import os
import subprocess
import sys

import pytest

from tests.support.cli import ROOT, run_cli
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec, task

pytestmark = pytest.mark.online


def wheel(folder):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_diff_works_from_an_install(source, repo, env, tmp_path):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    subprocess.run([*pip, "install", "-q", "--no-compile", source(tmp_path)], check=True)
    base = {SKILL: skill(shell="touch done"), SPEC: spec(task(script="open('done')")), CONFIG: GATED}
    repo.change(base, {SKILL: skill()})
    user = {"PATH": os.environ["PATH"], "HOME": env["HOME"], "CALIPER_CI_AGENTS": str(ROOT / ".tools")}

    command = [ROOT / "scripts/offline", venv / "bin/caliper-ci"]
    run = run_cli(
        "diff",
        "--base",
        "main",
        "--rehearse",
        "--out",
        tmp_path / "out",
        env=user,
        cwd=repo.path,
        out=tmp_path / "out",
        command=command,
    )

    assert (run.code, run.tasks["Greets"]["status"]) == (3, "regressed")
    assert "makes 1 task worse" in run.comment
