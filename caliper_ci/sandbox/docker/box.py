"""A box in a container, whose supervisor we talk to over one attached connection."""

import json
import socket
import struct
import threading
import time
from collections.abc import Iterator, Mapping, Sequence

from pydantic import BaseModel, ValidationError

from caliper_ci.errors import Cancelled
from caliper_ci.network.way_out import WayOut
from caliper_ci.sandbox.base import ROOT, WORK, Box, BoxBroken, Command, box_environment, check_space
from caliper_ci.sandbox.output import MAX_OUTPUT_BYTES, Output
from caliper_ci.system.process import Finished

POLL_SECONDS = 0.05
REPLY_SECONDS = 20
CANCELLED_REPLY_SECONDS = 1
CHUNK_BYTES = 256 * 1024
FRAME_HEADER = struct.Struct(">BxxxL")
STDOUT = 1


class _Ending(BaseModel):
    exit_code: int | None
    stdout_bytes: int
    stderr: str
    free_bytes: int


class DockerBox(Box):
    root = ROOT

    def __init__(
        self,
        connection: socket.socket,
        search_path: str,
        tools: Mapping[str, Sequence[str]],
        way_out: WayOut,
        stopping: threading.Event,
    ) -> None:
        self.search_path, self.way_out = search_path, way_out
        self._connection, self._tools, self._stopping = connection, tools, stopping
        self._received = bytearray()
        self._broken: BoxBroken | None = None

    def tool(self, name: str) -> list[str]:
        return list(self._tools[name])

    def run(self, command: Command) -> Finished:
        if command.is_cancelled(self._stopping):
            raise Cancelled
        if self._broken:
            raise self._broken
        output, started = Output(command.output_limit, command.on_line), time.monotonic()
        try:
            self._order(command)
            ending = self._follow(command, output)
        except BoxBroken as error:
            self._broken = error
            if self._stopping.is_set():
                raise Cancelled from None
            raise
        if ending.exit_code is None and command.is_cancelled(self._stopping):
            raise Cancelled
        check_space(ending.free_bytes)
        stopped = ending.exit_code is None and output.enough
        stderr = bytes.fromhex(ending.stderr)
        return Finished(ending.exit_code, output.finish(), stderr, time.monotonic() - started, stopped)

    def _order(self, command: Command) -> None:
        """The environment goes this way, so that `docker inspect` shows no secret."""
        usual = box_environment(self.root, self.search_path, "/tmp")
        order = {
            "argv": list(command.argv),
            "env": {**usual, **command.env, **self.way_out.layout.environment},
            "cwd": self.path(WORK),
            "stdin_bytes": len(command.stdin),
            "keep_children": command.keep_children,
            "output_limit": command.output_limit,
        }
        self._send(json.dumps(order).encode() + b"\n" + command.stdin)

    def _follow(self, command: Command, output: Output) -> _Ending:
        """The engine does not keep the two streams in order, so the ending says how much output to await."""
        deadline, stopped_at = time.monotonic() + command.timeout, None
        said, ending = bytearray(), None
        while not ending or output.size < ending.stdout_bytes:
            for stream, payload in self._frames(last_words=said):
                if stream == STDOUT:
                    output.feed(payload)
                    continue
                said += payload
                if said.endswith(b"}\n"):
                    ending = _parse(said)
            now, cancelled = time.monotonic(), command.is_cancelled(self._stopping)
            if stopped_at is None:
                output.enough |= bool(command.until and command.until())
                if output.enough or output.size > MAX_OUTPUT_BYTES or cancelled or now > deadline:
                    self._send(b"stop\n")
                    stopped_at = now
            elif now > stopped_at + (CANCELLED_REPLY_SECONDS if self._stopping.is_set() else REPLY_SECONDS):
                raise BoxBroken("A command in the sandbox could not be ended.")
        return ending

    def _frames(self, last_words: bytearray) -> Iterator[tuple[int, bytes]]:
        """What arrives within one poll. The SDK's own reader cannot time out."""
        try:
            self._connection.settimeout(POLL_SECONDS)
            chunk = self._connection.recv(CHUNK_BYTES)
        except TimeoutError:
            return
        except OSError:
            chunk = b""
        if not chunk:
            raise _ended(last_words)
        self._received += chunk
        while len(self._received) >= FRAME_HEADER.size:
            stream, length = FRAME_HEADER.unpack_from(self._received)
            end = FRAME_HEADER.size + length
            if len(self._received) < end:
                return
            payload = bytes(self._received[FRAME_HEADER.size : end])
            del self._received[:end]
            yield stream, payload

    def _send(self, data: bytes) -> None:
        try:
            self._connection.settimeout(REPLY_SECONDS)
            self._connection.sendall(data)
        except OSError:
            raise _ended(bytearray()) from None


def _parse(said: bytearray) -> _Ending:
    try:
        return _Ending.model_validate_json(said.splitlines()[-1])
    except ValidationError:
        raise _ended(said) from None


def _ended(last_words: bytearray) -> BoxBroken:
    return BoxBroken(f"The sandbox's container ended. {last_words[-500:].decode(errors='replace')}".strip())
