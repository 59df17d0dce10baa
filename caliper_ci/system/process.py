"""The one way to start, bound and kill a process."""

import contextlib
import os
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, Popen, TimeoutExpired

Process = Popen[bytes]


@dataclass(frozen=True)
class Finished:
    exit_code: int | None
    """This is None if we ended the process: it ran out of time, or was `stopped`."""
    stdout: bytes = b""
    stderr: bytes = b""
    seconds: float = 0.0
    stopped: bool = False
    """Whether we ended it early because we had seen enough."""

    @property
    def timed_out(self) -> bool:
        return self.exit_code is None and not self.stopped

    @property
    def message(self) -> str:
        """Both output streams as text, for an error message."""
        return (self.stdout + b"\n" + self.stderr).decode(errors="replace").strip()


def spawn(
    argv: Sequence[str], *, env: Mapping[str, str] | None = None, cwd: Path | None = None, stdin: int = PIPE
) -> Process:
    """Starts a process on pipes, in a session of its own so that a terminal's Ctrl-C reaches only us."""
    return Popen(argv, stdin=stdin, stdout=PIPE, stderr=PIPE, env=env, cwd=cwd, start_new_session=True)


def run(
    argv: Sequence[str],
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: bytes = b"",
) -> Finished:
    """Runs a trusted tool to its end. Raises OSError if it cannot start."""
    process = spawn(argv, env=env, cwd=cwd)
    try:
        stdout, stderr = process.communicate(stdin, timeout)
    except TimeoutExpired:
        return Finished(None, stderr=f"{argv[0]} did not finish in {timeout:g} s".encode())
    finally:
        end(process)
    return Finished(process.returncode, stdout, stderr)


def errors_so_far(process: Process) -> str:
    """The start of what a spawned process has written to standard error. Does not wait for more."""
    assert process.stderr
    os.set_blocking(process.stderr.fileno(), False)
    return (process.stderr.read(500) or b"").decode(errors="replace")


def end(process: Process) -> None:
    """Kills a spawned process with its group, and releases its pipes."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
        with contextlib.suppress(OSError):
            pipe.close()
