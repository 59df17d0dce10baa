"""A box on this machine: one shell inside the isolation, which starts each command.

Commands thus share one set of namespaces, and a `cleanup` hook can stop what `setup` started.
Output goes to files, so a leftover child that holds it open delays nothing.
"""

import contextlib
import os
import secrets
import select
import shlex
import shutil
import socket
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from caliper_ci.errors import Cancelled
from caliper_ci.sandbox.base import LEAST_FREE_BYTES, WORK, Box, BoxBroken, Command, check_space
from caliper_ci.sandbox.output import CHUNK_BYTES, MAX_OUTPUT_BYTES, POLL_SECONDS, REPLY_SECONDS, Output
from caliper_ci.sandbox.processes import end_all, with_descendants
from caliper_ci.system.process import Finished, Process, errors_so_far


@dataclass(frozen=True)
class Folders:
    """One box's folders on the host."""

    root: Path
    io: Path
    tmp: Path

    def hand_to(self, uid: int) -> None:
        for top in (self.root, self.tmp):
            for folder, _, files in os.walk(top):
                os.chown(folder, uid, uid)
                for name in files:
                    os.chown(os.path.join(folder, name), uid, uid)


@dataclass(frozen=True)
class StartedShell:
    """A box's shell, as an isolation has started it. `root` and `io` are paths as the shell sees them."""

    process: Process
    root: str
    io: str
    uid: int | None
    members: Callable[[], set[int]]
    """This returns the id of every live process in the box."""
    listen: Callable[[], list[socket.socket]] | None = None
    """This opens the doors, if the box has a network of its own. Call it once the shell has answered."""


@dataclass
class LocalBox(Box):
    shell: StartedShell
    io_folder: Path

    def __post_init__(self) -> None:
        assert self.shell.process.stdin
        assert self.shell.process.stdout
        self._orders = self.shell.process.stdin
        self._replies = self.shell.process.stdout.fileno()
        self._poll = select.poll()
        self._poll.register(self._replies, select.POLLIN)
        # The trap lets the shell outlive a hook's `kill 0`.
        self._order("trap : TERM INT HUP; echo 0")
        if self._reply(REPLY_SECONDS) is None:
            raise BoxBroken("The sandbox did not start.")
        self._own_processes = self.shell.members()
        self._kept_processes: set[int] = set()

    def run(self, command: Command) -> Finished:
        if command.is_cancelled(self.stopping):
            raise Cancelled
        self._least_free = LEAST_FREE_BYTES  # a tool that fills the disk may clean up before it ends
        name = secrets.token_hex(8)
        with (
            self._io_file(f"{name}.in") as stdin,
            self._io_file(f"{name}.out") as stdout,
            self._io_file(f"{name}.err") as stderr,
        ):
            stdin.write(command.stdin)
            stdin.flush()
            started = time.monotonic()
            self._order(self._shell_line(command, name))
            output = Output(command.output_limit, command.on_line)
            exit_code = self._follow(command, started + command.timeout, stdout, stderr, output)
            seconds = time.monotonic() - started
            if command.keep_children and exit_code is not None:
                self._kept_processes = self.shell.members() - self._own_processes
            else:
                self._end_leftovers(await_shell=exit_code is None)
            if exit_code is None and command.is_cancelled(self.stopping):
                raise Cancelled
            check_space(min(self._least_free, shutil.disk_usage(self.io_folder).free))
            _drain(stdout, output)
            stderr.seek(max(0, _size(stderr) - command.output_limit))
            stopped = exit_code is None and output.enough
            return Finished(exit_code, output.finish(), stderr.read(command.output_limit), seconds, stopped)

    def _shell_line(self, command: Command, name: str) -> str:
        """Returns the line that runs the command on its three files and then prints its exit code."""
        env = {**command.env, **self.way_out.layout.environment}
        exports = "".join(f"export {key}={shlex.quote(value)}; " for key, value in env.items())
        start = f"cd {shlex.quote(self.path(WORK))} || exit 126; {exports}exec {shlex.join(command.argv)}"
        io = shlex.quote(f"{self.shell.io}/{name}")
        return f"({start}) <{io}.in >>{io}.out 2>>{io}.err; echo $?"

    def _follow(
        self, command: Command, deadline: float, stdout: BinaryIO, stderr: BinaryIO, output: Output
    ) -> int | None:
        """Returns the command's exit code, or None once the command has to be ended."""
        while (exit_code := self._reply(POLL_SECONDS)) is None:
            _drain(stdout, output)
            output.enough |= command.until()
            self._least_free = min(self._least_free, shutil.disk_usage(self.io_folder).free)
            runaway = _size(stdout) + _size(stderr) > MAX_OUTPUT_BYTES
            cancelled = command.is_cancelled(self.stopping)
            if output.enough or runaway or cancelled or time.monotonic() > deadline:
                break
        return exit_code

    def _leftovers(self) -> set[int]:
        return self.shell.members() - self._own_processes - with_descendants(self._kept_processes)

    def _end_leftovers(self, *, await_shell: bool) -> None:
        deadline = time.monotonic() + REPLY_SECONDS
        while True:
            end_all(self._leftovers)
            # A command that had not yet started when we looked is caught on the next round.
            if not await_shell or self._reply(POLL_SECONDS) is not None:
                return
            if time.monotonic() > deadline:
                raise BoxBroken("A command in the sandbox could not be ended.")

    def _order(self, line: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # the reply that never comes tells why
            self._orders.write(line.encode(errors="replace") + b"\n")
            self._orders.flush()

    def _reply(self, seconds: float) -> int | None:
        if not self._poll.poll(seconds * 1000):
            return None
        reply = os.read(self._replies, 64).strip()
        if not reply.isdigit():
            raise BoxBroken(f"The sandbox's shell ended. {errors_so_far(self.shell.process)}".strip())
        return int(reply)

    @contextlib.contextmanager
    def _io_file(self, name: str) -> Iterator[BinaryIO]:
        """Gives a new file that we use only through its descriptor, so that the box cannot swap in a link."""
        path = self.io_folder / name
        try:
            with path.open("x+b") as file:
                if self.shell.uid is not None:
                    os.fchown(file.fileno(), self.shell.uid, self.shell.uid)
                yield file
        finally:
            with contextlib.suppress(OSError):
                path.unlink()


def _size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _drain(file: BinaryIO, output: Output) -> None:
    """Read what is there now, and no more: the writer may be faster than we are."""
    remaining = min(_size(file), MAX_OUTPUT_BYTES) - output.size
    while remaining > 0 and (chunk := file.read(min(remaining, CHUNK_BYTES))):
        output.feed(chunk)
        remaining -= len(chunk)
