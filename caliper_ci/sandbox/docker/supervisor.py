"""A container's first process. It runs commands for `box.py`, and offers our Unix sockets on loopback.

This source is passed to the image's own `python3 -c`, so it needs only the standard library of Python 3.9.
Orders come on stdin, as a line of JSON and then the command's input. The command's output goes to stdout,
and a line of JSON about its end to stderr. When stdin closes or the lifetime is over, so is the container.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import json
import os
import queue
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from threading import Event, Thread

PR_SET_DUMPABLE = 4
F_GETPIPE_SZ = 1032
CHUNK_BYTES = 64 * 1024
ENDING_SECONDS = 3


def in_background(function: Callable[..., object], *arguments: object) -> None:
    with contextlib.suppress(RuntimeError):  # the attempt has used up its processes
        Thread(target=function, args=arguments, daemon=True).start()


def relay(listener: socket.socket, path: str) -> None:
    while True:
        with contextlib.suppress(OSError):
            client, _ = listener.accept()
            server = socket.socket(socket.AF_UNIX)
            server.connect(path)
            in_background(copy, client, server)
            in_background(copy, server, client)


def copy(source: socket.socket, target: socket.socket) -> None:
    """Relays one direction. Its end leaves the other open, since a client may stop sending and then read."""
    try:
        while chunk := source.recv(CHUNK_BYTES):
            target.sendall(chunk)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        for connection in (source, target):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


def live_processes(kept: set[int]) -> set[int]:
    """Returns every process of the attempt, except the `kept` ones and their descendants."""
    parents = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            state, parent = file.read().rpartition(b")")[2].split()[:2]
            if state != b"Z" and name != "1":
                parents[int(name)] = int(parent)
    spared = set(kept)
    while more := {pid for pid, parent_pid in parents.items() if parent_pid in spared} - spared:
        spared |= more
    return parents.keys() - spared


def end_all(kept: set[int]) -> None:
    deadline = time.monotonic() + ENDING_SECONDS
    while (found := live_processes(kept)) and time.monotonic() < deadline:
        for pid in sorted(found):  # parents first, or an agent could answer once its tool is killed
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)


class Run:
    """One command, from its order to its end."""

    def __init__(self, line: bytes) -> None:
        self.order = json.loads(line)
        self.stop = Event()
        self.stdin = os.memfd_create("stdin")
        with open(self.stdin, "wb", closefd=False) as file:
            file.write(sys.stdin.buffer.read(self.order["stdin_bytes"]))
            file.seek(0)
        self.stdout_bytes = 0
        self.stderr = b""
        self.least_free = shutil.disk_usage("/").free

    def finish(self, kept: set[int]) -> int | None:
        """Runs the command and returns its exit code. `kept` holds the processes that are to live on."""
        try:
            child = subprocess.Popen(
                self.order["argv"],
                env={**os.environ, **self.order["env"]},
                cwd=self.order["cwd"],
                stdin=self.stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self.stderr = str(error).encode(errors="replace")
            return 127
        finally:
            os.close(self.stdin)
        assert child.stdout
        assert child.stderr
        pipes = {child.stdout.fileno(): self.send, child.stderr.fileno(): self.keep}
        while not self.stop.is_set() and not reap(child):
            pump(pipes, 0.05 if pipes else 0.002)
            # A tool that fills the disk may clean up before it ends.
            self.least_free = min(self.least_free, shutil.disk_usage("/").free)
        exit_code = child.returncode
        if self.order["keep_children"] and exit_code is not None:
            kept |= live_processes(set())
        else:
            end_all(kept)
            reap(child)
        pump(pipes, 0)
        # A child that lives on must neither block nor die when it next prints.
        in_background(discard, child, list(pipes))
        if exit_code is not None and exit_code < 0:  # a signal ended it
            return 128 - exit_code
        return exit_code

    def send(self, chunk: bytes, /) -> None:
        self.stdout_bytes += len(chunk)
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()

    def keep(self, chunk: bytes, /) -> None:
        self.stderr = (self.stderr + chunk)[-self.order["output_limit"] :]


def pump(pipes: dict[int, Callable[[bytes], None]], seconds: float) -> None:
    """Empties each pipe once, and forgets those that have closed."""
    for pipe in select.select(list(pipes), [], [], seconds)[0]:
        if chunk := os.read(pipe, fcntl.fcntl(pipe, F_GETPIPE_SZ)):
            pipes[pipe](chunk)
        else:
            del pipes[pipe]


def discard(child: subprocess.Popen[bytes], descriptors: list[int]) -> None:
    pipes: dict[int, Callable[[bytes], None]] = dict.fromkeys(descriptors, lambda _: None)
    with child:
        while pipes:
            pump(pipes, 60)


def reap(child: subprocess.Popen[bytes]) -> bool:
    """Collects orphans too, as a first process has to. Returns whether `child` has ended."""
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child.pid:
                child.returncode = os.waitstatus_to_exitcode(ended[1])
    return child.returncode is not None


def take_orders(runs: queue.SimpleQueue[Run]) -> None:
    run = None
    try:
        for line in sys.stdin.buffer:
            if line != b"stop\n":
                run = Run(line)
                runs.put(run)
            elif run:
                run.stop.set()
    finally:
        os._exit(0)


def expire(seconds: float) -> None:
    time.sleep(seconds)
    os._exit(0)


def main(lifetime: str, *relays: str) -> None:
    # The attempt has our uid. This keeps it out of our memory and pipes, and a container's first
    # process gets only those signals that it handles.
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    in_background(expire, float(lifetime))
    for address, port, path in (entry.split(":", 2) for entry in relays):
        listener = socket.create_server((address, int(port)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        in_background(relay, listener, path)
    runs: queue.SimpleQueue[Run] = queue.SimpleQueue()
    in_background(take_orders, runs)
    kept: set[int] = set()
    while run := runs.get():
        exit_code = run.finish(kept)
        ending = {
            "exit_code": exit_code,
            "stdout_bytes": run.stdout_bytes,
            "stderr": run.stderr.hex(),
            "free_bytes": min(run.least_free, shutil.disk_usage("/").free),
        }
        print(json.dumps(ending), file=sys.stderr, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
