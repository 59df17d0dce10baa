"""What every box of a run finds on its own loopback, and where each of those ports leads."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from typing import NamedTuple

from caliper_ci.network import users_proxy
from caliper_ci.network.hosts import LOCALHOST, Host
from caliper_ci.network.machine import listening_ports
from caliper_ci.network.policy import Policy
from caliper_ci.system.loopback import LoopbackServer

LOOPBACK = "127.0.0.1"
FIRST_EGRESS_PORT = 61080
"""Far from the ports that a skill's own server would choose."""
FIRST_ALIAS = IPv4Address("127.77.0.1")
NOT_PROXIED = "localhost,127.0.0.1,::1,0.0.0.0"


class Door(NamedTuple):
    """A port on a box's loopback."""

    address: str
    port: int
    leads_to: LoopbackServer | Host | None
    """None for the egress proxy."""


@dataclass(frozen=True)
class Layout:
    doors: tuple[Door, ...] = ()
    policy: Policy | None = None
    """None for `network: open`, where a box has the network that its sandbox gives it."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Addresses by name, for the box's /etc/hosts."""
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_open(self) -> bool:
        return self.policy is None


def make_layout(servers: Sequence[LoopbackServer], policy: Policy | None) -> Layout:
    """Each of our servers has the same port in a box as here."""
    doors = [Door(LOOPBACK, server.port, server) for server in servers]
    if policy is None:
        return Layout(tuple(doors))
    # Most database clients ignore a proxy, so a listed port also gets a door that leads straight to it.
    names = dict.fromkeys(h.name for h in policy.listed if h.port and not (h.address or h.is_loopback))
    aliases = {name: str(FIRST_ALIAS + index) for index, name in enumerate(names)}
    for host in policy.listed:
        doors += _doors_to(host, aliases)
    taken = {door.port for door in doors}
    egress_port = next(port for port in itertools.count(FIRST_EGRESS_PORT) if port not in taken)
    doors.append(Door(LOOPBACK, egress_port, None))
    distinct: dict[tuple[str, int], Door] = {}
    for door in doors:
        distinct.setdefault((door.address, door.port), door)
    return Layout(tuple(distinct.values()), policy, aliases, _proxy_variables(egress_port))


def _doors_to(host: Host, aliases: Mapping[str, str]) -> list[Door]:
    if host.is_loopback:
        address = LOOPBACK if host.name in (LOCALHOST, "::1") else host.name
        ports = [host.port] if host.port else sorted(listening_ports())
        return [Door(address, port, Host(host.name, port)) for port in ports]
    if host.port and host.name in aliases:
        return [Door(aliases[host.name], host.port, host)]
    return []


def _proxy_variables(port: int) -> dict[str, str]:
    """In both cases: curl reads only `http_proxy`, and some tools only capitals."""
    lower = dict.fromkeys(users_proxy.VARIABLES, f"http://{LOOPBACK}:{port}") | {"no_proxy": NOT_PROXIED}
    return lower | {name.upper(): value for name, value in lower.items()} | {"NODE_USE_ENV_PROXY": "1"}
