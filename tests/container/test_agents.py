"""Every agent, as installed by our image, in the sandboxes that the action uses."""

import pytest

from caliper_ci.agents.registry import TESTED
from tests.support.engine import CACHE
from tests.support.plugins import case, hook, page, plugin, regex
from tests.support.repos import SKILL

pytestmark = pytest.mark.container


@pytest.mark.parametrize("backend", [agent.NAME for agent in TESTED])
@pytest.mark.parametrize("isolation", ["docker", "another uid"])
def test_an_agent_answers_and_judges(engine, image, backend, isolation):
    socket = ["--volume", f"{engine.folder}/docker.sock:/var/run/docker.sock"]
    options = ["--volume", f"{CACHE}/agents:/opt/agents", *(socket if isolation == "docker" else [])]
    network = "public" if isolation == "docker" else "open"

    done = engine.docker(
        *("run", "--rm", "--pull", "never", "--network", "none", "--env", "CI=true", *options, image),
        *("doctor", "--rehearse", "--model", backend, "--network", network),
        check=False,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert isolation in done.stdout


def test_a_plugin_runs_in_docker_with_its_hook_its_scaffold_and_a_mock(engine, image, repo):
    steps = '```sh\ncat given hooked > made\n```\n```mcp\ndesk find {"who": "Ann"}\n```\n'
    in_file = {"source": "file", "path": "made"}
    graders = [regex("Ann is in"), regex("^a\\nb", target=in_file), {"type": "file_exists", "path": "made"}]
    graders.append({"type": "llm", "criteria": 'Says "Ann".'})
    repo.commit(
        {
            **plugin(),
            **case(graders=graders, context={"scaffold_script": "make.sh"}),
            SKILL: page(steps, name="greet", description="Greet a visitor warmly."),
            "hooks/hooks.json": hook("echo b > hooked"),
            "evals/warm/make.sh": "echo a > given",
            "evals/mocks/desk/find.md": "{{input.who}} is in",
        }
    )
    volumes = [f"{CACHE}/agents:/opt/agents", f"{engine.folder}/docker.sock:/var/run/docker.sock"]
    options = [f"--volume={volume}" for volume in (*volumes, f"{repo.path}:/repo")]

    done = engine.docker(
        *("run", "--rm", "--pull", "never", "--network", "none", "--env", "CI=true", *options, image),
        *("diff", "--all", "--repo", "/repo", "--rehearse", "--k", "1", "--min-success", "1"),
        check=False,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert "isolation: docker" in done.stdout
