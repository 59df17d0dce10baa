"""Runs inside a box, on Python 3.9 or later. `list` prints its paths, and `pack` the content of some.

Paths are given from the working folder, or from `~/` or `$TMPDIR/` for those outside it.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import stat
import sys
from collections import deque

ROOTS = {"~/": os.environ.get("HOME", ""), "$TMPDIR/": os.environ.get("TMPDIR", "")}


def list_paths(most: int) -> None:
    """Lists breadth first, so that the limit cuts off the depths of node_modules and not the agent's work."""
    work = os.getcwd()
    folders = deque([("", work, False), *((label, root, False) for label, root in ROOTS.items())])
    while folders:
        prefix, folder, through_a_link = folders.popleft()
        entries: list[os.DirEntry[str]] = []
        with contextlib.suppress(OSError):
            entries = list(os.scandir(folder))
        for entry in entries:
            try:
                status = entry.stat()
                own = entry.stat(follow_symlinks=False)
            except OSError:  # a link that leads nowhere
                continue
            is_folder = stat.S_ISDIR(status.st_mode)
            if entry.path == work or not (is_folder or stat.S_ISREG(status.st_mode)):
                continue
            if most == 0:
                sys.exit(3)  # TOO_MANY_PATHS in outputs.py
            most -= 1
            version = [0, 0] if is_folder else [status.st_ctime_ns, own.st_ctime_ns]
            print(json.dumps([prefix + entry.name, is_folder, status.st_size, *version]))
            if not is_folder:
                continue
            if not entry.is_symlink():
                folders.append((f"{prefix}{entry.name}/", entry.path, through_a_link))
            elif not through_a_link and os.path.realpath(entry.path).startswith(f"{work}/"):
                folders.append((f"{prefix}{entry.name}/", entry.path, True))


def pack(wanted: list[tuple[str, int]]) -> None:
    """Prints a tar archive with each file under its number. A file over its limit loses its middle."""
    import tarfile  # it takes as long as a whole listing

    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
        for number, (path, limit) in enumerate(wanted):
            label = next((label for label in ROOTS if path.startswith(label)), None)
            real = os.path.join(ROOTS[label], path[len(label) :]) if label else path
            with contextlib.suppress(OSError), open(real, "rb") as file:
                content = file.read(limit // 2)
                file.seek(max(len(content), os.fstat(file.fileno()).st_size - (limit - len(content))))
                content += file.read(limit - len(content))
                member = tarfile.TarInfo(str(number))
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    if sys.argv[1] == "list":
        list_paths(int(sys.argv[2]))
    else:
        pack(json.load(sys.stdin))
