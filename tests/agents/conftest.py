import os
import sys

import pytest

from tests.support.cli import ROOT
from tests.support.repos import Executable, write_files


@pytest.fixture
def tiny_agent(env, tmp_path):
    """Puts `tiny`, an agent of no known kind, on the user's PATH."""
    source = (ROOT / "tests/support/tiny_agent.py").read_text()
    write_files(tmp_path / "tiny", {"tiny": Executable(f"#!{sys.executable}\n{source}")})
    env["PATH"] += os.pathsep + str(tmp_path / "tiny")
