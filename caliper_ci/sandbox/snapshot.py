"""Copies all of a box's files to an archive, and puts them back in another box.

The archive is only ever unpacked inside a box. It leaves out the content of the files that the box was given
and still has unchanged, such as its skills, so it can be restored only with the same given files.
"""

import io
import tarfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from caliper_ci.model import File
from caliper_ci.sandbox.base import PYTHON, TRANSFER_SECONDS, Box, BoxBroken, Command, Isolation
from caliper_ci.sandbox.snapshot_inside import TOO_LARGE
from caliper_ci.text.redact import Redactor

SCRIPT = Path(__file__).with_name("snapshot_inside.py")
MAX_SNAPSHOT_MIB = 50
MAX_SNAPSHOT_BYTES = MAX_SNAPSHOT_MIB * 1024 * 1024
"""For what was written in the box. The files that it was given come on top."""
HEADER_FACTOR = 6
"""An archive is at most this many times as large as it counts, since a file's headers take several blocks."""
IS_GIVEN = "CALIPER.given"
"""The header of a member whose content is left out."""


class NotCopied(Exception):
    """The box's files cannot be kept as they are. Its message is a clause that says why."""


class Snapshot(NamedTuple):
    archive: bytes
    lacks: str
    """A clause that names something of the box beyond those files, or else nothing."""


def take_snapshot(box: Box, isolation: Isolation, given: Sequence[File], redact: Redactor) -> Snapshot:
    """Raises NotCopied."""
    # Such a box has its own processes and files, at the same path as every other.
    is_private = isolation.private_tmp
    room = MAX_SNAPSHOT_BYTES + sum(len(file.content) + tarfile.BLOCKSIZE for file in given)
    argv = [*_script(box, "pack"), str(room), "private" if is_private else "shared"]
    finished = box.run(Command(argv, TRANSFER_SECONDS, output_limit=HEADER_FACTOR * room))
    if finished.exit_code == TOO_LARGE:
        raise NotCopied(f"its files take over {MAX_SNAPSHOT_MIB} MiB")
    if finished.exit_code != 0:
        error = finished.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it took too long"
        raise NotCopied(f"its files could not be copied ({redact(error)})")
    contents = _by_name(given)

    def without_given(member: tarfile.TarInfo, content: bytes) -> bytes:
        if member.isreg() and contents.get(member.name) == content:
            member.pax_headers = {**member.pax_headers, IS_GIVEN: "1"}
            return b""
        # With a secret masked, a file is no longer what a check has to see. So nothing is kept.
        names = f"{member.name}\n{member.linkname}"
        if redact.in_bytes(content) != content or redact(names) != names:
            raise NotCopied(f"{redact(_as_shown(member.name))} holds a secret, which is never saved")
        if not is_private and member.issym() and member.linkname.startswith(box.root):
            raise NotCopied(f"{_as_shown(member.name)} links to a path that only its own box had")
        return content

    try:
        archive = _rewritten(finished.stdout, without_given)
    except tarfile.TarError:
        raise NotCopied("the copy of its files was garbled") from None
    if not is_private:
        return Snapshot(archive, "it ran without bubblewrap or Docker, and so could write anywhere")
    return Snapshot(archive, redact(finished.stderr.decode(errors="replace").strip()))


def restore_snapshot(box: Box, archive: bytes, given: Sequence[File]) -> None:
    """`box` has to be empty, and `given` the files that the first box was given. Raises BoxBroken."""
    contents = _by_name(given)

    def with_given(member: tarfile.TarInfo, content: bytes) -> bytes:
        return contents[member.name] if IS_GIVEN in member.pax_headers else content

    whole = _rewritten(archive, with_given)
    finished = box.run(Command(_script(box, "unpack"), TRANSFER_SECONDS, stdin=whole))
    if finished.exit_code != 0:
        raise BoxBroken(f"The kept files could not be put back: {finished.message[-300:]}")


def _script(box: Box, action: str) -> list[str]:
    return [*box.tool(PYTHON), "-I", "-S", "-c", SCRIPT.read_text(), action, box.root]


def _by_name(given: Sequence[File]) -> dict[str, bytes]:
    return {f"box/{file.path}": file.content for file in given}


def _as_shown(name: str) -> str:
    for start, shown in (("box/home/work/", ""), ("box/home/", "~/"), ("tmp/", "$TMPDIR/")):
        if name.startswith(start):
            return shown + name.removeprefix(start)
    return name


def _rewritten(archive: bytes, content_of: Callable[[tarfile.TarInfo, bytes], bytes]) -> bytes:
    """The archive with the content that `content_of` returns for each member."""
    buffer = io.BytesIO()
    with (
        tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as source,
        tarfile.open(fileobj=buffer, mode="w") as copy,
    ):
        for member in source:
            content = content_of(member, archive[member.offset_data : member.offset_data + member.size])
            member.size = len(content)
            copy.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
