"""The egress proxy's side of HTTP: `CONNECT host:port`, and plain requests for `http://` URLs."""

import re
import socket
from dataclasses import dataclass

from caliper_ci.network.hosts import Host, parse_host

MAX_HEAD_BYTES = 64 * 1024
END_OF_HEAD = b"\r\n\r\n"
REQUEST_LINE = re.compile(r"([A-Z-]+) (\S+) (HTTP/1\.[01])")
PLAIN_URL = re.compile(r"http://(?:[^/?#]*@)?([^/?#]+)(.*)", re.I)
ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"


@dataclass(frozen=True)
class ProxyRequest:
    host: Host
    spelling: str
    """Of the host, as the client wrote it. A secret in it would no longer be known in lower case."""
    is_tunnel: bool
    first_bytes: bytes
    """What the host is sent before the rest of the connection."""


def read_request(client: socket.socket) -> ProxyRequest | None:
    """None for anything that is no request to a proxy."""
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
        return ProxyRequest(host, target, True, rest) if host and host.port and "/" not in target else None
    url = PLAIN_URL.fullmatch(target)
    if not url or not (host := parse_host(f"http://{url[1]}")):
        return None
    path = url[2] if url[2].startswith("/") else f"/{url[2]}"
    lines = [f"{method} {path} {version}", *_for_one_request(headers)]
    return ProxyRequest(host, url[1], False, "\r\n".join(lines).encode("latin-1") + END_OF_HEAD + rest)


def _for_one_request(headers: list[str]) -> list[str]:
    """The connection now leads to one host, so the client must not use it again for another."""
    kept = [header for header in headers if not header.lower().startswith("proxy-")]
    if any(header.lower().startswith("upgrade:") for header in kept):
        return kept
    kept = [header for header in kept if not header.lower().startswith(("connection:", "keep-alive:"))]
    return [*kept, "Connection: close"]


def error_reply(status: str, message: str) -> bytes:
    body = f"{message}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\n"
    return f"{head}Connection: close\r\n\r\n".encode() + body
