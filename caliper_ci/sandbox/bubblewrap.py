"""Bubblewrap: a box sees the system read-only, the programs that it needs, its own files and network."""

import contextlib
import os
import shutil
import socket
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from caliper_ci.network.layout import Layout
from caliper_ci.sandbox.base import NOBODY, ROOT, BoxBroken, box_environment
from caliper_ci.sandbox.doorkeeper import Doorkeeper
from caliper_ci.sandbox.installs import SYSTEM_FOLDERS, Install, is_shareable, is_system
from caliper_ci.sandbox.isolation import Folders, running
from caliper_ci.sandbox.local_box import Cell
from caliper_ci.sandbox.processes import children_of, with_descendants
from caliper_ci.system import process

IO = "/run/io"
HOSTS = Path("/etc/hosts")
MACHINE_WIDE_AGENT_SETTINGS = (Path("/etc/claude-code"), Path("/etc/codex"))


class Bubblewrap:
    name = "bubblewrap"
    private_tmp = True

    def __init__(
        self,
        bwrap: str,
        search_path: str,
        installs: Sequence[Install],
        hidden: Sequence[Path],
        network: Layout,
        doorkeeper: Doorkeeper,
    ) -> None:
        self.network, self._doorkeeper = network, doorkeeper
        self._uid = NOBODY if os.geteuid() == 0 else None
        roots = _exposable(installs, hidden)
        visible = [
            folder
            for folder in search_path.split(":")
            if is_system(Path(folder)) or any(Path(folder).is_relative_to(root) for root in roots)
        ]
        self.search_path = ":".join(visible)
        self._options = [bwrap, "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"]
        self._options += ["--proc", "/proc", "--dev", "/dev", "--chmod", "1777", "/dev/shm", *_system(hidden)]
        if not network.is_open:
            self._options.append("--unshare-net")
        self._programs = _read_only(roots)
        self._shell = ["/bin/sh"]
        if self._uid is not None:
            # Root keeps only what it takes to stop being root.
            self._options += ["--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
            ids = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all"]
            self._shell = [shutil.which("setpriv", path="/usr/bin:/bin") or "setpriv", *ids, "/bin/sh"]

    def argv(self, install: Install) -> list[str]:
        return install.argv()

    @contextlib.contextmanager
    def start(self, folders: Folders) -> Iterator[Cell]:
        if self._uid is not None:
            folders.hand_to(self._uid)
        binds = [
            "--bind",
            folders.root,
            ROOT,
            "--bind",
            folders.tmp,
            "/tmp",
            "--dir",
            "/var",
            "--dir",
            "/run",
        ]
        binds += ["--symlink", "/tmp", "/var/tmp", "--bind", folders.io, IO]
        if self.network.aliases:
            binds += ["--ro-bind", self._write_hosts(folders), HOSTS]
        argv = [*self._options, *map(str, binds), *self._programs, "--chdir", "/", *self._shell]
        shell = process.spawn(argv, env=box_environment(ROOT, self.search_path, "/tmp"))

        def members() -> set[int]:
            return with_descendants({shell.pid})

        def listen() -> list[socket.socket]:
            inside = children_of(shell.pid)  # bubblewrap's own first process stays outside
            if not inside:
                raise BoxBroken("The sandbox's shell ended.")
            return self._doorkeeper.listen(inside[0], self.network.doors)

        with running(shell, members):
            yield Cell(shell, ROOT, IO, self._uid, members, None if self.network.is_open else listen)

    def _write_hosts(self, folders: Folders) -> Path:
        """The aliases come first, so that they beat what this machine's file says of the same names."""
        aliases = "".join(f"{address} {name}\n" for name, address in self.network.aliases.items())
        path = folders.root.with_name("hosts")
        path.write_bytes(aliases.encode() + HOSTS.read_bytes())
        path.chmod(0o644)
        return path


def _system(hidden: Sequence[Path]) -> list[str]:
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


def _exposable(installs: Sequence[Install], hidden: Sequence[Path]) -> list[Path]:
    kept = {root for install in installs for root in install.all_roots() if is_shareable(root, hidden)}
    kept.update(install.executable for install in installs)
    masked = [folder for folder in hidden if is_system(folder)]
    return sorted(
        root
        for root in kept
        if kept.isdisjoint(root.parents)
        and (not is_system(root) or any(root.is_relative_to(folder) for folder in masked))
    )


def _read_only(paths: Iterable[Path]) -> list[str]:
    options = []
    for path in paths:
        # Folders that bubblewrap makes on its own are closed to other users.
        for parent in reversed(path.parents[:-1]):
            options += ["--dir", str(parent)]
        options += ["--ro-bind", str(path), str(path)]
    return options
