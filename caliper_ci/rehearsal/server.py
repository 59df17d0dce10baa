"""Serves the scripted model over HTTP, in the three wire formats."""

import json
import random
from collections.abc import Mapping
from typing import Any

from caliper_ci.model import SCRIPTED_MODEL
from caliper_ci.proxy.server import ModelApiHandler
from caliper_ci.proxy.upstream import PROVIDERS
from caliper_ci.rehearsal.dialects import express, understand
from caliper_ci.rehearsal.script import Conversation, Reply, next_reply
from caliper_ci.rehearsal.wire import FORMATS
from caliper_ci.runner.access import without_other_services
from caliper_ci.runner.rehearsal_notice import REHEARSING
from caliper_ci.system.loopback import LoopbackServer


class Outage(Exception):
    """The request was picked to fail."""


class RehearsalServer(LoopbackServer):
    model = SCRIPTED_MODEL
    outages = 0.0
    """The share of requests that fail, with `outage_status`."""
    outage_status = 529

    def __init__(self, *, flakiness: float = 0.0, key: str | None = None, seed: int = 0) -> None:
        """`flakiness` is the share of attempts that ignore their skill. With a `key`, no other works."""
        self.flakiness, self.key = flakiness, key
        self.rng = random.Random(seed)
        super().__init__(_Handler)

    def environment(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Returns `environ` with every provider's key and address replaced by this server's."""
        changed = without_other_services(environ)
        changed.pop(REHEARSING, None)  # a server that takes over from a rehearsal's may run no command
        for provider in PROVIDERS.values():
            for variable in (*provider.key_variables, *provider.account_variables, provider.headers_variable):
                changed.pop(variable, None)
            changed[provider.usual_key] = self.key or "rehearsal-needs-no-key"
            changed[provider.url_variable] = self.url + provider.url_includes
        return changed

    def reply_to(self, path: str, request: dict[str, Any]) -> tuple[str, bytes]:
        """Returns the reply's content type and body."""
        if self.outages and self.rng.random() < self.outages:
            raise Outage
        read_request, write_reply = FORMATS[path]
        exchange = read_request(request)
        return write_reply(express(self.decide(understand(exchange)), exchange), request, self.model)

    def decide(self, conversation: Conversation) -> Reply:
        return next_reply(conversation, ignores_skill=lambda: self.rng.random() < self.flakiness)


class _Handler(ModelApiHandler):
    server: RehearsalServer

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.server.key not in (None, self.key):
            return self.refuse(401, "invalid x-api-key", "authentication_error")
        path = self.path.partition("?")[0]
        if path not in FORMATS:
            return self.refuse(404, "The rehearsal model has no such route.", "not_found_error")
        try:
            return self.send_whole(200, *self.server.reply_to(path, json.loads(body)))
        except Outage:
            return self.refuse(self.server.outage_status, "A scripted outage.", "api_error")
        except (ValueError, LookupError, TypeError, AttributeError):
            return self.refuse(400, f"This is no request for {path}.", "invalid_request_error")
