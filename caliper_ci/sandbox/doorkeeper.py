"""Gets listening sockets inside a box's network namespace, through `listen_inside.py`."""

import contextlib
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from caliper_ci.network.layout import Door
from caliper_ci.sandbox.base import BoxBroken
from caliper_ci.system import process

HELPER = Path(__file__).with_name("listen_inside.py")
REPLY_SECONDS = 20
MAX_REPLY_BYTES = 1024


class Doorkeeper:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._lock = threading.Lock()

    def listen(self, pid: int, doors: Sequence[Door]) -> list[socket.socket]:
        """A listener for each door, on the loopback that this process sees."""
        request = " ".join(f"{door.address}:{door.port}" for door in doors).encode()
        try:
            with self._lock, open(f"/proc/{pid}/ns/net", "rb") as namespace:
                socket.send_fds(self._channel, [request], [namespace.fileno()])
                return [self._next_listener() for _ in doors]
        except OSError as error:
            raise BoxBroken(f"The sandbox's network could not be set up: {error}.") from None

    def _next_listener(self) -> socket.socket:
        try:
            reply, descriptors, _, _ = socket.recv_fds(self._channel, MAX_REPLY_BYTES, 1)
        except TimeoutError:
            self._channel.close()  # a late reply would be taken for another box's
            raise
        if not descriptors:
            raise OSError(reply.decode(errors="replace") or "its helper has ended")
        return socket.socket(fileno=descriptors[0])


@contextlib.contextmanager
def open_doorkeeper() -> Iterator[Doorkeeper]:
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours:
        with theirs:
            helper = process.spawn([sys.executable, "-I", "-S", str(HELPER)], env={}, stdin=theirs.fileno())
        ours.settimeout(REPLY_SECONDS)
        try:
            yield Doorkeeper(ours)
        finally:
            process.end(helper)
