"""Serves the doors of one box. One is an HTTP proxy, which takes `CONNECT` and plain `http://` requests."""

import contextlib
import re
import resource
import socket
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from caliper_ci.network.hosts import Host, parse_host
from caliper_ci.network.layout import Door, Layout
from caliper_ci.network.policy import Policy, Refused
from caliper_ci.system.loopback import LoopbackServer, accepting

CHUNK_BYTES = 64 * 1024
MAX_CONNECTIONS = 256
"""The most that may be open through one door. Each costs us threads and descriptors."""
DESCRIPTORS_WANTED = 16384
MOST_REFUSALS_KEPT = 10
MAX_HEAD_BYTES = 64 * 1024
END_OF_HEAD = b"\r\n\r\n"
REQUEST_LINE = re.compile(r"([A-Z-]+) (\S+) (HTTP/1\.[01])")
PLAIN_URL = re.compile(r"http://(?:[^/?#]*@)?([^/?#]+)(.*)", re.I)
ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"


@dataclass(frozen=True)
class ProxyRequest:
    host: Host
    spelling: str
    """The host as the client wrote it. Redaction would miss a secret in it that was put in lower case."""
    is_tunnel: bool
    first_bytes: bytes
    """The bytes to send to the host before the rest of the connection is relayed."""


class WayOut:
    """Relays a box's connections as the policy allows, and remembers the hosts that it refused."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.refused: list[str] = []
        self._policy = layout.policy or Policy()
        self._free_slots = {door: threading.BoundedSemaphore(MAX_CONNECTIONS) for door in layout.doors}
        self._lock = threading.Lock()
        self._open: set[socket.socket] = set()
        self._is_closed = False

    @contextlib.contextmanager
    def serving(self, listeners: Sequence[socket.socket]) -> Iterator[None]:
        """Serves a listener for each of the layout's doors. No connection outlasts the block."""
        doors = zip(listeners, self.layout.doors, strict=True)
        try:
            with accepting({listener: partial(self._admit, door) for listener, door in doors}):
                yield
        finally:
            with self._lock:
                self._is_closed = True
                _hang_up(*self._open)

    def _admit(self, door: Door, client: socket.socket) -> None:
        if self._free_slots[door].acquire(blocking=False):
            threading.Thread(target=self._serve, args=(door, client), daemon=True).start()
        else:
            client.close()

    def _serve(self, door: Door, client: socket.socket) -> None:
        with contextlib.suppress(OSError, Refused), contextlib.ExitStack() as stack:
            stack.callback(self._free_slots[door].release)
            stack.enter_context(self._tracked(client))
            if isinstance(door.leads_to, LoopbackServer):
                door.leads_to.finish_request(client, (door.address, door.port))
            elif isinstance(door.leads_to, Host):
                with self._tracked(self._policy.connect(door.leads_to)) as server:
                    _splice(client, server)
            else:
                self._proxy(client)

    def _proxy(self, client: socket.socket) -> None:
        if not (request := _read_request(client)):
            client.sendall(_error_reply("400 Bad Request", "This is the sandbox's HTTP proxy."))
            return
        try:
            connection = self._policy.connect(request.host, "https" if request.is_tunnel else "http")
        except Refused:
            self._remember(request.spelling)
            message = f"The sandbox does not allow {request.host}. `network_allow` can list it."
            client.sendall(_error_reply("403 Forbidden", message))
        except OSError as error:
            message = f"{request.host} could not be reached: {error}"
            client.sendall(_error_reply("502 Bad Gateway", message))
        else:
            with self._tracked(connection) as server:
                if request.is_tunnel:
                    client.sendall(ESTABLISHED)
                server.sendall(request.first_bytes)
                _splice(client, server)

    def _remember(self, host: str) -> None:
        with self._lock:
            if host not in self.refused and len(self.refused) < MOST_REFUSALS_KEPT:
                self.refused.append(host)

    @contextlib.contextmanager
    def _tracked(self, connection: socket.socket) -> Iterator[socket.socket]:
        with connection:
            with self._lock:
                if self._is_closed:
                    raise ConnectionAbortedError
                self._open.add(connection)
            try:
                yield connection
            finally:
                with self._lock:
                    self._open.remove(connection)


def allow_more_descriptors() -> None:
    """Raises our limit on open files. A few boxes that install packages can use up the usual 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = DESCRIPTORS_WANTED if hard == resource.RLIM_INFINITY else min(hard, DESCRIPTORS_WANTED)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _read_request(client: socket.socket) -> ProxyRequest | None:
    """Returns None if the client sends anything other than a proxy request."""
    received = bytearray()
    while END_OF_HEAD not in received:
        chunk = client.recv(MAX_HEAD_BYTES)
        if not chunk or len(received) > MAX_HEAD_BYTES:
            return None
        received += chunk
    return parse_request(bytes(received))


def parse_request(received: bytes) -> ProxyRequest | None:
    head, _, rest = received.partition(END_OF_HEAD)
    first_line, *headers = head.decode("latin-1").split("\r\n")
    if not (line := REQUEST_LINE.fullmatch(first_line)):
        return None
    method, target, version = line.groups()
    if method == "CONNECT":
        host = parse_host(target)
        if not host or not host.port or "/" in target:
            return None
        return ProxyRequest(host, target, is_tunnel=True, first_bytes=rest)
    url = PLAIN_URL.fullmatch(target)
    if not url or not (host := parse_host(f"http://{url[1]}")):
        return None
    lines = [f"{method} /{url[2].removeprefix('/')} {version}", *_for_one_request(headers)]
    first_bytes = "\r\n".join(lines).encode("latin-1") + END_OF_HEAD + rest
    return ProxyRequest(host, url[1], is_tunnel=False, first_bytes=first_bytes)


def _for_one_request(headers: list[str]) -> list[str]:
    """Drops the proxy's headers and asks to close, so that the connection is not reused for another host."""
    kept = [header for header in headers if not header.lower().startswith("proxy-")]
    if any(header.lower().startswith("upgrade:") for header in kept):
        return kept
    kept = [header for header in kept if not header.lower().startswith(("connection:", "keep-alive:"))]
    return [*kept, "Connection: close"]


def _error_reply(status: str, message: str) -> bytes:
    body = f"{message}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\n"
    return f"{head}Connection: close\r\n\r\n".encode() + body


def _splice(client: socket.socket, server: socket.socket) -> None:
    replies = threading.Thread(target=_copy, args=(server, client), daemon=True)
    replies.start()
    _copy(client, server)
    replies.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    """Relays one direction. Its end leaves the other open, since a client may stop sending and then read."""
    try:
        while chunk := source.recv(CHUNK_BYTES):
            target.sendall(chunk)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        _hang_up(source, target)


def _hang_up(*connections: socket.socket) -> None:
    for connection in connections:
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
