import os

import pytest
import yaml

from caliper_ci.agents import codex
from caliper_ci.rehearsal.server import RehearsalServer
from tests.support.agents import search_path
from tests.support.repos import CONFIG, Executable, write_files


@pytest.fixture
def doctor(cli, repo):
    def run(*flags):
        done = cli("doctor", "--repo", repo.path, "--json", *flags)
        return done.code, {check["check"]: check for check in done.json["checks"]}

    return run


@pytest.fixture
def declare(repo, tiny_agent):
    def write(**changes):
        agent = {"command": ["tiny", "--json"], "output": "json", "skills_folder": ".tiny/skills", **changes}
        repo.write({CONFIG: yaml.safe_dump({"model": "command", "agent": agent})})

    return write


@pytest.mark.agent
def test_a_real_cli_passes_with_no_key_when_rehearsing(cli, env, repo):
    env["PATH"] += os.pathsep + search_path(codex)

    run = cli("doctor", "--model", "codex", "--rehearse", cwd=repo.path)

    assert run.code == 0, run.stdout
    assert f"ok       version     codex is {codex.PACKAGE.version}." in run.stdout
    assert "ok       round trip" in run.stdout


def test_a_missing_cli_and_a_missing_key_are_both_told_with_their_fixes(doctor):
    code, checks = doctor("--model", "hermes:some-model")

    assert (code, checks["round trip"]["state"]) == (2, "skipped")
    assert "pipx install 'hermes-agent[mcp,anthropic]==" in checks["cli"]["fix"]
    assert checks["key"]["detail"] == "OPENAI_API_KEY is not set."


@pytest.mark.parametrize(
    ("backend", "cause"),
    [("pi", "needs Node 22.19 or later, and PATH has v20.11"), ("opencode", "needs `rg`")],
)
def test_what_a_cli_needs_is_checked(doctor, tmp_path, backend, cause):
    write_files(
        tmp_path / "bin", {name: Executable("#!/bin/sh\necho v20.11.1") for name in (backend, "node")}
    )

    assert cause in doctor("--model", backend)[1]["cli"]["detail"]


def test_the_sandbox_and_the_version_are_checked_without_a_key(doctor, declare):
    declare(package="tiny@4.0.0")

    code, checks = doctor()

    assert (code, checks["key"]["state"], checks["round trip"]["state"]) == (2, "failed", "skipped")
    assert checks["sandbox"]["state"] in ("ok", "warning")
    assert checks["version"]["detail"] == "command is 3.1.4, not the pinned 4.0.0."


def test_a_rejected_key_fails_the_round_trip(doctor, declare, env):
    declare()

    with RehearsalServer(key="another-key") as server:
        env.update(OPENAI_BASE_URL=f"{server.url}/v1", OPENAI_API_KEY="sk-dummy-rejected")
        code, checks = doctor()

    assert (code, checks["key"]["state"]) == (2, "ok")
    assert "Set a valid key" in checks["round trip"]["fix"]


def test_a_wrong_skills_folder_is_found_out(doctor, declare):
    declare()
    assert doctor("--rehearse")[0] == 0

    declare(skills_folder=".elsewhere")
    code, checks = doctor("--rehearse")

    assert (code, checks["round trip"]["detail"]) == (2, "command: The agent did not load the skill.")
