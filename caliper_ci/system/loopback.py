"""An HTTP server on a free loopback port, serving from a thread for the length of a `with` block."""

import contextlib
import selectors
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

BACKLOG = 128

Listeners = Mapping[socket.socket, Callable[[socket.socket], None]]
"""The function that takes each listening socket's connections. It must not block."""


class LoopbackServer(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = BACKLOG

    def __init__(self, handler: type[BaseHTTPRequestHandler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._running = contextlib.ExitStack()

    def __enter__(self) -> Self:
        listeners = {self.socket: lambda client: self.process_request(client, self.server_address)}
        self._running.enter_context(accepting(listeners))
        return self

    def __exit__(self, *exception: object) -> None:
        self._running.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Stays silent when a client hangs up, as a killed agent does."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


@contextlib.contextmanager
def accepting(listeners: Listeners) -> Iterator[None]:
    """Accepts connections on a thread, and closes the listeners when the block ends."""
    stop_signal, stop_trigger = socket.socketpair()
    thread = threading.Thread(target=_accept, args=(listeners, stop_signal), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_trigger.close()
        thread.join()
        for opened in (stop_signal, *listeners):
            opened.close()


def _accept(listeners: Listeners, stop_signal: socket.socket) -> None:
    """Accepts until `stop_signal` is readable. `serve_forever` would poll, and so stop late."""
    with selectors.DefaultSelector() as selector:
        for opened in (stop_signal, *listeners):
            selector.register(opened, selectors.EVENT_READ, opened)
        while stop_signal not in (ready := [key.data for key, _ in selector.select()]):
            for listener in ready:
                with contextlib.suppress(OSError):
                    listeners[listener](listener.accept()[0])
