"""A host with an optional port, as `network_allow`, a URL or a proxy request spells it."""

import ipaddress
import re
from typing import NamedTuple
from urllib.parse import urlsplit

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

LOCALHOST = "localhost"
DEFAULT_PORTS = {"http": 80, "https": 443}
NAME = re.compile(r"[a-z0-9_][a-z0-9_.-]{0,252}")


class Host(NamedTuple):
    name: str
    """A name in lower case, or an IP address."""
    port: int | None = None
    """None stands for every port."""

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return name if self.port is None else f"{name}:{self.port}"

    @property
    def address(self) -> Address | None:
        return as_address(self.name)

    @property
    def is_loopback(self) -> bool:
        address = self.address
        return self.name == LOCALHOST or (address is not None and address.is_loopback)

    def covers(self, other: "Host") -> bool:
        return self.name == other.name and self.port in (None, other.port)


def as_address(text: str) -> Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


def parse_host(text: str) -> Host | None:
    """Reads `host`, `host:port` or a URL, whose port defaults to its scheme's. Other text gives None."""
    text = text.strip()
    if address := as_address(text):
        return Host(str(address))
    is_url = "://" in text
    try:
        parts = urlsplit(text if is_url else f"//{text}")
        port = parts.port
    except ValueError:
        return None
    if port == 0 or (not is_url and (parts.netloc != text or "@" in text)):
        return None
    port = port or DEFAULT_PORTS.get(parts.scheme)
    name = (parts.hostname or "").rstrip(".")
    if address := as_address(name):
        return Host(str(address), port)
    return Host(name, port) if NAME.fullmatch(name) else None
