"""Decides whether a box may reach a host, and makes the connection."""

import contextlib
import http.client
import ipaddress
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from caliper_ci.network.addresses import is_public, unwrapped
from caliper_ci.network.hosts import Address, Host
from caliper_ci.network.users_proxy import login_headers, proxy_for

CONNECT_SECONDS = 10


class Refused(Exception):
    """The box may not reach this host."""


class ProxyDeclined(OSError):
    """The user's own proxy answered, and made no tunnel."""


@dataclass(frozen=True)
class Policy:
    allows_public: bool = False
    listed: tuple[Host, ...] = ()
    """Hosts that are allowed wherever they lead."""
    own_addresses: frozenset[Address] = frozenset()
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The user's environment, which may name an HTTP proxy of their own."""
    proxy_is_lent: bool = False
    """Whether `pass_env` names that proxy. It is then trusted to look names up itself."""

    def permits(self, address: Address) -> bool:
        return self.allows_public and is_public(address) and unwrapped(address) not in self.own_addresses

    def connect(self, host: Host, scheme: str | None = None) -> socket.socket:
        """Returns a connection. Raises Refused, or OSError if the host is allowed and does not answer.

        The scheme chooses among the user's own proxies. With no scheme, the connection is direct.
        """
        assert host.port is not None
        proxy = proxy_for(scheme, host, self.environ) if scheme else None
        if any(entry.covers(host) for entry in self.listed):
            return _dial(host.name, host.port, proxy)
        *earlier, last = self._public_destinations(host, has_proxy=proxy is not None)
        for destination in earlier:
            with contextlib.suppress(OSError):
                return _dial(destination, host.port, proxy)
        try:
            return _dial(last, host.port, proxy)
        except ProxyDeclined:  # the proxy may take only names, and a listed host is asked for by name
            raise Refused from None

    def _public_destinations(self, host: Host, *, has_proxy: bool) -> list[str]:
        """Returns the checked addresses to dial, since a second look-up of the name might lead elsewhere."""
        if not self.allows_public:  # even a look-up would carry a name out
            raise Refused
        try:
            addresses = _look_up(host)
        except OSError:
            if not has_proxy:
                raise
            if self.proxy_is_lent:
                return [host.name]
            raise Refused from None
        permitted = [str(address) for address in addresses if self.permits(address)]
        if not permitted:
            raise Refused
        return [host.name] if has_proxy and self.proxy_is_lent else permitted


def _look_up(host: Host) -> list[Address]:
    """IPv4 comes first: where IPv6 has a route but does not work, each address would cost a timeout."""
    try:
        found = socket.getaddrinfo(host.name, host.port, type=socket.SOCK_STREAM)
    except UnicodeError as error:  # an empty or overlong label
        raise OSError(str(error)) from None
    addresses = [ipaddress.ip_address(address[0]) for *_, address in found]
    return sorted(dict.fromkeys(addresses), key=lambda address: address.version)


def _dial(destination: str, port: int, proxy: str | None) -> socket.socket:
    if proxy:
        connection = _tunnel(proxy, Host(destination, port))
    else:
        connection = socket.create_connection((destination, port), CONNECT_SECONDS)
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _tunnel(proxy: str, host: Host) -> socket.socket:
    """Connects through the proxy. Errors are in our own words, since the originals may hold its password."""
    try:
        parts = urlsplit(proxy)
        connection = http.client.HTTPConnection(parts.hostname or "", parts.port, CONNECT_SECONDS)
        connection.set_tunnel(str(host), headers=login_headers(proxy))
        connection.connect()
    except (ConnectionError, TimeoutError, socket.gaierror, ValueError, http.client.HTTPException):
        raise OSError("the proxy that HTTPS_PROXY or HTTP_PROXY names does not answer") from None
    except OSError:
        raise ProxyDeclined("the proxy that HTTPS_PROXY or HTTP_PROXY names made no tunnel") from None
    tunnel: socket.socket = connection.sock
    return tunnel
