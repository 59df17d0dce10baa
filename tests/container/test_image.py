import json
import re
import shlex
from pathlib import Path

import pytest

from caliper_ci import __version__
from tests.support.repos import skill, spec

pytestmark = pytest.mark.container

ROOT = Path(__file__).parents[2]
PYTHON = "/opt/caliper-ci/bin/python"


@pytest.fixture
def run(engine, image):
    def in_a_container(*arguments, options=()):
        command = ["run", "--rm", "--pull", "never", "--network", "none", *options, image, *arguments]
        return engine.docker(*command).stdout

    return in_a_container


@pytest.fixture
def shell(run):
    return lambda script: run("-ec", script, options=["--user", "65534:65534", "--entrypoint", "sh"])


def test_starts_the_action_with_no_shell_in_between(engine, image):
    config = json.loads(engine.docker("image", "inspect", image).stdout)[0]["Config"]
    assert (config["Entrypoint"], config["Cmd"]) == (["/opt/caliper-ci/bin/caliper-ci"], ["action"])
    assert "CALIPER_CI_AGENTS=/opt/agents" in config["Env"]


def test_an_unprivileged_user_can_run_it(run):
    assert __version__ in run("--version", options=["--user", "65534:65534"])


def test_imports_nothing_from_the_checkout(run, tmp_path):
    for module in ("caliper_ci", "click", "sitecustomize"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit('imported from the checkout')")
    checkout = ["--volume", f"{tmp_path}:/github/workspace", "--workdir", "/github/workspace"]
    assert __version__ in run("--version", options=[*checkout, "--env", "PYTHONPATH=."])


def test_has_the_tools_that_agents_and_skills_use(shell):
    versions = shell(
        "git --version; rg --version; python --version; test -s /etc/ssl/certs/ca-certificates.crt"
    )
    assert re.search(r"git version.*ripgrep.*Python 3", versions, re.DOTALL)


@pytest.mark.parametrize("tool", ["curl", "jq", "pip", "uv", "uvx", "unzip -v", "zip"])
def test_has_the_commands_that_skills_call_most(shell, tool):
    assert re.search(r"\d\.\d", shell(tool if " " in tool else f"HOME=/tmp {tool} --version"))


def test_plans_a_change_in_a_reftable_checkout(shell):
    script = f"""
        export HOME=/tmp; mkdir -p /tmp/repo/greet; cd /tmp/repo
        git init --quiet --ref-format=reftable --initial-branch=main
        commit() {{ git add --all; git -c user.name=a -c user.email=a@example.invalid commit -qm change; }}
        printf %s {shlex.quote(skill())} > greet/SKILL.md
        printf %s {shlex.quote(spec())} > greet/greet.eval.yaml
        commit; git switch --quiet --create change; echo More. >> greet/SKILL.md; commit
        /opt/caliper-ci/bin/caliper-ci plan --base main --json
    """
    assert json.loads(shell(script))["attempts"] > 0


def test_has_what_the_clouds_libraries_need(shell):
    assert shell(f"{PYTHON} -c 'import caliper_ci.proxy.bedrock, caliper_ci.proxy.vertex; print(1)'") == "1\n"


def test_holds_no_agent_and_no_build_tools(shell):
    leftovers = (
        "/opt/agents/* /opt/build /src /opt/caliper-ci/bin/pip /usr/bin/gcc /var/lib/apt/lists/*Release"
    )
    assert shell(f"ls -d {leftovers} 2> /dev/null || true") == ""


def test_every_library_is_at_its_pinned_version(shell):
    listing = "import importlib.metadata as m; print(*(f'{d.name}=={d.version}' for d in m.distributions()))"
    installed = set(shell(f'{PYTHON} -c "{listing}"').split())
    unpinned = installed - set((ROOT / "constraints.txt").read_text().splitlines())
    assert unpinned == {f"caliper-ci=={__version__}"}, "run scripts/pin-dependencies"
