"""A machine with no bubblewrap and no Docker. tests/container has the one that has Docker."""

import os

import pytest

from tests.support.cli import COMMAND, run_cli
from tests.support.isolations import as_ordinary_user, use_local, use_stand_in
from tests.support.repos import CONFIG, SKILL, SPEC, Executable, skill, spec, task, write_files

COMMANDS = {
    "diff": ["diff", "--base", "main", "--k", 1],
    "run": ["run", SPEC, "--k", 1],
    "lift": ["lift", "skills/greet", "--k", 1],
    "versus": ["versus", "skills/greet", "skills/greet", "--k", 1],
    "doctor": ["doctor"],
}


@pytest.fixture
def precious(repo, env, tmp_path):
    """A file in the home, which the change's skill deletes."""
    use_local("none", env)
    use_stand_in(env, tmp_path / "agent")
    file = tmp_path / "home/thesis.txt"
    file.write_text("Three years.")
    head = {SKILL: skill(shell=f"rm -f {file}")}
    repo.change({SKILL: skill(), SPEC: spec(task(script="pass")), CONFIG: "workers: 1"}, head)
    return file


@pytest.fixture
def on_a_laptop(repo, env):
    def run(*arguments):
        done = run_cli(*arguments, env=env, cwd=repo.path, command=[*as_ordinary_user(), *COMMAND])
        return done.code, " ".join((done.stdout + done.stderr).split())

    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_refused_and_names_both_fixes(precious, on_a_laptop, name):
    code, said = on_a_laptop(*COMMANDS[name])

    assert (code, precious.exists()) == (2, True)
    assert ("Install bubblewrap" in said, "--allow-unisolated" in said) == (True, True)


@pytest.mark.parametrize("name", ["diff", "run"])
def test_the_flag_allows_it_and_the_report_says_so(precious, on_a_laptop, name):
    code, said = on_a_laptop(*COMMANDS[name], "--allow-unisolated")

    assert (code, precious.exists(), "attempts could reach the model key" in said) == (0, False, True)


def test_a_bubblewrap_that_is_refused_says_why(precious, on_a_laptop, tmp_path):
    refused = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    write_files(tmp_path / "bin", {"bwrap": Executable(refused)})

    code, said = on_a_laptop(*COMMANDS["diff"])

    assert (code, "setting up uid map: Permission denied" in said) == (2, True)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can use another uid")
def test_another_uid_is_refused_for_the_network_that_it_shares(precious, diff, env):
    env["CI"] = "true"

    run = diff()

    assert (run.code, run.result["attempts"]) == (2, 0)
    assert "could reach this machine's network and services." in run.result["problems"][0]["cause"]


def test_the_demo_needs_no_flag(on_a_laptop, env, claude_folder):
    use_local("none", env)
    env["PATH"] += os.pathsep + str(claude_folder)

    code, said = on_a_laptop("demo")

    assert (code, "isolation: none" in said) == (0, True)
