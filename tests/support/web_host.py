"""Serves a folder on some ports, and logs each request. Port 443 has TLS, and 3128 is an HTTP proxy.

Arguments: the folder, which holds `site/` and `host.pem`, and the ports.
"""

import contextlib
import socket
import ssl
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])


class Handler(SimpleHTTPRequestHandler):
    def parse_request(self):
        understood = super().parse_request()
        address, port = self.connection.getsockname()
        with (FOLDER / "requests").open("a") as log:
            print(self.command, f"{address}:{port}", self.path, file=log)
        return understood

    def do_DELETE(self):
        self.send_response(204)
        self.end_headers()

    def do_CONNECT(self):
        host, _, port = self.path.rpartition(":")
        with socket.create_connection((host, int(port))) as server:
            self.send_response(200)
            self.end_headers()
            threading.Thread(target=copy, args=(self.connection, server), daemon=True).start()
            copy(server, self.connection)

    def log_message(self, format, *args):
        pass


def copy(source, target):
    with contextlib.suppress(OSError):
        while chunk := source.recv(65536):
            target.sendall(chunk)


class Server(ThreadingHTTPServer):
    def server_bind(self):
        """Without the look-up of its own name."""
        self.socket.bind(self.server_address)


def main():
    for port in map(int, sys.argv[2:]):
        server = Server(("0.0.0.0", port), partial(Handler, directory=FOLDER / "site"))
        if port == 443:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(FOLDER / "host.pem")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
