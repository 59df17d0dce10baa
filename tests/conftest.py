import os
import shutil
import sys

import psutil
import pytest
from hypothesis import settings

from caliper_ci.agents import claude_code
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import OneSkill, Request
from caliper_ci.rehearsal.server import RehearsalServer
from tests.support.cli import ROOT, run_cli
from tests.support.repos import Executable, Repo, write_files
from tests.support.requirements import unavailable
from tests.support.results import plan_diff, scripted_run

settings.register_profile("seeded", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("seeded")

SLOW = (
    "agents/test_command.py::TestDiff",
    "bot/",
    "caliper_runs/",
    "cli/test_faults",
    "cli/test_secrets",
    "cli/test_untested",
    "cli/test_unisolated",
    "cli/test_users_files",
    "gate/test_figures",
    "gate/test_rules.py::test_pairs_co",
    "gate/test_rules.py::test_suites_share",
    "jobs/test_no_skill_changed.py::test_a_config_that",
    "jobs/test_shards.py::test_shards_together",
    "network/test_boxes",
    "onboarding/",
    "plugins/test_planning.py::test_an_edit_to_any_part",
    "proxy/test_clouds",
    "report/test_comment.py::test_a_huge_report",
    "sandbox/test_contract.py::test_the_contract_holds_for_an_ordinary_user",
    "verdict/test_power.py::test_power_knows",
    "verdict/test_power.py::test_the_figure",
)
KEY = "sk-dummy-0123456789abcdef"


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture
def env(tmp_path):
    """A user with git and a fresh home, and with no agent and no key."""
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("git", "bwrap"):
        if found := shutil.which(name):
            (tools / name).symlink_to(found)
    (tmp_path / "home").mkdir()
    return {
        "PATH": str(tools),
        "HOME": str(tmp_path / "home"),
        "PYTHONPATH": str(ROOT),
        "LANG": "C.UTF-8",
        # Neither the developer's own engine nor a cloud's metadata service is ever asked.
        "DOCKER_HOST": f"unix://{tmp_path}/no-engine.sock",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
    }


@pytest.fixture
def claude_folder():
    """Our own install of Claude Code, which may run only where there is no network."""
    folder = ROOT / ".tools" / f"{claude_code.NAME}-{claude_code.PACKAGE.version}" / "node_modules/.bin"
    if not folder.exists():
        unavailable("Claude Code is not installed: run scripts/setup")
    if any(stats.isup for name, stats in psutil.net_if_stats().items() if name != "lo"):
        unavailable("agents run only with no network: use scripts/test")
    return folder


@pytest.fixture
def model(env, claude_folder):
    """The scripted model, with `env` changed to have the real CLI and a key for it."""
    with RehearsalServer(key=KEY) as server:
        env["PATH"] += os.pathsep + str(claude_folder)
        env.update(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY=KEY)
        yield server


@pytest.fixture
def cli(env):
    return lambda *arguments, **options: run_cli(*arguments, env=env, **options)


@pytest.fixture
def diff(cli, repo, tmp_path):
    out = tmp_path / "out"
    return lambda *flags: cli("diff", "--repo", repo.path, "--base", "main", "--out", out, *flags, out=out)


@pytest.fixture
def prepared(repo):
    def prepare_change(base, head, **flags):
        repo.change(base, head)
        return plan_diff(repo, flags)

    return prepare_change


@pytest.fixture
def plan(prepared):
    return lambda base, head: prepared(base, head).impact


@pytest.fixture
def plan_lift(repo):
    def plan(files, checklist=None, baseline=None, calibrate=False, **flags):
        """The files stay uncommitted."""
        repo.write(files)
        asked = OneSkill(repo.path / "skills/greet", checklist, baseline, calibrate)
        return prepare(Request(asked, flags))

    return plan


@pytest.fixture
def lifted(plan_lift):
    return lambda files, outcomes, **options: scripted_run(plan_lift(files, **options), outcomes)


@pytest.fixture
def tiny_agent(env, tmp_path):
    """Puts `tiny`, an agent of no known kind, on the user's PATH."""
    source = (ROOT / "tests/support/tiny_agent.py").read_text()
    write_files(tmp_path / "tiny", {"tiny": Executable(f"#!{sys.executable}\n{source}")})
    env["PATH"] += os.pathsep + str(tmp_path / "tiny")


def pytest_collection_modifyitems(items):
    for item in items:
        if "claude_folder" in item.fixturenames:
            item.add_marker(pytest.mark.agent)
        if item.nodeid.removeprefix("tests/").startswith(SLOW):
            item.add_marker(pytest.mark.slow)
