"""Serves the scripted model."""

import json
import random
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler
from typing import Any

from caliper_ci.model import SCRIPTED_MODEL
from caliper_ci.proxy.clouds import CLOUDS
from caliper_ci.proxy.upstream import PROVIDERS
from caliper_ci.rehearsal import anthropic_messages, openai_chat, openai_responses
from caliper_ci.rehearsal.dialects import express, understand
from caliper_ci.rehearsal.script import next_reply
from caliper_ci.system.loopback import LoopbackServer

FORMATS = {
    "/v1/messages": (anthropic_messages.read_request, anthropic_messages.write_reply),
    "/v1/chat/completions": (openai_chat.read_request, openai_chat.write_reply),
    "/v1/responses": (openai_responses.read_request, openai_responses.write_reply),
}


class Outage(Exception):
    """This request is one of those that fail."""


class RehearsalServer(LoopbackServer):
    model = SCRIPTED_MODEL

    def __init__(
        self,
        *,
        flakiness: float = 0.0,
        outages: float = 0.0,
        outage_status: int = 529,
        key: str | None = None,
        seed: int = 0,
    ) -> None:
        """`flakiness` is the share of attempts that ignore their skill, `outages` of requests that fail.

        With a `key`, any other is rejected.
        """
        self.flakiness, self.outages, self.outage_status, self.key = flakiness, outages, outage_status, key
        self.rng = random.Random(seed)
        super().__init__(_Handler)

    def environment(self, environ: Mapping[str, str]) -> dict[str, str]:
        """`environ`, with every provider's key and address replaced by this server's."""
        changed = {k: v for k, v in environ.items() if k not in {cloud.switch for cloud in CLOUDS}}
        for provider in PROVIDERS.values():
            for variable in (*provider.key_variables, provider.headers_variable):
                changed.pop(variable, None)
            changed[provider.usual_key] = self.key or "rehearsal-needs-no-key"
            changed[provider.url_variable] = self.url + provider.url_includes
        return changed

    def reply_to(self, path: str, request: dict[str, Any]) -> tuple[str, bytes]:
        """The content type and the body."""
        if self.outages and self.rng.random() < self.outages:
            raise Outage
        read_request, write_reply = FORMATS[path]
        exchange = read_request(request)
        reply = next_reply(understand(exchange), slips=lambda: self.rng.random() < self.flakiness)
        return write_reply(express(reply, exchange), request, self.model)


class _Handler(BaseHTTPRequestHandler):
    server: RehearsalServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        server = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        key = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        if server.key not in (None, key):
            return self._fail(401, "authentication_error", "invalid x-api-key")
        path = self.path.partition("?")[0]
        if path not in FORMATS:
            return self._fail(404, "not_found_error", "The rehearsal model has no such route.")
        try:
            return self._send(200, *server.reply_to(path, json.loads(body)))
        except Outage:
            return self._fail(server.outage_status, "api_error", "A scripted outage.")
        except (ValueError, LookupError, TypeError, AttributeError):
            return self._fail(400, "invalid_request_error", f"This is no request for {path}.")

    def _fail(self, status: int, kind: str, message: str) -> None:
        error = {"type": "error", "error": {"type": kind, "message": message}}
        self._send(status, "application/json", json.dumps(error).encode())

    def _send(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not logged."""
