import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from benchmarks import caliper_eval
from tests.support.cli import COMMAND, run_cli
from tests.support.repos import SKILL, SPEC, skill, write_files


@dataclass
class Project:
    """A folder outside git with two skills, whose user has the stand-in for an agent."""

    path: Path
    env: dict

    def write(self, files):
        write_files(self.path, files)

    def __call__(self, *arguments, command=COMMAND, cwd="."):
        return run_cli(*arguments, env=self.env, cwd=self.path / cwd, command=command)

    def run(self, *flags, output="out.json", command=COMMAND):
        """The finished command, and what it wrote."""
        run = self("run", SPEC, "--output", output, *flags, command=command)
        assert (self.path / output).exists(), run.stdout + run.stderr
        return run, json.loads((self.path / output).read_text())


@pytest.fixture
def project(tmp_path):
    (tmp_path / "home").mkdir()
    project = Project(tmp_path / "project", caliper_eval.environment(tmp_path / "home"))
    project.write({SKILL: skill(), "skills/other/SKILL.md": skill("other")})
    return project
