"""Files to and from tar, in memory."""

import contextlib
import io
import tarfile
import time
from collections.abc import Iterable

from caliper_ci.model import File
from caliper_ci.repo.tree import parents
from caliper_ci.text.redact import well_formed


def pack(files: Iterable[File], *, folders: Iterable[str] = (), owner: int = 0) -> bytes:
    files = list(files)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:

        def add(path: str, kind: bytes, mode: int, content: bytes = b"") -> None:
            member = tarfile.TarInfo(path)
            member.type, member.mode, member.size, member.mtime = kind, mode, len(content), int(time.time())
            member.uid = member.gid = owner
            archive.addfile(member, io.BytesIO(content))

        for folder in sorted({*folders, *(parent for file in files for parent in parents(file.path))} - {""}):
            add(folder, tarfile.DIRTYPE, 0o755)
        for file in files:
            add(file.path, tarfile.REGTYPE, 0o755 if file.executable else 0o644, file.content)
    return buffer.getvalue()


def unpack(content: bytes) -> list[File]:
    """The regular files of an untrusted archive, as far as it goes: it may have been cut off."""
    files = []
    with (
        contextlib.suppress(tarfile.TarError),
        tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive,
    ):
        for member in archive:
            if member.isreg() and not member.issparse():
                data = content[member.offset_data : member.offset_data + member.size]
                files.append(
                    File(well_formed(member.name.removeprefix("./")), data, bool(member.mode & 0o100))
                )
    return files
