"""A tool that the box lacks is named, in whichever words its caller reports that."""

import pytest

from tests.support.agents import PYTHON_IN_A_BOX
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec, task

pytestmark = pytest.mark.usefixtures("model")

ONCE = {CONFIG: "k: 1\nmax_attempts: 2\n", SPEC: spec(task(script="assert open('done')"))}


def note_after(shell, repo, diff):
    repo.change({SKILL: skill(shell="touch done"), **ONCE}, {SKILL: skill(shell=shell)})
    return " ".join(note for note in diff().result["notes"] if "sandbox_packages" in note)


@pytest.mark.parametrize(
    "shell",
    [
        "no-such.tool --help",
        "sh -c no-such.tool",
        "printf '#!/usr/bin/env no-such.tool\\n' > s; chmod +x s; ./s",
        "timeout 5 no-such.tool",
        f"{PYTHON_IN_A_BOX} -c 'import subprocess; subprocess.run([\"no-such.tool\"])'",
        "echo Error: spawn no-such.tool ENOENT",
    ],
)
def test_the_report_names_the_tool_and_the_setting(shell, repo, diff):
    assert '"command not found" for no-such.tool.' in note_after(shell, repo, diff)


@pytest.mark.parametrize(
    "shell",
    [
        "no-such-tool; touch done",
        "echo 'bash: cat: command not found'",
        "cat no-such-file",
        f"{PYTHON_IN_A_BOX} -c 'open(\"no-such-file\")'",
    ],
)
def test_nothing_is_said_of_a_pass_a_tool_that_is_there_or_a_missing_file(shell, repo, diff):
    assert note_after(shell, repo, diff) == ""
