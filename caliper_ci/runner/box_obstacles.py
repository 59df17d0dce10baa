"""The hosts that a failing attempt tried, and that its box's network kept it from.

The egress proxy knows whom it refused. Two kinds of connection never get to it, and are read from what the
attempt said and was told: one to a service of the job's on localhost, and one by a tool that ignores proxies.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from caliper_ci.network.hosts import LOCALHOST
from caliper_ci.network.machine import listening_ports
from caliper_ci.sandbox.base import Box, Command

LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1)\W{1,6}(?:(?:port|p)\W{1,2})?(\d{2,5})\b")
FAILED_LOOK_UP = re.compile(
    r"(?:EAI_AGAIN|resolve host(?:name)?|translate host name|UnknownHostException|connect to host)"
    r"[: \"']{1,3}(\w(?:[\w.-]{0,250}\w)?)"
)
MOST_HOSTS = 10
STEP_SECONDS = 20


def refused_hosts(box: Box, output: str, instructions: Iterable[str]) -> tuple[str, ...]:
    """`output` is what its tools and checks printed, and `instructions` the texts of its task and skills."""
    if box.way_out.layout.is_open:
        return ()
    hosts = [*box.way_out.refused, *_services_of_the_job(box, chain([output], instructions))]
    hosts += [name for name in FAILED_LOOK_UP.findall(output) if _is_unknown_in(box, name)]
    return tuple(dict.fromkeys(hosts))[:MOST_HOSTS]


def _services_of_the_job(box: Box, texts: Iterable[str]) -> Iterator[str]:
    named = {int(port) for text in texts for port in LOCAL_PORT.findall(text)}
    named -= {door.port for door in box.way_out.layout.doors}
    if named and (ports := named & listening_ports()) and _a_connection_failed(box):
        yield from (f"{LOCALHOST}:{port}" for port in sorted(ports))


def _a_connection_failed(box: Box) -> bool:
    """By the kernel's count for the box's own network."""
    lines = box.run(Command(["cat", "/proc/net/snmp"], STEP_SECONDS)).message.splitlines()
    rows = [line.split() for line in lines if line.startswith("Tcp:")]
    return any(column[0] == "AttemptFails" and column[-1] != "0" for column in zip(*rows, strict=False))


def _is_unknown_in(box: Box, name: str) -> bool:
    return name not in (LOCALHOST, "127.0.0.1", *box.way_out.layout.aliases)
