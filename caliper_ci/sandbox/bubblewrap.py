"""Bubblewrap: a box sees the system read-only, the programs that it needs, its own files and network."""

import contextlib
import os
import shutil
import socket
import sys
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from caliper_ci.network.layout import Door, Layout
from caliper_ci.sandbox.base import NOBODY, ROOT, BoxBroken, box_environment
from caliper_ci.sandbox.installs import SYSTEM_FOLDERS, Install, is_shareable, is_system, is_under_any
from caliper_ci.sandbox.local_box import Folders, StartedShell
from caliper_ci.sandbox.output import REPLY_SECONDS
from caliper_ci.sandbox.processes import children_of, with_descendants
from caliper_ci.system import process

IO = "/run/io"
HOSTS = Path("/etc/hosts")
MACHINE_WIDE_AGENT_SETTINGS = (Path("/etc/claude-code"), Path("/etc/codex"))
HELPER = str(Path(__file__).with_name("listen_inside.py"))
MAX_REPLY_BYTES = 1024


class Doorkeeper:
    """Gets listening sockets inside a box's network namespace, from the helper `listen_inside.py`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._channel.settimeout(REPLY_SECONDS)
        with theirs:
            self._helper = process.spawn([sys.executable, "-I", "-S", HELPER], env={}, stdin=theirs.fileno())

    def close(self) -> None:
        process.end(self._helper)
        self._channel.close()

    def listen(self, pid: int, doors: Sequence[Door]) -> list[socket.socket]:
        """Returns a listener for each door, on the loopback that this process sees."""
        request = " ".join(f"{door.address}:{door.port}" for door in doors).encode()
        try:
            with self._lock, open(f"/proc/{pid}/ns/net", "rb") as namespace:
                socket.send_fds(self._channel, [request], [namespace.fileno()])
                return [self._next_listener() for _ in doors]
        except OSError as error:
            raise BoxBroken(f"The sandbox's network could not be set up: {error}.") from None

    def _next_listener(self) -> socket.socket:
        try:
            reply, descriptors, _, _ = socket.recv_fds(self._channel, MAX_REPLY_BYTES, 1)
        except TimeoutError:
            self._channel.close()  # a late reply would be taken for another box's
            raise
        if not descriptors:
            raise OSError(reply.decode(errors="replace") or "its helper has ended")
        return socket.socket(fileno=descriptors[0])


class Bubblewrap:
    """Works out the options for `bwrap` once, and starts each box's shell with them."""

    def __init__(
        self,
        bwrap: str,
        needed: Collection[Install],
        hidden: Sequence[Path],
        network: Layout,
        doors: Doorkeeper,
    ) -> None:
        self.network = network
        self._doorkeeper = doors
        roots = _roots_to_mount(needed, hidden)
        self.visible_folders = [*SYSTEM_FOLDERS, *roots]
        self._options = [bwrap, "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"]
        self._options += ["--proc", "/proc", "--dev", "/dev", "--chmod", "1777", "/dev/shm"]
        self._options += _system_mounts(hidden)
        if not network.is_open:
            self._options.append("--unshare-net")
        self._programs = _read_only(roots)
        self._shell = ["/bin/sh"]
        self._uid: int | None = None
        if os.geteuid() == 0:
            self._uid = NOBODY
            # Root keeps only what it takes to stop being root.
            self._options += ["--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
            ids = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all"]
            self._shell = [shutil.which("setpriv", path="/usr/bin:/bin") or "setpriv", *ids, "/bin/sh"]

    @contextlib.contextmanager
    def start(self, folders: Folders, search_path: str) -> Iterator[StartedShell]:
        if self._uid is not None:
            folders.hand_to(self._uid)
        binds = ["--bind", folders.root, ROOT, "--bind", folders.tmp, "/tmp"]
        binds += ["--dir", "/var", "--symlink", "/tmp", "/var/tmp", "--dir", "/run", "--bind", folders.io, IO]
        if self.network.aliases:
            binds += ["--ro-bind", self._write_hosts(folders), HOSTS]
        argv = [*self._options, *map(str, binds), *self._programs, "--chdir", "/", *self._shell]
        shell = process.spawn(argv, env=box_environment(ROOT, search_path, "/tmp"))
        members = partial(with_descendants, {shell.pid})

        def listen() -> list[socket.socket]:
            inside = children_of(shell.pid)  # bubblewrap's own first process stays outside
            if not inside:
                raise BoxBroken("The sandbox's shell ended.")
            return self._doorkeeper.listen(inside[0], self.network.doors)

        yield StartedShell(shell, ROOT, IO, self._uid, members, None if self.network.is_open else listen)

    def _write_hosts(self, folders: Folders) -> Path:
        """Writes the box's /etc/hosts. The aliases come first, so that they beat this machine's entries."""
        aliases = "".join(f"{address} {name}\n" for name, address in self.network.aliases.items())
        path = folders.root.with_name("hosts")
        path.write_bytes(aliases.encode() + HOSTS.read_bytes())
        path.chmod(0o644)
        return path


def _system_mounts(hidden: Sequence[Path]) -> list[str]:
    """Returns the options that show the system's folders, and mask the private paths inside them."""
    options = []
    for folder in SYSTEM_FOLDERS:
        if folder.is_symlink():
            options += ["--symlink", os.readlink(folder), str(folder)]
        elif folder.is_dir():
            options += _read_only([folder])
    resolver = Path("/etc/resolv.conf").resolve()
    if resolver.exists() and not is_system(resolver):
        options += _read_only([resolver])
    for path in (*hidden, *MACHINE_WIDE_AGENT_SETTINGS):
        if not is_system(path) or path in SYSTEM_FOLDERS:
            continue
        if path.is_dir():
            options += ["--tmpfs", str(path)]
        elif path.is_file():
            options += ["--ro-bind", os.devnull, str(path)]
    return options


def _roots_to_mount(installs: Collection[Install], hidden: Sequence[Path]) -> list[Path]:
    """Returns the programs' files and folders that the system's mounts do not already show."""
    needed = {root for install in installs for root in install.all_roots() if is_shareable(root, hidden)}
    needed.update(install.executable for install in installs)
    outermost = [root for root in needed if needed.isdisjoint(root.parents)]
    masked = [folder for folder in hidden if is_system(folder)]
    return sorted(root for root in outermost if not is_system(root) or is_under_any(root, masked))


def _read_only(paths: Iterable[Path]) -> list[str]:
    options = []
    for path in paths:
        # Folders that bubblewrap makes on its own are closed to other users.
        for parent in reversed(path.parents[:-1]):
            options += ["--dir", str(parent)]
        options += ["--ro-bind", str(path), str(path)]
    return options
