"""An HTTP server on a free loopback port, serving from a thread for the length of a `with` block."""

import contextlib
import os
import selectors
import socket
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any, Self


class LoopbackServer(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, handler: type[BaseHTTPRequestHandler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._running = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._running.enter_context(self._serving(self.socket))
        return self

    def __exit__(self, *exception: object) -> None:
        self._running.close()

    @contextlib.contextmanager
    def also_at(self, path: Path) -> Iterator[None]:
        """Serve on a Unix socket too, to any user: a container does not share our loopback."""
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(os.fspath(path))
            listener.listen(self.request_queue_size)
            path.chmod(0o666)
            with self._serving(listener):
                yield

    @contextlib.contextmanager
    def _serving(self, listener: socket.socket) -> Iterator[None]:
        closing, close = socket.socketpair()
        thread = threading.Thread(target=self._serve, args=(listener, closing), daemon=True)
        with listener, closing:
            thread.start()
            try:
                yield
            finally:
                close.close()
                thread.join()

    def _serve(self, listener: socket.socket, closing: socket.socket) -> None:
        """Unlike `serve_forever` this does not poll, so it stops at once."""
        with selectors.DefaultSelector() as selector:
            for opened in (listener, closing):
                selector.register(opened, selectors.EVENT_READ)
            while closing not in [key.fileobj for key, _ in selector.select()]:
                with contextlib.suppress(ConnectionError):
                    self.process_request(*listener.accept())

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up, as a killed agent does, is no error of ours."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)
