"""Creates files for the user whose folders we work in, though a container action or `sudo` makes us root.

Each gets its owner while it is still empty, so a run that is killed leaves nothing that they cannot delete.
What was there before keeps its owner.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple


class Owner(NamedTuple):
    uid: int
    gid: int


def user_around(path: Path) -> Owner | None:
    """If we are root, the owner of the nearest folder, from `path` up, that is not root's."""
    if os.geteuid() != 0:
        return None
    real = Path(os.path.realpath(path))
    for folder in (real, *real.parents):
        with contextlib.suppress(FileNotFoundError):
            status = folder.stat()
            if status.st_uid != 0:
                return Owner(status.st_uid, status.st_gid)
    return None


def give_to_user(new: Path) -> None:
    """For something that we have just made. Among root's folders, it goes to the workspace's owner."""
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or ".")
    if owner := user_around(new.parent) or user_around(workspace):
        _change_owner(new, owner)


def make_folders(path: Path) -> None:
    """Like `mkdir -p`."""
    if path.is_dir():
        return
    if not path.parent.exists():
        make_folders(path.parent)
    try:
        path.mkdir()
    except FileExistsError:
        if path.is_dir():  # another thread was first
            return
        raise
    give_to_user(path)


def create_file(path: Path) -> BinaryIO:
    """Raises FileExistsError if anything has the name, even a dead link."""
    file = path.open("xb")
    give_to_user(path)
    return file


def make_file(path: Path) -> Path:
    """Creates an empty file unless there is one, for the caller to open."""
    with contextlib.suppress(FileExistsError):
        create_file(path).close()
    return path


@contextlib.contextmanager
def giving_new_files(folder: Path) -> Iterator[None]:
    """For another program's writes: if `folder` is among a user's, they get what the block adds to it."""
    owner = user_around(folder)
    if owner is None:
        yield
        return
    make_folders(folder)
    before = {identity for _, identity in _roots_files(folder)}
    try:
        yield
    finally:
        for path, identity in _roots_files(folder):
            if identity not in before:
                _change_owner(path, owner)


def _roots_files(folder: Path) -> Iterator[tuple[Path, tuple[int, int]]]:
    """What root owns below a folder, each with its device and inode. No link is followed."""
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            with contextlib.suppress(FileNotFoundError):
                status = path.lstat()
                if status.st_uid == 0:
                    yield path, (status.st_dev, status.st_ino)


def _change_owner(path: Path, owner: Owner) -> None:
    with contextlib.suppress(OSError):  # some mounts, such as NFS or FAT, choose the owner themselves
        os.chown(path, owner.uid, owner.gid, follow_symlinks=False)
