"""Starts a box's shell where bubblewrap cannot: under another uid if we are root, and otherwise as us."""

import contextlib
import os
import pwd
import random
import secrets
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from caliper_ci.sandbox import warden
from caliper_ci.sandbox.base import BoxBroken, box_environment
from caliper_ci.sandbox.local_box import Folders, StartedShell
from caliper_ci.sandbox.processes import TAG_VARIABLE, matching, started_under
from caliper_ci.system import process

UNASSIGNED_UIDS = range(60706, 61184)  # a gap in systemd's and Debian's allocations
SHARED_TEMP_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")


@contextlib.contextmanager
def start_under_warden(folders: Folders, search_path: str, *, new_uid: bool) -> Iterator[StartedShell]:
    """Starts `warden.py`, whose pipes lead to the shell. A uid for each box keeps boxes apart."""
    tag, uid = secrets.token_hex(8), None
    with contextlib.ExitStack() as stack:
        if new_uid:
            uid = stack.enter_context(_free_uid())
            stack.callback(_remove_temporary_files, uid)
            folders.hand_to(uid)
        env = box_environment(str(folders.root), search_path, str(folders.tmp)) | {TAG_VARIABLE: tag}
        arguments = [str(os.getpid()), "-" if uid is None else str(uid), *map(os.path.abspath, sys.path)]
        argv = [sys.executable, "-I", "-S", warden.__file__, *arguments]
        shell = process.spawn(argv, env=env, cwd=folders.root)
        members = partial(started_under, shell.pid, tag) if uid is None else partial(_processes_of, uid)
        yield StartedShell(shell, str(folders.root), str(folders.io), uid, members)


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
