import pytest

from caliper_ci.agents.registry import agent_for, parse_engine
from tests.support.agents import search_path
from tests.support.gateway import Gateway


@pytest.fixture
def gateway():
    with Gateway() as server:
        yield server


@pytest.fixture
def diff_on(gateway, env, diff, tmp_path):
    """Runs `diff` with a cache, through a real agent CLI and the gateway."""
    env.update(gateway.environment(env))

    def run(engine, *flags):
        env["PATH"] = search_path(agent_for(parse_engine(engine)))
        return diff("--model", engine, "--sandbox", "local", "--cache", tmp_path / "cache", *flags)

    return run


@pytest.fixture
def cached(tmp_path):
    return lambda: sorted(path.parent.name for path in tmp_path.glob("cache/*/*.json"))
