"""A loopback server that swaps an attempt's token for the real credentials, on model calls only."""

import contextlib
import json
import re
import secrets
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler

import urllib3

from caliper_ci.proxy.calls import CallLog, Calls, OpenCall
from caliper_ci.proxy.estimates import tokens_in_json
from caliper_ci.proxy.meter import Meter
from caliper_ci.proxy.outbound import connection_failure, connection_pool
from caliper_ci.proxy.replies import Failure, ReplyWatcher, Trouble, refusal
from caliper_ci.proxy.tab import Tab, UnpaidCall
from caliper_ci.proxy.upstream import ATTEMPT_HEADER, NotForwarded, NotSigned, Upstream
from caliper_ci.system.loopback import LoopbackServer

MAX_REQUEST_BYTES = 64 * 1024 * 1024
CHUNK_BYTES = 64 * 1024
LAST_CHUNK = b"0\r\n\r\n"
COUNTS_TOKENS = re.compile(r"/count[_-]tokens(:rawPredict)?$")
NO_ATTEMPT = "This token belongs to no running attempt."
OVER_BUDGET = "The run is well past `max_cost`, so the key proxy refused a call."
# A provider's header is returned if its name starts with one of these.
RETRY_HEADERS = ("retry-after", "x-should-retry", "anthropic-ratelimit")
# By these Codex notices that another model answered, and stays with one server for a turn.
CODEX_HEADERS = ("openai-model", "x-openai-model", "x-codex-", "x-reasoning-included")
RETURNED_HEADERS = ("content-type", "request-id", "x-request-id", "x-amzn-", *RETRY_HEADERS, *CODEX_HEADERS)


@dataclass
class Grant:
    """One agent run's token for the proxy, and the log and the cost of the calls made with it."""

    token: str = field(repr=False)
    tab: Tab
    log: CallLog = field(default_factory=CallLog)


class KeyProxy(LoopbackServer):
    def __init__(self, upstream: Upstream, environ: Mapping[str, str], meter: Meter | None = None) -> None:
        self.upstream = upstream
        self.meter = meter or Meter()
        self._served_models: dict[str, str] = {}
        self.pool = connection_pool(upstream.url, environ)
        self.grants: dict[str, Grant] = {}
        self.has_been_answered = False
        super().__init__(_Handler)

    def calls_of(self, grant: Grant) -> Calls:
        return replace(grant.log.so_far(), server_has_answered=self.has_been_answered)

    @contextlib.contextmanager
    def grant(self) -> Iterator[Grant]:
        """Gives a token that works until the block ends. Only then is its tab complete."""
        grant = Grant(f"attempt-{secrets.token_hex(24)}", Tab(self.meter, self.upstream, self._served_models))
        self.grants[grant.token] = grant
        try:
            yield grant
        finally:
            del self.grants[grant.token]
            grant.tab.close()


class ModelApiHandler(BaseHTTPRequestHandler):
    """Reads a key and sends an error as a model provider's API does."""

    protocol_version = "HTTP/1.1"

    @property
    def key(self) -> str:
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")

    def refuse(self, status: int, message: str, kind: str = "proxy_error") -> None:
        self.close_connection = True  # the request's body may not have been read
        error = {"type": "error", "error": {"type": kind, "message": message}}
        self.send_whole(status, "application/json", json.dumps(error).encode())

    def send_whole(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        if self.close_connection:
            self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not logged."""


class _Handler(ModelApiHandler):
    server: KeyProxy
    _sent: Mapping[str, str]
    """The headers of the call that is being forwarded."""
    _unpaid: UnpaidCall
    """That call, as the tab knows it."""

    def do_POST(self) -> None:
        length = self.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            return self.refuse(413, "The request is too large, or does not state its length.")
        # Read first: to a client that is still sending, a refusal looks like a broken connection.
        body = self.rfile.read(int(length))
        grant = self.server.grants.get(self.headers.get(ATTEMPT_HEADER) or self.key)
        if grant is None:
            return self.refuse(401, NO_ATTEMPT)
        given = {name.lower(): value for name, value in self.headers.items()}
        try:
            url = self.server.upstream.url_for(self.path)
            headers = self.server.upstream.relayed_headers(given)
        except NotForwarded as error:
            return self.refuse(404, str(error))
        # Counting tokens is free. It is no step of the agent's, and CLIs do without it.
        only_counts = COUNTS_TOKENS.search(self.path.partition("?")[0])
        if self.server.meter.refuses_calls and not only_counts:
            grant.log.note_over_budget()
            return self.refuse(400, OVER_BUDGET)
        if failure := grant.log.lasting_failure(body):
            # Not every CLI's retries can be capped, but none retries a 400. The scheduler backs off instead.
            return self.refuse(400, failure.message)
        self._unpaid = UnpaidCall(self.server.upstream.requested_model(self.path, body), tokens_in_json(body))
        if not only_counts and not grant.tab.admit(self._unpaid):
            return self.refuse(401, NO_ATTEMPT)
        log = CallLog() if only_counts else grant.log
        call = log.start(body)
        try:
            return self._forward(url, headers, body, grant, log, call)
        finally:
            log.close(call)
            grant.tab.charge(self._unpaid)

    def do_GET(self) -> None:
        self.refuse(404, "Only model calls are forwarded.")

    def _forward(
        self, url: str, headers: Mapping[str, str], body: bytes, grant: Grant, log: CallLog, call: OpenCall
    ) -> None:
        try:
            self._sent = self.server.upstream.authorised(url, headers, body)
        except NotSigned as error:
            grant.tab.waive(self._unpaid)
            status = 503 if error.is_temporary else 401
            log.fail(call, Failure(Trouble.ERROR, str(error), status))
            return self.refuse(status, "The proxy has no credentials for this call.")
        try:
            with self.server.pool.request(
                "POST", url, body, headers=self._sent, preload_content=False, redirect=False, retries=False
            ) as reply:
                if reply.status < 300:
                    return self._relay(reply, grant, log, call)
                grant.tab.waive(self._unpaid)
                return self._relay_error(reply, log, call)
        except urllib3.exceptions.HTTPError as error:
            grant.tab.waive(self._unpaid)
            failure = connection_failure(error)
            log.fail(call, failure)
            return self.refuse(502, failure.message)

    def _relay_error(self, reply: urllib3.BaseHTTPResponse, log: CallLog, call: OpenCall) -> None:
        text = self._without_secrets(reply.read(CHUNK_BYTES))
        failure = refusal(reply.status, reply.headers, text)
        log.fail(call, failure)
        if failure.is_too_long_a_wait:  # Codex would sleep until the attempt's time is up
            self.refuse(400, failure.message)
            return
        self._start_reply(reply)
        self._send_chunk(text)
        self.wfile.write(LAST_CHUNK)

    def _relay(self, reply: urllib3.BaseHTTPResponse, grant: Grant, log: CallLog, call: OpenCall) -> None:
        watcher = self.server.upstream.watcher(reply.headers.get("content-type", ""))
        self._unpaid.counter = watcher.counter
        broke_off = False
        self._start_reply(reply)
        try:
            while grant.token in self.server.grants and (chunk := reply.read1(CHUNK_BYTES)):
                if watcher.feed(chunk):
                    call.last_progress = time.monotonic()
                # The agent may end as soon as it has this chunk, so the log and tab have to know first.
                self._record(watcher, log, call)
                if watcher.saw_last_event or watcher.is_a_refusal:
                    self._settle(watcher, grant.tab)
                if watcher.failure and watcher.failure.is_too_long_a_wait:
                    broke_off = True  # so that the agent does not sleep, but calls again and is refused
                    break
                if watcher.failure:
                    chunk = self._without_secrets(chunk)
                self._send_chunk(chunk)
        except urllib3.exceptions.HTTPError:
            broke_off = True
        finally:  # also if the agent has hung up
            watcher.end()
            self._settle(watcher, grant.tab)
        self._record(watcher, log, call)
        if broke_off:
            self.close_connection = True  # with no last chunk, the agent sees that the reply broke off
        else:
            self.wfile.write(LAST_CHUNK)

    def _record(self, watcher: ReplyWatcher, log: CallLog, call: OpenCall) -> None:
        if failure := watcher.failure:
            message = self._without_secrets(failure.message.encode(errors="replace"))
            log.fail(call, replace(failure, message=message.decode()))
        elif watcher.is_complete:
            self.server.has_been_answered = True
            log.succeed(call, watcher.tokens)

    def _settle(self, watcher: ReplyWatcher, tab: Tab) -> None:
        if watcher.is_a_refusal:
            tab.waive(self._unpaid)
        else:
            tab.charge(self._unpaid)

    def _without_secrets(self, text: bytes) -> bytes:
        return self.server.upstream.without_secrets(text, self._sent)

    def _start_reply(self, reply: urllib3.BaseHTTPResponse) -> None:
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            if name.lower().startswith(RETURNED_HEADERS):
                self.send_header(name, value)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()

    def _send_chunk(self, chunk: bytes) -> None:
        if chunk:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
