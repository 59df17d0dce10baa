"""The `local` sandbox: the best isolation that this machine offers."""

import contextlib
import errno
import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.model import File
from caliper_ci.network.layout import Layout
from caliper_ci.network.way_out import WayOut
from caliper_ci.sandbox.base import PYTHON, WORK, Box, BoxBroken, confined
from caliper_ci.sandbox.bubblewrap import Bubblewrap
from caliper_ci.sandbox.doorkeeper import open_doorkeeper
from caliper_ci.sandbox.installs import Install, describe, own_python
from caliper_ci.sandbox.isolation import AnotherUser, Folders, Isolation, PlainProcess
from caliper_ci.sandbox.local_box import LocalBox
from caliper_ci.sandbox.staging import is_reachable

# Agents read these from every folder above the one that they work in.
AGENT_FILES = (
    "CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    ".claude",
    ".agents",
    ".codex",
    ".opencode",
    ".git",
)
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


class LocalSandbox:
    def __init__(
        self, isolation: Isolation, scratch: Path, installs: Mapping[str, Install], stopping: threading.Event
    ) -> None:
        self.isolation, self.private_tmp = isolation.name, isolation.private_tmp
        self.notes: Sequence[str] = ()
        self.bubblewrap_failure = ""
        """Why bubblewrap is not in force, though it is installed."""
        self._isolation, self._scratch, self._installs, self._stopping = (
            isolation,
            scratch,
            installs,
            stopping,
        )

    @contextlib.contextmanager
    def open(self, files: Iterable[File]) -> Iterator[Box]:
        with tempfile.TemporaryDirectory(prefix="", dir=self._scratch, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            folders = Folders(folder / "box", folder / "io", folder / "tmp")
            for made, mode in (
                (folder, 0o711),
                (folders.io, 0o711),
                (folders.root, 0o700),
                (folders.tmp, 0o700),
            ):
                made.mkdir(exist_ok=True)
                made.chmod(mode)
            # Nothing untrusted runs yet, so writing from outside is safe.
            (folders.root / WORK).mkdir(parents=True)
            for file in confined(files):
                path = folders.root / file.path
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(file.content)
                path.chmod(0o755 if file.executable else 0o644)
            with self._isolation.start(folders) as cell:
                search_path, way_out = self._isolation.search_path, WayOut(self._isolation.network)
                box = LocalBox(cell, folders.io, search_path, self._tool, way_out, self._stopping)
                with way_out.serving(cell.listen()) if cell.listen else contextlib.nullcontext():
                    yield box

    def _tool(self, name: str) -> list[str]:
        return self._isolation.argv(self._installs[name])


@contextlib.contextmanager
def open_local(
    programs: Mapping[str, Path],
    network: Layout,
    *,
    hidden: Sequence[Path],
    environ: Mapping[str, str],
    stopping: threading.Event,
) -> Iterator[LocalSandbox]:
    """`hidden` names folders, such as the checkout, that a box should not see where that can be arranged."""
    user_path = environ.get("PATH", "")
    installs = {name: describe(path, user_path) for name, path in programs.items()} | {PYTHON: own_python()}
    folders = [*user_path.split(":"), *SYSTEM_PATH, str(installs[PYTHON].executable.parent)]
    search_path = ":".join(dict.fromkeys(folder for folder in folders if folder.startswith("/")))
    with contextlib.ExitStack() as stack:
        name = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="caliper-ci-", dir=_clean_temp_folder(hidden))
        )
        scratch = Path(name).resolve()
        scratch.chmod(0o711)
        offered: list[Isolation] = []
        if bwrap := shutil.which("bwrap", path=user_path):
            doorkeeper = stack.enter_context(open_doorkeeper())
            offered.append(
                Bubblewrap(bwrap, search_path, list(installs.values()), hidden, network, doorkeeper)
            )
        offered.append(AnotherUser(search_path, scratch) if os.geteuid() == 0 else PlainProcess(search_path))
        yield _first_working([LocalSandbox(isolation, scratch, installs, stopping) for isolation in offered])


def _first_working(sandboxes: Sequence[LocalSandbox]) -> LocalSandbox:
    """Bubblewrap is often installed and yet refused, as it is inside a container."""
    failure = ""
    for sandbox in sandboxes:
        try:
            with sandbox.open([]):
                sandbox.bubblewrap_failure = failure
                return sandbox
        except (BoxBroken, OSError) as error:
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                raise
            failure = str(error)
    raise CannotMeasure(Problem(f"No sandbox can be started: {failure}", "Run as an ordinary user."))


def _clean_temp_folder(hidden: Sequence[Path]) -> Path:
    folders = [Path(name).resolve() for name in (tempfile.gettempdir(), "/tmp", "/var/tmp")]
    for folder in sorted(folders, key=lambda folder: any(map(folder.is_relative_to, hidden))):
        leaks = any(os.path.lexists(way / name) for way in (folder, *folder.parents) for name in AGENT_FILES)
        if not leaks and os.access(folder, os.W_OK) and (os.geteuid() != 0 or is_reachable(folder)):
            return folder
    cause = "Every temporary folder lies under a CLAUDE.md, AGENTS.md or the like, which an agent would read."
    raise CannotMeasure(Problem(cause, "Set TMPDIR to a folder that has none above it."))
