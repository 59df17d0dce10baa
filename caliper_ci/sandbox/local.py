"""The `local` sandbox: the best isolation that this machine offers."""

import contextlib
import errno
import itertools
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.model import File
from caliper_ci.network.layout import Layout
from caliper_ci.network.way_out import WayOut
from caliper_ci.sandbox.archive import mode_of
from caliper_ci.sandbox.base import PYTHON, WORK, Box, BoxBroken, Isolation, confined
from caliper_ci.sandbox.bubblewrap import Bubblewrap, Doorkeeper
from caliper_ci.sandbox.installs import Install, describe, is_under_any, own_python
from caliper_ci.sandbox.local_box import Folders, LocalBox, StartedShell
from caliper_ci.sandbox.processes import end_all
from caliper_ci.sandbox.staging import Staging, is_reachable
from caliper_ci.sandbox.weak_isolation import start_under_warden
from caliper_ci.system import process

# Agents read these from every folder above the one that they work in.
AGENT_FILES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
AGENT_FOLDERS = (".claude", ".agents", ".codex", ".opencode", ".git")
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


@dataclass
class LocalSandbox:
    scratch: Path
    installs: Mapping[str, Install]
    stopping: threading.Event
    isolation: Isolation
    start_shell: Callable[[Folders, str], contextlib.AbstractContextManager[StartedShell]]
    path_folders: Sequence[str]
    network: Layout
    """This is open, whatever was asked for, if boxes cannot have a network of their own."""
    argv_of: Callable[[Install], list[str]] = Install.argv
    notes: Sequence[str] = ()
    bubblewrap_failure: str = ""
    """Why bubblewrap is not in force, though it is installed."""

    @contextlib.contextmanager
    def open(self, files: Sequence[File]) -> Iterator[Box]:
        search_path, way_out = ":".join(self.path_folders), WayOut(self.network)
        with contextlib.ExitStack() as stack:
            top = tempfile.TemporaryDirectory(prefix="", dir=self.scratch, ignore_cleanup_errors=True)
            folders = _make_folders(Path(stack.enter_context(top)), files)
            shell = stack.enter_context(self.start_shell(folders, search_path))
            stack.callback(process.end, shell.process)
            stack.callback(end_all, shell.members)
            box = LocalBox(shell.root, search_path, self._tool, way_out, self.stopping, shell, folders.io)
            if shell.listen:
                stack.enter_context(way_out.serving(shell.listen()))
            yield box

    def _tool(self, name: str) -> list[str]:
        return self.argv_of(self.installs[name])


def _make_folders(top: Path, files: Sequence[File]) -> Folders:
    """Makes a box's folders and writes its first files. Nothing untrusted runs yet, so that is safe."""
    folders = Folders(top / "box", top / "io", top / "tmp")
    for folder, mode in ((top, 0o711), (folders.io, 0o711), (folders.root, 0o700), (folders.tmp, 0o700)):
        folder.mkdir(exist_ok=True)
        folder.chmod(mode)
    (folders.root / WORK).mkdir(parents=True)
    for file in confined(files):
        path = folders.root / file.path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
        path.chmod(mode_of(file))
    return folders


@contextlib.contextmanager
def open_local(
    programs: Mapping[str, Path],
    network: Layout,
    *,
    hidden: Sequence[Path],
    environ: Mapping[str, str],
    stopping: threading.Event,
) -> Iterator[LocalSandbox]:
    """Opens the local sandbox. If it can, it keeps the `hidden` paths, such as the checkout, from boxes."""
    user_path = environ.get("PATH", "")
    installs = {name: describe(path, user_path) for name, path in programs.items()} | {PYTHON: own_python()}
    folders = [*user_path.split(":"), *SYSTEM_PATH, str(installs[PYTHON].executable.parent)]
    folders = list(dict.fromkeys(folder for folder in folders if folder.startswith("/")))
    with contextlib.ExitStack() as stack:
        temporary = tempfile.TemporaryDirectory(prefix="caliper-ci-", dir=_clean_temp_folder(hidden))
        scratch = Path(stack.enter_context(temporary)).resolve()
        scratch.chmod(0o711)
        sandbox = partial(LocalSandbox, scratch, installs, stopping)
        offered = []
        if bwrap := shutil.which("bwrap", path=user_path):
            doorkeeper = stack.enter_context(contextlib.closing(Doorkeeper()))
            bubblewrap = Bubblewrap(bwrap, installs.values(), hidden, network, doorkeeper)
            visible = [folder for folder in folders if is_under_any(Path(folder), bubblewrap.visible_folders)]
            offered.append(sandbox(Isolation.BUBBLEWRAP, bubblewrap.start, visible, network))
        is_root = os.geteuid() == 0
        start = partial(start_under_warden, new_uid=is_root)
        if is_root:
            staging = Staging(scratch / "programs")
            offered.append(sandbox(Isolation.ANOTHER_UID, start, folders, Layout(), staging.argv))
        else:
            offered.append(sandbox(Isolation.NONE, start, folders, Layout()))
        yield _first_working(offered)


def _first_working(sandboxes: Sequence[LocalSandbox]) -> LocalSandbox:
    """Tries each in turn, since bubblewrap is often installed and yet refused, as inside a container."""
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
    """Returns a temporary folder with no agent's files above it, if possible outside the hidden ones."""
    folders = [Path(name).resolve() for name in (tempfile.gettempdir(), "/tmp", "/var/tmp")]
    for folder in sorted(folders, key=lambda folder: is_under_any(folder, hidden)):
        read_by_agents = itertools.product((folder, *folder.parents), AGENT_FILES + AGENT_FOLDERS)
        if any(os.path.lexists(place / name) for place, name in read_by_agents):
            continue
        if os.access(folder, os.W_OK) and (os.geteuid() != 0 or is_reachable(folder)):
            return folder
    cause = "Every temporary folder lies under a CLAUDE.md, AGENTS.md or the like, which an agent would read."
    raise CannotMeasure(Problem(cause, "Set TMPDIR to a folder that has none above it."))
