"""Copies a program that another uid cannot reach, such as one under /root, to where it can."""

import contextlib
import os
import shutil
import stat
import threading
from pathlib import Path

from caliper_ci.sandbox.installs import Install, is_under_any


def is_reachable(path: Path) -> bool:
    """Whether a uid that owns nothing may read the path, and what it links to."""
    return all(
        way.stat().st_mode & stat.S_IROTH
        and all(folder.stat().st_mode & stat.S_IXOTH for folder in way.parents)
        for way in {path, path.resolve()}
    )


class Staging:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._commands: dict[Install, list[str]] = {}

    def argv(self, install: Install) -> list[str]:
        with self._lock:
            if install not in self._commands:
                self._commands[install] = self._stage(install)
            return self._commands[install]

    def _stage(self, install: Install) -> list[str]:
        """Copies what is out of reach, and returns the command that starts the program."""
        start = []
        if install.interpreter:
            start = [*self._stage(install.interpreter), *install.interpreter_arguments]
        if all(map(is_reachable, (install.executable, *install.roots))):
            return [*start, str(install.executable)]
        for root in install.roots:
            self._make_folders(self._copy_of(root).parent)
            self._mirror(root, self._copy_of(root), install)
        # A Python built with a shared library looks for it where it was installed.
        if pythons := [root for root in install.roots if any(root.glob("lib/libpython*"))]:
            libraries = ":".join(str(self._copy_of(root / "lib")) for root in pythons)
            start += ["env", f"LD_LIBRARY_PATH={libraries}"]
        return [*start, str(self._copy_of(install.executable))]

    def _copy_of(self, path: Path) -> Path:
        return self._folder / path.relative_to("/")

    def _make_folders(self, deepest: Path) -> None:
        for folder in (*reversed(deepest.parents), deepest):
            if not folder.exists():
                folder.mkdir()
                folder.chmod(0o755)

    def _mirror(self, path: Path, copy: Path, install: Install) -> None:
        if os.path.lexists(copy):
            return
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            target = path.resolve()
            copy.symlink_to(self._copy_of(target) if is_under_any(target, install.roots) else target)
        elif stat.S_ISDIR(mode):
            copy.mkdir()
            copy.chmod(0o755)
            for child in path.iterdir():
                if not _is_needless(child, install):
                    self._mirror(child, copy / child.name, install)
        elif path.name == "pyvenv.cfg":
            self._point_at_base(copy, install)
        elif stat.S_ISREG(mode):
            _link_or_copy(path, copy, mode)

    def _point_at_base(self, settings: Path, install: Install) -> None:
        base = install.executable.resolve()
        if any(root in base.parents for root in install.roots):
            base = self._copy_of(base)
        settings.write_text(f"home = {base.parent}\n")
        settings.chmod(0o644)


def _is_needless(path: Path, install: Install) -> bool:
    """Whether the path is one of the bulky parts of a Python installation that no program imports."""
    if path.name in ("test", "idlelib"):
        return (path.parent / "os.py").exists()
    if path.name == "site-packages":  # a virtual environment does not see its base's packages
        venvs = [root for root in install.roots if (root / "pyvenv.cfg").exists()]
        return bool(venvs) and not path.is_relative_to(venvs[0])
    return path.name in ("include", "share") and path.parent in install.roots


def _link_or_copy(source: Path, copy: Path, mode: int) -> None:
    if mode & stat.S_IROTH and not mode & stat.S_IWOTH:
        with contextlib.suppress(OSError):  # another file system
            os.link(source, copy)
            return
    shutil.copyfile(source, copy)
    copy.chmod(0o755 if mode & stat.S_IXUSR else 0o644)
