"""A box in a container, whose supervisor we talk to over one attached connection."""

import json
import socket
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import BaseModel, ValidationError

from caliper_ci.errors import Cancelled
from caliper_ci.sandbox.base import WORK, Box, BoxBroken, Command, box_environment, check_space
from caliper_ci.sandbox.output import CHUNK_BYTES, MAX_OUTPUT_BYTES, POLL_SECONDS, REPLY_SECONDS, Output
from caliper_ci.system.process import Finished

CANCELLED_REPLY_SECONDS = 1
FRAME_HEADER = struct.Struct(">BxxxL")
STDOUT = 1


class _Ending(BaseModel):
    """The supervisor's report on a command that has ended. `stderr` is in hexadecimal."""

    exit_code: int | None
    stdout_bytes: int
    stderr: str
    free_bytes: int


@dataclass
class DockerBox(Box):
    connection: socket.socket
    _received: bytearray = field(default_factory=bytearray, repr=False)
    _broken: BoxBroken | None = None

    def run(self, command: Command) -> Finished:
        if command.is_cancelled(self.stopping):
            raise Cancelled
        if self._broken:
            raise self._broken
        output = Output(command.output_limit, command.on_line)
        started = time.monotonic()
        try:
            self._order(command)
            ending = self._follow(command, output)
        except BoxBroken as error:
            self._broken = error
            if self.stopping.is_set():
                raise Cancelled from None
            raise
        if ending.exit_code is None and command.is_cancelled(self.stopping):
            raise Cancelled
        check_space(ending.free_bytes)
        stopped = ending.exit_code is None and output.enough
        stderr = bytes.fromhex(ending.stderr)
        return Finished(ending.exit_code, output.finish(), stderr, time.monotonic() - started, stopped)

    def _order(self, command: Command) -> None:
        """Sends the command. Its environment goes with it, so that `docker inspect` shows no secret."""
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
        """Reads the command's output until it has ended, and stops the command when that is due."""
        deadline = time.monotonic() + command.timeout
        stopped_at = None
        report = bytearray()
        ending = None
        # The engine does not keep the two streams in order, so the ending says how much output to await.
        while not ending or output.size < ending.stdout_bytes:
            for stream, payload in self._frames(report):
                if stream == STDOUT:
                    output.feed(payload)
                    continue
                report += payload
                if report.endswith(b"}\n"):
                    ending = _parse(report)
            now = time.monotonic()
            if stopped_at is None:
                output.enough |= command.until()
                runaway = output.size > MAX_OUTPUT_BYTES
                if output.enough or runaway or command.is_cancelled(self.stopping) or now > deadline:
                    self._send(b"stop\n")
                    stopped_at = now
                continue
            patience = CANCELLED_REPLY_SECONDS if self.stopping.is_set() else REPLY_SECONDS
            if now > stopped_at + patience:
                raise BoxBroken("A command in the sandbox could not be ended.")
        return ending

    def _frames(self, report: bytearray) -> Iterator[tuple[int, bytes]]:
        """Yields the frames that arrive within one poll. The SDK's own reader cannot time out."""
        try:
            self.connection.settimeout(POLL_SECONDS)
            chunk = self.connection.recv(CHUNK_BYTES)
        except TimeoutError:
            return
        except OSError:
            chunk = b""
        if not chunk:
            raise _ended(report)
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
            self.connection.settimeout(REPLY_SECONDS)
            self.connection.sendall(data)
        except OSError:
            raise _ended(bytearray()) from None


def _parse(report: bytearray) -> _Ending:
    try:
        return _Ending.model_validate_json(report.splitlines()[-1])
    except ValidationError:
        raise _ended(report) from None


def _ended(report: bytearray) -> BoxBroken:
    return BoxBroken(f"The sandbox's container ended. {report[-500:].decode(errors='replace')}".strip())
