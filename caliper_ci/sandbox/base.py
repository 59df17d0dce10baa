"""What every sandbox offers: boxes, and commands that run in them."""

import errno
import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from caliper_ci.model import File
from caliper_ci.network.way_out import WayOut
from caliper_ci.sandbox.archive import pack, unpack
from caliper_ci.system.process import Finished

HOME = "home"
WORK = "home/work"
PYTHON = "python3"
TRANSFER_SECONDS = 60
MAX_READ_BYTES = 16 * 1024 * 1024
LEAST_FREE_BYTES = 1024 * 1024
NOBODY = 65534
ROOT = "/attempt"
"""Where a box that has a file system of its own keeps its files."""


class Isolation(StrEnum):
    """What keeps a box from the rest of the machine. Results store the value."""

    DOCKER = "docker"
    BUBBLEWRAP = "bubblewrap"
    ANOTHER_UID = "another uid"
    NONE = "none"

    @property
    def private_tmp(self) -> bool:
        """Whether each box has a /tmp of its own."""
        return self in (Isolation.DOCKER, Isolation.BUBBLEWRAP)


class BoxBroken(Exception):
    """One box failed. The next may work."""


@dataclass(frozen=True)
class Command:
    """A program to run in a box's working folder, with the box's environment and nothing of ours."""

    argv: Sequence[str]
    timeout: float
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: bytes = b""
    on_line: Callable[[str], bool | None] | None = None
    """This gets each line of output in place of `Finished.stdout`. It returns True to end the command."""
    until: Callable[[], bool] = lambda: False
    """This is polled while the command runs, even in silence. It returns True to end the command."""
    output_limit: int = 8000
    """`Finished` holds this many of the last bytes of each stream."""
    keep_children: bool = False
    """Whether the processes that it starts live until the box closes, as a `setup` hook's server has to."""
    despite_cancel: bool = False

    def is_cancelled(self, stopping: threading.Event) -> bool:
        return stopping.is_set() and not self.despite_cancel


@dataclass
class Box(ABC):
    """One attempt's place to run commands. Paths that callers give are relative to `root`."""

    root: str
    """The box's top folder, as its commands see it."""
    search_path: str
    tool: Callable[[str], list[str]]
    """This returns the command that starts an agent's CLI, or PYTHON, in this box."""
    way_out: WayOut
    stopping: threading.Event

    @abstractmethod
    def run(self, command: Command) -> Finished:
        """Raises BoxBroken, or Cancelled once the run is stopping."""

    def path(self, relative: str) -> str:
        return f"{self.root}/{relative}".rstrip("/")

    # Files move through `tar` inside the box, so a planted symlink leads only where its owner could go.

    def put(self, files: Sequence[File], *, despite_cancel: bool = False) -> None:
        argv = ["tar", "-xf", "-", "-C", self.root]
        finished = self.run(Command(argv, TRANSFER_SECONDS, stdin=pack(files), despite_cancel=despite_cancel))
        if finished.exit_code != 0:
            raise BoxBroken(f"Files could not be put in the sandbox: {finished.message}")

    def remove(self, paths: Iterable[str]) -> None:
        script = "import json, pathlib, sys\n"
        script += "for path in json.load(sys.stdin): pathlib.Path(path).unlink(missing_ok=True)"
        listed = json.dumps([self.path(path) for path in paths]).encode()
        finished = self.run(Command([*self.tool(PYTHON), "-I", "-c", script], TRANSFER_SECONDS, stdin=listed))
        if finished.exit_code != 0:
            raise BoxBroken(f"Files could not be removed from the sandbox: {finished.message}")

    def read(self, folder: str, names: Sequence[str] = (".",)) -> list[File]:
        """Returns the regular files found, by their path within `folder`, up to MAX_READ_BYTES in all."""
        tar = ["tar", "-cf", "-", "-C", self.path(folder), *names]
        argv = ["sh", "-c", f'"$@" 2>/dev/null | head -c {MAX_READ_BYTES}', "sh", *tar]
        return unpack(self.run(Command(argv, TRANSFER_SECONDS, output_limit=MAX_READ_BYTES)).stdout)


class Sandbox(Protocol):
    isolation: Isolation
    notes: Sequence[str]
    """What a report should say about its limits."""

    def open(self, files: Sequence[File]) -> AbstractContextManager[Box]:
        """Opens a new box that holds `files`. Closing it ends every process in it.

        Each of our servers has the same URL inside the box as outside.
        """


def confined(files: Sequence[File]) -> Sequence[File]:
    """Returns a box's first files. We write them from outside, so a path that leaves the box is refused."""
    for file in files:
        if file.path.startswith("/") or ".." in file.path.split("/"):
            raise BoxBroken(f"{file.path} lies outside the sandbox.")
    return files


def check_space(free_bytes: int) -> None:
    """Raises OSError on a full disk, where any command may fail through no fault of the skill."""
    if free_bytes < LEAST_FREE_BYTES:
        raise OSError(errno.ENOSPC, "No space left on the sandbox's disk")


def box_environment(root: str, search_path: str, tmp: str) -> dict[str, str]:
    return {
        "HOME": f"{root}/{HOME}",
        "PATH": search_path,
        "TMPDIR": tmp,
        "XDG_RUNTIME_DIR": tmp,
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "USER": "agent",
        "LOGNAME": "agent",
    }


def passed_variables(names: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that `pass_env` lets into a box: those that are set, and not the box's own."""
    own = box_environment("", "", "")
    return {name: environ[name] for name in names if environ.get(name, "").strip() and name not in own}
