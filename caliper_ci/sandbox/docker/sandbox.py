"""A container for each box: unprivileged, limited, and gone when the box closes or we die."""

import contextlib
import os
import secrets
import shlex
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caliper_ci.config import Config
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.model import File
from caliper_ci.network.layout import LOOPBACK, Layout
from caliper_ci.network.way_out import WayOut
from caliper_ci.sandbox.archive import pack
from caliper_ci.sandbox.base import NOBODY, PYTHON, ROOT, WORK, Box, BoxBroken, Command, Isolation, confined
from caliper_ci.sandbox.docker.box import DockerBox
from caliper_ci.sandbox.docker.engine import DockerEngine
from caliper_ci.sandbox.docker.image import find_image, search_path_of, with_packages
from caliper_ci.sandbox.docker.mounts import Shared, from_own_container, from_this_machine
from caliper_ci.sandbox.exposure import DEFAULT_ENGINE, sockets_volume
from caliper_ci.sandbox.output import REPLY_SECONDS
from caliper_ci.system.loopback import BACKLOG

MEMORY_BYTES = 4 * 1024**3
CPUS = 2
PROCESSES = 1024
HOSTNAME = "sandbox"
SETTINGS = {"user": f"{NOBODY}:{NOBODY}", "stdin_open": True, "working_dir": "/", "hostname": HOSTNAME}
SECONDS_BEYOND_TIMEOUT = 3600
"""A container may outlive the agent's timeout by this much, for hooks, asserts and the judge."""


@dataclass
class DockerSandbox:
    engine: DockerEngine
    image: str
    search_path: str
    shared: Shared
    sockets: Path
    """The folder that `shared.sockets` shows. Boxes cannot list it, so each knows only its own names."""
    network: Layout
    lifetime: float
    stopping: threading.Event
    notes: Sequence[str] = ()
    isolation: Isolation = Isolation.DOCKER

    def try_out(self) -> None:
        """Checks that a box has its tools and sockets, or every attempt would fail, and misleadingly."""
        names = self._socket_names()
        tests = [f"test -x {shlex.quote(path)}" for path in self.shared.tools.values()]
        tests += [f"test -S {self.shared.sockets}/{name}" for name in names]
        script = "\n".join(["command -v tar", *tests])
        with self.open([], names) as box:
            finished = box.run(Command(["sh", "-exc", script], REPLY_SECONDS))
        if finished.exit_code != 0:
            failed = finished.message.rpartition("\n")[2].removeprefix("+ ")
            raise BoxBroken(f"This fails in its container: {failed}.")

    def _socket_names(self) -> list[str]:
        return [secrets.token_hex(8) for _ in self.network.doors]

    @contextlib.contextmanager
    def open(self, files: Sequence[File], socket_names: Sequence[str] = ()) -> Iterator[Box]:
        socket_names = socket_names or self._socket_names()
        top = ROOT.lstrip("/")
        files = [File(f"{top}/{file.path}", file.content, file.executable) for file in confined(files)]
        archive = pack(files, folder=f"{top}/{WORK}", owner=NOBODY)
        engine = self.engine
        way_out = WayOut(self.network)
        with contextlib.ExitStack() as stack:
            listeners = [stack.enter_context(_listening(self.sockets / name)) for name in socket_names]
            stack.enter_context(way_out.serving(listeners))
            with engine.errors():
                container = engine.container(self.image, self._argv(socket_names), self._host(), **SETTINGS)
                name = stack.enter_context(container)
                engine.api.put_archive(name, "/", archive)
                connection = stack.enter_context(engine.attached(name))
                engine.api.start(name)
            try:
                yield DockerBox(ROOT, self.search_path, self._tool, way_out, self.stopping, connection)
            except BoxBroken:
                with engine.errors():  # a dead engine ends the run, and not only this box
                    engine.api.ping()
                raise

    def _tool(self, name: str) -> list[str]:
        return [self.shared.tools.get(name, name)]  # PYTHON is the image's own

    def _argv(self, socket_names: Sequence[str]) -> list[str]:
        source = Path(__file__).with_name("supervisor.py").read_text(encoding="utf-8")
        doors = zip(self.network.doors, socket_names, strict=True)
        relays = [f"{door.address}:{door.port}:{self.shared.sockets}/{name}" for door, name in doors]
        return [PYTHON, "-I", "-S", "-c", source, str(self.lifetime), *relays]

    def _host(self) -> dict[str, Any]:
        info = self.engine.info
        return {
            "mounts": self.shared.mounts,
            "network_mode": self.engine.network if self.network.is_open else "none",
            "extra_hosts": {HOSTNAME: LOOPBACK, **self.network.aliases},
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
            "mem_limit": MEMORY_BYTES,
            "memswap_limit": MEMORY_BYTES,
            "pids_limit": PROCESSES,
            # An engine ignores the other limits where it lacks them, but refuses this one.
            "nano_cpus": min(CPUS, info["NCPU"]) * 10**9 if info.get("CpuCfsQuota") else None,
            "init": False,
            "auto_remove": True,
            "log_config": {"type": "none"},
        }


@contextlib.contextmanager
def _listening(path: Path) -> Iterator[socket.socket]:
    with socket.create_server(os.fspath(path), family=socket.AF_UNIX, backlog=BACKLOG) as listener:
        try:
            path.chmod(0o666)
            yield listener
        finally:
            path.unlink(missing_ok=True)


@contextlib.contextmanager
def open_docker(
    config: Config,
    programs: Mapping[str, Path],
    network: Layout,
    hidden: Sequence[Path],
    environ: Mapping[str, str],
    stopping: threading.Event,
    say: Callable[[str], None],
) -> Iterator[DockerSandbox]:
    with contextlib.ExitStack() as stack:
        engine = DockerEngine(environ.get("DOCKER_HOST") or DEFAULT_ENGINE)
        stack.callback(engine.close)
        volume = sockets_volume(environ)
        # Not TMPDIR: a socket's path may be only about 100 bytes long.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="caliper-ci-", dir=volume or "/tmp"))
        sockets = Path(folder)
        sockets.chmod(0o711)
        try:
            with engine.errors():
                if volume:
                    shared = from_own_container(engine, programs, sockets)
                else:
                    shared = from_this_machine(programs, sockets, hidden, environ.get("PATH", ""))
                image = find_image(engine, config.sandbox_image, shared.own_image, say)
                image = with_packages(engine, image, config.sandbox_packages, say)
                search_path = search_path_of(engine, image)
            lifetime = config.timeout + SECONDS_BEYOND_TIMEOUT
            sandbox = DockerSandbox(engine, image, search_path, shared, sockets, network, lifetime, stopping)
            sandbox.notes = list(_shortcomings(engine, network))
            sandbox.try_out()
        except BoxBroken as error:
            fix = (
                "It needs a Linux engine that shares this machine's files, an agent that any user may run, "
                "and an image with sh, tar and Python 3.9 or later."
            )
            raise CannotMeasure(Problem(f"The docker sandbox cannot start. {error}", fix)) from None
        yield sandbox


def _shortcomings(engine: DockerEngine, network: Layout) -> Iterator[str]:
    if network.is_open and engine.network == "none":
        yield "The Docker engine has no bridge network, so attempts could reach only their model."
    limits = {"MemoryLimit": "memory", "CpuCfsQuota": "CPU", "PidsLimit": "processes"}
    if lacking := [word for key, word in limits.items() if not engine.info.get(key)]:
        yield f"The Docker engine could not limit an attempt's {' or '.join(lacking)}."
