"""A loopback server that swaps an attempt's token for the real key, on model calls only."""

import contextlib
import json
import secrets
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

import urllib3

from caliper_ci.loopback import LoopbackServer
from caliper_ci.proxy.outbound import connection_pool
from caliper_ci.proxy.upstream import Upstream

MAX_REQUEST_BYTES = 64 * 1024 * 1024
FAILURES_TO_GIVE_UP = 3
SECONDS_TO_GIVE_UP = 10
"""So that calls which fail side by side, as subagents' do, each get their retry."""
FORWARDED_HEADERS = (
    "content-type",
    "accept",
    "user-agent",
    "anthropic-",
    "openai-beta",
    "x-app",
    "x-stainless-",
)
RETURNED_HEADERS = (
    "content-type",
    "retry-after",
    "request-id",
    "x-request-id",
    "x-should-retry",
    "anthropic-ratelimit",
)


@dataclass
class Grant:
    token: str = field(repr=False)
    last_heard: dict[object, float] = field(default_factory=dict)
    """When each open request last had a sign of life from the provider."""
    last_status: int | None = None
    """Of the latest reply to a call for the model's next step."""
    failures: tuple[tuple[float, bytes], ...] = ()
    """The time and the text of each reply that a CLI would retry, since the last that it would not."""

    def heard(self, status: int, text: bytes) -> None:
        self.last_status = status
        is_retried = status == 429 or status >= 500
        self.failures = (*self.failures, (time.monotonic(), text)) if is_retried else ()

    def lasting_failure(self) -> bytes | None:
        failures = self.failures
        lasts = (
            len(failures) >= FAILURES_TO_GIVE_UP and time.monotonic() - failures[0][0] >= SECONDS_TO_GIVE_UP
        )
        return failures[-1][1] if lasts else None

    def silence(self) -> float:
        """For how long the provider has kept a request waiting."""
        now = time.monotonic()
        return now - min(self.last_heard.copy().values(), default=now)


class KeyProxy(LoopbackServer):
    def __init__(self, upstream: Upstream, environ: Mapping[str, str]) -> None:
        self.upstream = upstream
        self.pool = connection_pool(upstream.url, environ)
        self.grants: dict[str, Grant] = {}
        super().__init__(_Handler)

    @contextlib.contextmanager
    def grant(self) -> Iterator[Grant]:
        """A token that works until the block ends."""
        grant = Grant(f"attempt-{secrets.token_hex(24)}")
        self.grants[grant.token] = grant
        try:
            yield grant
        finally:
            del self.grants[grant.token]


class _Handler(BaseHTTPRequestHandler):
    server: KeyProxy
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        upstream = self.server.upstream
        token = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        length = self.headers.get("content-length", "")
        grant = self.server.grants.get(token)
        if grant is None:
            return self._refuse(401, "This token belongs to no running attempt.")
        if self.path.partition("?")[0] not in upstream.provider.model_calls:
            return self._refuse(404, "Only model calls are forwarded.")
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            return self._refuse(413, "The request is too large, or does not state its length.")
        body = self.rfile.read(int(length))
        if (failure := grant.lasting_failure()) is not None:
            # Not every CLI's retries can be capped, but none retries a 400. The scheduler backs off instead.
            return self._answer(400, failure)
        headers = {
            name.lower(): value
            for name, value in self.headers.items()
            if name.lower().startswith(FORWARDED_HEADERS) and name.lower() != "accept-encoding"
        }
        grant.last_heard[self] = time.monotonic()
        try:
            reply = self.server.pool.request(
                "POST",
                upstream.url_for(self.path),
                body=body,
                headers={**headers, **upstream.credentials},
                preload_content=False,
                redirect=False,
                retries=False,
            )
            with reply:
                refusal = self._without_key(reply.read(64 * 1024)) if reply.status >= 300 else b""
                if "count_tokens" not in self.path:
                    grant.heard(reply.status, refusal)
                return self._relay(reply, refusal, grant)
        except urllib3.exceptions.HTTPError as error:
            refusal = _error(f"The model provider cannot be reached ({type(error).__name__}).")
            grant.heard(502, refusal)
            return self._answer(502, refusal)
        finally:
            del grant.last_heard[self]

    def do_GET(self) -> None:
        self._refuse(404, "Only model calls are forwarded.")

    def _relay(self, reply: urllib3.BaseHTTPResponse, refusal: bytes, grant: Grant) -> None:
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            if name.lower().startswith(RETURNED_HEADERS):
                self.send_header(name, value)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        self._send_chunk(refusal)
        try:
            while (
                reply.status < 300 and grant.token in self.server.grants and (chunk := reply.read1(64 * 1024))
            ):
                grant.last_heard[self] = time.monotonic()
                self._send_chunk(chunk)
        except urllib3.exceptions.HTTPError:
            self.close_connection = True  # with no last chunk, the agent sees that the reply broke off
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _without_key(self, body: bytes) -> bytes:
        """Some gateways quote the key that they reject."""
        for value in self.server.upstream.credentials.values():
            body = body.replace(value.removeprefix("Bearer ").encode(), b"[redacted]")
        return body

    def _send_chunk(self, chunk: bytes) -> None:
        if chunk:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def _refuse(self, status: int, message: str) -> None:
        self._answer(status, _error(message))

    def _answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not logged."""


def _error(message: str) -> bytes:
    return json.dumps({"type": "error", "error": {"type": "proxy_error", "message": message}}).encode()
