"""Asks Claude Code's model a question without starting the CLI, which costs as much CPU as an attempt."""

import contextlib
import json
import re
import selectors
import threading
import time
from http.client import HTTPConnection, HTTPException
from typing import NamedTuple
from urllib.parse import urlsplit

from caliper_ci.agents import claude_code
from caliper_ci.agents.base import Call
from caliper_ci.documents.loose_json import json_object, text
from caliper_ci.errors import Cancelled
from caliper_ci.model import Endpoint, Engine
from caliper_ci.proxy.server import KeyProxy
from caliper_ci.sandbox.base import HOME, Command, Sandbox

FULL_NAME = re.compile(r"claude-[a-z]+-\d[\w-]*")
MAX_TOKENS = 16_000
START_SECONDS = 120
POLL_SECONDS = 0.2


class DirectReply(NamedTuple):
    answer: str
    """Empty if there is none. The CLI is then asked, and its rules for faults and retries apply."""
    model: str | None = None
    cost: float | None = None


class DirectJudge:
    """For a Claude Code judge with no effort, whose calls go to a Messages API through the key proxy."""

    def __init__(self, engine: Engine, proxy: KeyProxy, sandbox: Sandbox, stopping: threading.Event) -> None:
        self._engine, self._proxy, self._sandbox, self._stopping = engine, proxy, sandbox, stopping
        self._lock = threading.Lock()
        self._model: str | None = None
        """Empty once it is known that only the CLI gets answers."""

    @property
    def model(self) -> str:
        with self._lock:
            if self._model is None:
                self._model = self._model_of_the_cli()
            return self._model

    def ask(self, prompt: str, seconds: float) -> DirectReply:
        model = self.model
        if not model:
            return DirectReply("")
        request = {
            "model": model,
            "max_tokens": MAX_TOKENS,
            "messages": [{"role": "user", "content": prompt}],
        }
        status, body = 0, b""
        with self._proxy.grant() as grant, contextlib.suppress(OSError, HTTPException):
            status, body = self._post(json.dumps(request).encode(), grant.token, seconds)
        if 400 <= status < 500 and status != 429:  # such as a gateway that serves the CLI alone
            self._model = ""
        reply = json_object(body)
        answer = text(reply.get("content")).strip() if status == 200 else ""
        return DirectReply(answer, text(reply.get("model")) or None, grant.tab.total.dollars)

    def _model_of_the_cli(self) -> str:
        """Only the CLI knows its default model and its aliases. It names the model before its first call."""
        if self._engine.model and FULL_NAME.fullmatch(self._engine.model):
            return self._engine.model
        events = []

        def take(line: str) -> bool:
            events.append(json_object(line))
            return True

        with self._sandbox.open([]) as box:
            call = Call(
                self._engine, "Ready?", Endpoint(self._proxy.url, "none"), box.path(HOME), judging=True
            )
            launch = claude_code.launch(call)
            argv = [*box.tool(claude_code.NAME), *launch.arguments]
            box.run(Command(argv, START_SECONDS, launch.env, launch.stdin.encode(), take))
        model = text(events[0].get("model")) if events else ""
        return model.partition("[")[0]  # `[1m]` asks the CLI for a long context, and is no part of the name

    def _post(self, body: bytes, token: str, seconds: float) -> tuple[int, bytes]:
        headers = {"x-api-key": token, "anthropic-version": "2023-06-01", "content-type": "application/json"}
        deadline = time.monotonic() + seconds
        with contextlib.closing(
            HTTPConnection(urlsplit(self._proxy.url).netloc, timeout=seconds)
        ) as connection:
            connection.request("POST", "/v1/messages", body, headers)
            with selectors.DefaultSelector() as selector:
                selector.register(connection.sock, selectors.EVENT_READ)
                while not selector.select(POLL_SECONDS):
                    if self._stopping.is_set():
                        raise Cancelled
                    if time.monotonic() > deadline:
                        raise TimeoutError
            response = connection.getresponse()
            return response.status, response.read()
