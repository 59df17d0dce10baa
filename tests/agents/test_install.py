import os
import subprocess

import pytest

from caliper_ci.agents.declared import declared_agent
from caliper_ci.agents.install import AGENTS_FOLDER_VARIABLE, locate
from caliper_ci.errors import CannotMeasure
from caliper_ci.model import Declaration

pytestmark = pytest.mark.online


def pypi_program(command):
    """Any small package shows the path that Hermes takes, in seconds."""
    return declared_agent(Declaration((command,), "skills", package="tabulate==0.9.0"))


def test_a_python_package_is_installed_once_in_an_environment_of_its_own(tmp_path):
    environ, said = {**os.environ, AGENTS_FOLDER_VARIABLE: str(tmp_path)}, []

    first, second = (locate(pypi_program("tabulate"), environ, said.append) for _ in range(2))

    assert (first, said) == (second, ["Installing tabulate==0.9.0"])
    assert first.is_relative_to(tmp_path)
    assert b"cell" in subprocess.run([first], input=b"cell\n", capture_output=True).stdout


def test_a_package_without_the_command_is_refused(tmp_path):
    with pytest.raises(CannotMeasure, match="has no `other`"):
        locate(pypi_program("other"), {**os.environ, AGENTS_FOLDER_VARIABLE: str(tmp_path)}, print)
