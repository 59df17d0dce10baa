"""Runs the linters of GitHub workflows."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.engine import TOOL_PATH
from tests.support.requirements import unavailable


def lint(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), TOOL_PATH])
    if not shutil.which(command[0], path=path):
        unavailable(f"{command[0]} is not installed: run scripts/setup and scripts/setup-containers")
    linted = subprocess.run(
        command, cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert linted.returncode == 0, linted.stdout + linted.stderr
