"""Every agent, as installed by our image, in the sandboxes that the action uses."""

import pytest

from caliper_ci.agents.registry import TESTED
from tests.support.engine import CACHE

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
