"""What real CLIs send to the user's provider: its address, their headers, and the tools that run there."""

import threading

import pytest

from caliper_ci.agents.registry import agent_for, parse_engine
from caliper_ci.config import Config
from caliper_ci.model import Check, CheckKind, Outcome, Task
from caliper_ci.runner.session import open_session
from tests.support.agents import KEY, Bench, search_path
from tests.support.gateway import Gateway
from tests.support.repos import skill

pytestmark = pytest.mark.agent

GREETS = Task("greets", "Go.", (Check("greets", CheckKind.CONTAINS, ("hello",)),), names="greet")


@pytest.fixture
def gateway():
    with Gateway() as server:
        server.bodies = []
        server.misbehave = server.bodies.append
        yield server


def attempt_on(spelling, environ, shell="echo hello", **settings):
    engine, config = parse_engine(spelling), Config(sandbox="local", timeout=300, **settings)
    environ = {"PATH": search_path(agent_for(engine)), **environ}
    options = {"hidden": [], "environ": environ, "stopping": threading.Event(), "say": print}
    with open_session(config, [engine], engine, **options) as session:
        attempt, _ = Bench(engine, session, None).attempt(GREETS, {"greet": skill(shell=shell)})
    assert attempt.outcome is Outcome.PASS, attempt
    return attempt


def test_codex_reaches_an_azure_style_address_with_its_own_headers_and_the_users(gateway):
    environ = {
        "OPENAI_API_KEY": KEY,
        "OPENAI_BASE_URL": f"{gateway.url}/openai/?api-version=2025-04-01-preview",
        "OPENAI_PROJECT": "proj_1",
        "OPENAI_CUSTOM_HEADERS": "X-Team: docs",
    }

    attempt_on("codex:gpt-6.1-sol", environ)

    sent = gateway.headers[-1]
    assert set(gateway.paths) == {"/openai/responses?api-version=2025-04-01-preview"}
    assert (sent["openai-project"], sent["x-team"], sent["originator"]) == ("proj_1", "docs", "codex_exec")
    # The first tells the server that the tools are in the input.
    assert all(map(sent.get, ("x-openai-internal-codex-responses-lite", "session-id", "x-codex-window-id")))


@pytest.mark.parametrize(("spelling", "tool"), [("codex:gpt-5.5", '"web_search"'), ("claude", "WebSearch")])
@pytest.mark.parametrize("network", ["public", "none"])
def test_web_search_is_offered_only_to_a_box_with_a_network(gateway, spelling, tool, network):
    attempt_on(spelling, gateway.environment({}), network=network)

    assert (tool in gateway.bodies[0]) == (network == "public")


@pytest.mark.parametrize(
    ("settings", "path", "header"),
    [
        ({"BASE_URL": "/api/v1", "API_KEY": KEY}, "/api/v1/chat/completions", "authorization"),
        ({"BASE_URL": "", "TYPE": "anthropic", "API_KEY": KEY}, "/v1/messages", "x-api-key"),
        (
            {"BASE_URL": "/openai/v1", "TYPE": "azure", "API_KEY": KEY, "AZURE_API_VERSION": "2024-10-21"},
            "/openai/deployments/my-model/chat/completions?api-version=2024-10-21",
            "api-key",
        ),
    ],
)
def test_copilots_own_variables_name_the_provider_and_the_key_stays_outside(gateway, settings, path, header):
    environ = {f"COPILOT_PROVIDER_{name}": value for name, value in settings.items()}
    environ |= {"COPILOT_PROVIDER_BASE_URL": gateway.url + settings["BASE_URL"], "COPILOT_MODEL": "my-model"}

    counts_keys = "echo hello; cat /proc/*/environ 2> /dev/null | grep -ac sk-[d]ummy; true"

    attempt = attempt_on("copilot", environ, shell=counts_keys)

    assert (set(gateway.paths), attempt.model, attempt.excerpt) == ({path}, "my-model", "hello\n0")
    assert gateway.headers[0][header].endswith(KEY)
    assert "attempt-" not in str(gateway.headers[0])
    assert attempt.usage.total > 0
