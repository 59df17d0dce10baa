"""What the local sandbox needs of an isolation, and the two weak ones: another uid, and none at all."""

import contextlib
import os
import pwd
import random
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from caliper_ci.network.layout import Layout
from caliper_ci.sandbox import warden
from caliper_ci.sandbox.base import BoxBroken, box_environment
from caliper_ci.sandbox.installs import Install
from caliper_ci.sandbox.local_box import StartedShell
from caliper_ci.sandbox.processes import end_all, matching, started_under
from caliper_ci.sandbox.staging import Staging
from caliper_ci.system import process

UNASSIGNED_UIDS = range(60706, 61184)  # a gap in systemd's and Debian's allocations
SHARED_TEMP_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")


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


class Isolation(Protocol):
    name: str
    private_tmp: bool
    search_path: str
    network: Layout
    """The network that its boxes get. This is open, whatever was asked for, if they cannot have their own."""

    def argv(self, install: Install) -> list[str]:
        """Returns the command that starts this program in a box."""

    def start(self, folders: Folders) -> AbstractContextManager[StartedShell]:
        """Starts a box's shell. Leaving the block ends every process in the box."""


@contextlib.contextmanager
def ending_afterwards(shell: process.Process, members: Callable[[], set[int]]) -> Iterator[None]:
    try:
        yield
    finally:
        end_all(members)
        process.end(shell)


def _guarded_shell(folders: Folders, search_path: str, tag: str, uid: int | None) -> process.Process:
    """Starts a shell under `warden.py`. Returns the warden's process, whose pipes lead to the shell."""
    env = box_environment(str(folders.root), search_path, str(folders.tmp)) | {warden.TAG_VARIABLE: tag}
    arguments = [str(os.getpid()), "-" if uid is None else str(uid), *map(os.path.abspath, sys.path)]
    return process.spawn([sys.executable, "-I", "-S", warden.__file__, *arguments], env=env, cwd=folders.root)


class PlainProcess:
    name = "none"
    private_tmp = False
    network = Layout()

    def __init__(self, search_path: str) -> None:
        self.search_path = search_path

    def argv(self, install: Install) -> list[str]:
        return install.argv()

    @contextlib.contextmanager
    def start(self, folders: Folders) -> Iterator[StartedShell]:
        tag = secrets.token_hex(8)
        shell = _guarded_shell(folders, self.search_path, tag, uid=None)
        members = partial(started_under, shell.pid, warden.TAG_VARIABLE, tag)
        with ending_afterwards(shell, members):
            yield StartedShell(shell, str(folders.root), str(folders.io), None, members)


class AnotherUser:
    """Each box gets a uid of its own, which keeps boxes apart and marks what each one started."""

    name = "another uid"
    private_tmp = False
    network = Layout()

    def __init__(self, search_path: str, scratch: Path) -> None:
        self.search_path = search_path
        self._staging = Staging(scratch / "programs")

    def argv(self, install: Install) -> list[str]:
        return self._staging.argv(install)

    @contextlib.contextmanager
    def start(self, folders: Folders) -> Iterator[StartedShell]:
        with _free_uid() as uid:
            folders.hand_to(uid)
            shell = _guarded_shell(folders, self.search_path, secrets.token_hex(8), uid)
            members = partial(_processes_of, uid)
            try:
                with ending_afterwards(shell, members):
                    yield StartedShell(shell, str(folders.root), str(folders.io), uid, members)
            finally:
                _remove_temporary_files(uid)


def _processes_of(uid: int) -> set[int]:
    return matching(lambda candidate: candidate.uids().real == uid)


@contextlib.contextmanager
def _free_uid() -> Iterator[int]:
    """Gives a uid with no account and no process, locked against other boxes and other runs."""
    for uid in random.SystemRandom().sample(UNASSIGNED_UIDS, len(UNASSIGNED_UIDS)):
        lock = Path(f"/tmp/caliper-ci-uid-{uid}.lock")
        try:
            lock.touch(0o600, exist_ok=False)
        except FileExistsError:
            continue
        try:
            if not _has_account(uid) and not _processes_of(uid):
                yield uid
                return
        finally:
            lock.unlink()
    raise BoxBroken("No uid is free. Remove /tmp/caliper-ci-uid-*.lock, which killed runs leave behind.")


def _has_account(uid: int) -> bool:
    try:
        return bool(pwd.getpwuid(uid))
    except KeyError:
        return False


def _remove_temporary_files(uid: int) -> None:
    """Removes the uid's files from shared folders, where the next attempt's uid could not replace them."""
    for folder in filter(os.path.isdir, SHARED_TEMP_FOLDERS):
        for entry in list(os.scandir(folder)):
            with contextlib.suppress(OSError):
                if entry.stat(follow_symlinks=False).st_uid != uid:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    shutil.rmtree(entry.path)
                else:
                    os.unlink(entry.path)
