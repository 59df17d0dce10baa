"""Finds and closes the paths that are open to every user.

A box under another uid can read them, and in CI they include the token that checkout leaves behind.
"""

import contextlib
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

RUNNER_MOUNTS = Path("/github")
"""The runner's mounts in an action's container lie under this. Closing it changes nothing on the runner."""


def is_open(path: Path, permissions: int = stat.S_IRWXO) -> bool:
    """Whether a uid that owns nothing has any of these permissions on the path."""
    path = path.resolve()
    return (
        os.path.exists(path)
        and bool(path.stat().st_mode & permissions)
        and all(folder.stat().st_mode & stat.S_IXOTH for folder in path.parents)
    )


@contextlib.contextmanager
def closed_to_others(folders: Sequence[Path]) -> Iterator[list[Path]]:
    """Takes other users' permissions away for the length of the block. Gives the paths that stay open."""
    if any(folder.is_relative_to(RUNNER_MOUNTS) for folder in folders):
        folders = [RUNNER_MOUNTS, *folders]
    paths = sorted({path for folder in folders for path in _closable(folder)})
    with contextlib.ExitStack() as stack:
        for path in filter(is_open, paths):
            with contextlib.suppress(OSError):  # a read-only mount
                mode = stat.S_IMODE(path.stat().st_mode)
                path.chmod(mode & ~stat.S_IRWXO)
                stack.callback(path.chmod, mode)
        yield list(filter(is_open, paths))


def _closable(folder: Path) -> list[Path]:
    """Returns the folder or, if everyone needs it as with /tmp, the places where checkout keeps its token."""
    if folder.is_dir() and (folder.stat().st_mode & stat.S_ISVTX or folder == folder.parent):
        found = [*folder.glob(".git"), *folder.glob("git-credentials-*.config")]
        return [path for path in found if not path.is_symlink()]
    return [folder]
