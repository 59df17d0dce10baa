"""Runs inside a box, on Python 3.9 or later: archives its files and names what else it has, or unpacks them.

An archive's names start with `box/` for the box's own folder, or with `tmp/` for its $TMPDIR.
"""

from __future__ import annotations

import contextlib
import fnmatch
import os
import stat
import sys
import tarfile
from collections.abc import Iterator

TOO_LARGE = 3
UNPACKED_PROGRAMS = ("box/home/.cache/copilot", "tmp/node-compile-cache", "tmp/.bun-*")
"""What agents' CLIs unpack of themselves, which is no work of theirs. Copilot's takes 240 MB."""
SYSTEM_FOLDERS = ("/proc", "/sys", "/dev")
SHARED_FOLDERS = ("/dev/shm", "/var/tmp", "/run/lock")


def pack(folders: dict[str, str], room: int) -> None:
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
        for label, folder in folders.items():
            for path, name in _own_paths_in(folder, label):
                status = os.lstat(path)
                room -= tarfile.BLOCKSIZE + (status.st_size if stat.S_ISREG(status.st_mode) else 0)
                if room < 0:
                    sys.exit(TOO_LARGE)
                archive.add(path, name, recursive=False)


def _own_paths_in(folder: str, label: str) -> Iterator[tuple[str, str]]:
    """Each with its name in the archive. What another user owns came with the image, and is in every box."""
    for entry in sorted(os.listdir(folder)):
        path, name = os.path.join(folder, entry), f"{label}/{entry}"
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in UNPACKED_PROGRAMS):
            continue
        status = os.lstat(path)
        is_own = status.st_uid == os.getuid()
        if is_own:
            yield path, name
        if stat.S_ISDIR(status.st_mode) and (is_own or os.access(path, os.R_OK | os.X_OK)):
            yield from _own_paths_in(path, name)


def unpack(folders: dict[str, str]) -> None:
    def place(name: str) -> str:
        label, _, path = name.partition("/")
        return os.path.join(folders[label], path).lstrip("/")

    def placed(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
        for member in archive:
            member.name = place(member.name)
            if member.islnk():
                member.linkname = place(member.linkname)
            yield member

    with tarfile.open(fileobj=sys.stdin.buffer, mode="r|") as archive:
        # Links and modes are put back as they were. This runs with no more rights than the agent had.
        archive.extraction_filter = lambda member, path: member
        archive.extractall("/", placed(archive))
        for link in filter(tarfile.TarInfo.issym, archive.getmembers()):  # tarfile sets no link's time
            os.utime(f"/{link.name}", (link.mtime, link.mtime), follow_symlinks=False)


def running_programs() -> Iterator[str]:
    """The processes other than this one and those that started it. The box must have its own /proc."""
    found = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/stat", errors="replace") as file:
            program, _, rest = file.read().partition("(")[2].rpartition(")")
            state, parent = rest.split()[:2]
            if state != "Z":
                found[int(name)] = program, int(parent)
    pid = os.getpid()
    while pid in found:
        _, pid = found.pop(pid)
    yield from (program for program, _ in found.values())


def files_elsewhere(folders: dict[str, str]) -> Iterator[str]:
    """The files that were written outside the archived folders. The box must have its own file system."""
    tops = [os.path.join("/", name) for name in os.listdir("/")]
    for top in [*tops, *SHARED_FOLDERS]:
        if top in (*folders.values(), *SYSTEM_FOLDERS) or os.path.islink(top) or not os.access(top, os.W_OK):
            continue
        yield from _own_files(top, os.lstat(top).st_dev)


def _own_files(path: str, device: int) -> Iterator[str]:
    """Another device is something that the sandbox mounted."""
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        if status.st_dev != device:
            return
        if stat.S_ISDIR(status.st_mode):
            for name in os.listdir(path):
                yield from _own_files(os.path.join(path, name), device)
        elif stat.S_ISREG(status.st_mode) and status.st_uid == os.getuid():
            yield path


def beyond_the_archive(folders: dict[str, str]) -> str:
    if program := next(running_programs(), None):
        return f"`{program}`, which `setup` started, was still running"
    if path := next(files_elsewhere(folders), None):
        return f"{path!a} was written outside the folders that are kept"
    return ""


def main(action: str, root: str, room: str = "0", privacy: str = "shared") -> None:
    folders = {"box": root, "tmp": os.environ["TMPDIR"]}
    if action == "unpack":
        unpack(folders)
        return
    pack(folders, int(room))
    if privacy == "private":
        print(beyond_the_archive(folders), file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
