"""Bubblewrap: a box sees the system read-only, the programs that it needs, and its own files."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from caliper_ci import process
from caliper_ci.sandbox.base import NOBODY, ROOT, box_environment
from caliper_ci.sandbox.installs import SYSTEM_FOLDERS, Install, is_shareable, is_system
from caliper_ci.sandbox.isolation import Folders, running
from caliper_ci.sandbox.local_box import Cell
from caliper_ci.sandbox.members import with_descendants

IO = "/run/io"
MACHINE_WIDE_AGENT_SETTINGS = (Path("/etc/claude-code"), Path("/etc/codex"))


class Bubblewrap:
    name = "bubblewrap"
    private_tmp = True

    def __init__(
        self, bwrap: str, search_path: str, installs: Sequence[Install], hidden: Sequence[Path]
    ) -> None:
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
        argv = [*self._options, *map(str, binds), *self._programs, "--chdir", "/", *self._shell]
        shell = process.spawn(argv, env=box_environment(ROOT, self.search_path, "/tmp"))

        def members() -> set[int]:
            return with_descendants({shell.pid})

        with running(shell, members):
            yield Cell(shell, ROOT, IO, self._uid, members)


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
    for folder in (*hidden, *MACHINE_WIDE_AGENT_SETTINGS):
        if is_system(folder) and folder.is_dir() and folder not in SYSTEM_FOLDERS:
            options += ["--tmpfs", str(folder)]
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
