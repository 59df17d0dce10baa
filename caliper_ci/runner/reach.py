"""From the settings to what a run's boxes may reach."""

from collections.abc import Iterable, Mapping

from caliper_ci.agents.features import VARIABLE
from caliper_ci.config import Config
from caliper_ci.network import users_proxy
from caliper_ci.network.hosts import Host, parse_host
from caliper_ci.network.machine import listening_ports, own_addresses
from caliper_ci.network.policy import Policy


def network_policy(
    config: Config, declared_urls: Iterable[str], passed: Mapping[str, str], environ: Mapping[str, str]
) -> Policy | None:
    """None for `network: open`. The URLs are of MCP servers, and may name the `passed` variables."""
    if config.network == "open":
        return None
    urls = (VARIABLE.sub(lambda match: passed.get(match[1], ""), url) for url in declared_urls)
    servers = [host for host in map(parse_host, urls) if host and not _is_started_in_the_box(host)]
    hosts = [*filter(None, map(parse_host, config.network_allow)), *servers]
    return Policy(
        allows_public=config.network == "public",
        listed=tuple(dict.fromkeys(hosts)),
        own_addresses=own_addresses(),
        environ=environ,
        proxy_is_lent=any(name.lower() in users_proxy.VARIABLES for name in passed),
    )


def _is_started_in_the_box(server: Host) -> bool:
    """By a task's `setup`, which needs the port for itself."""
    return server.is_loopback and server.port not in listening_ports()
