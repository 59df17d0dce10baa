"""Serves the doors of one box, and remembers the hosts that it was refused."""

import contextlib
import resource
import socket
import threading
from collections.abc import Iterator, Sequence
from functools import partial

from caliper_ci.network import egress
from caliper_ci.network.hosts import Host
from caliper_ci.network.layout import Door, Layout
from caliper_ci.network.policy import Policy, Refused
from caliper_ci.system.loopback import LoopbackServer, accepting

CHUNK_BYTES = 64 * 1024
MAX_CONNECTIONS = 256
"""The most that may be open through one door. Each costs us threads and descriptors."""
DESCRIPTORS_WANTED = 16384
MOST_REFUSALS_KEPT = 10


class WayOut:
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
        if not (request := egress.read_request(client)):
            client.sendall(egress.error_reply("400 Bad Request", "This is the sandbox's HTTP proxy."))
            return
        try:
            connection = self._policy.connect(request.host, "https" if request.is_tunnel else "http")
        except Refused:
            self._remember(request.spelling)
            message = f"The sandbox does not allow {request.host}. `network_allow` can list it."
            client.sendall(egress.error_reply("403 Forbidden", message))
        except OSError as error:
            message = f"{request.host} could not be reached: {error}"
            client.sendall(egress.error_reply("502 Bad Gateway", message))
        else:
            with self._tracked(connection) as server:
                if request.is_tunnel:
                    client.sendall(egress.ESTABLISHED)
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
