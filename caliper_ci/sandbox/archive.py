"""Packs files into a tar archive and unpacks them, in memory."""

import contextlib
import io
import tarfile
import time
from collections.abc import Sequence

from caliper_ci.model import File
from caliper_ci.repo.tree import parents
from caliper_ci.text.decoding import well_formed


def mode_of(file: File) -> int:
    return 0o755 if file.executable else 0o644


def pack(files: Sequence[File], *, folder: str = "", owner: int = 0) -> bytes:
    """Returns an archive of the files, of `folder` even if it is empty, and of the folders above them."""
    above = {parent for path in (folder, *(file.path for file in files)) for parent in parents(path)}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:

        def add(path: str, kind: bytes, mode: int, content: bytes = b"") -> None:
            member = tarfile.TarInfo(path)
            member.mode = mode
            member.mtime = int(time.time())
            member.uid = member.gid = owner
            member.type = kind
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))

        for path in sorted({folder, *above} - {""}):
            add(path, tarfile.DIRTYPE, 0o755)
        for file in files:
            add(file.path, tarfile.REGTYPE, mode_of(file), file.content)
    return buffer.getvalue()


def unpack(content: bytes) -> list[File]:
    """Returns the regular files of an untrusted archive, as far as it goes: it may have been cut off."""
    files = []
    source = io.BytesIO(content)
    with contextlib.suppress(tarfile.TarError), tarfile.open(fileobj=source, mode="r:") as archive:
        for member in archive:
            if member.isreg() and not member.issparse():
                path = well_formed(member.name.removeprefix("./"))
                data = content[member.offset_data : member.offset_data + member.size]
                files.append(File(path, data, executable=bool(member.mode & 0o100)))
    return files
