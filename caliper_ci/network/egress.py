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
    """The host as the client wrote it. Redaction would miss a secret in it that was put in lower case."""
    is_tunnel: bool
    first_bytes: bytes
    """The bytes to send to the host before the rest of the connection is relayed."""


def read_request(client: socket.socket) -> ProxyRequest | None:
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


def error_reply(status: str, message: str) -> bytes:
    body = f"{message}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\n"
    return f"{head}Connection: close\r\n\r\n".encode() + body
