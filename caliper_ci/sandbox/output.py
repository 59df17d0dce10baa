"""Takes a command's output in bounded memory, however much there is."""

import re
from collections.abc import Callable

POLL_SECONDS = 0.05
REPLY_SECONDS = 20
CHUNK_BYTES = 256 * 1024
MAX_OUTPUT_BYTES = 1024**3
"""A command that prints more is a runaway, and is ended as if out of time."""
LINE_END_BYTES = 1024 * 1024
UNFINISHED_ESCAPE = re.compile(rb"\\+(u[0-9a-fA-F]{0,3})?\Z")


class Output:
    """Keeps the last `limit` bytes, or hands whole lines to `on_line`, which can say that it has `enough`."""

    def __init__(self, limit: int, on_line: Callable[[str], bool | None] | None = None) -> None:
        self.size = 0
        self.enough = False
        self._limit = limit
        self._on_line = on_line
        self._buffer = bytearray()
        self._start_of_long_line = b""

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self._on_line is None:
            self._buffer += chunk
            del self._buffer[: -self._limit]
            return
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._buffer += end
            self._emit_line()
        self._buffer += rest
        if len(self._buffer) > 2 * LINE_END_BYTES:
            self._start_of_long_line = self._start_of_long_line or bytes(self._buffer[:LINE_END_BYTES])
            del self._buffer[:-LINE_END_BYTES]

    def finish(self) -> bytes:
        if self._on_line and self._buffer:
            self._emit_line()
        return bytes(self._buffer)

    def _emit_line(self) -> None:
        line = bytes(self._buffer)
        if start := self._start_of_long_line:
            # A huge JSON line is nearly always one huge string. Cut between escapes, and it still parses.
            start = start[:-64] + UNFINISHED_ESCAPE.sub(b"", start[-64:])
            line = start + b" [cut] " + line.lstrip(b'\\"')
        self._buffer.clear()
        self._start_of_long_line = b""
        if self._on_line and self._on_line(line.decode(errors="replace")):
            self.enough = True
