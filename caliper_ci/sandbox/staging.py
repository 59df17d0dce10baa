"""Copies a program that another uid cannot reach, such as one under /root, to where it can."""

import contextlib
import os
import shutil
import stat
import threading
from pathlib import Path

from caliper_ci.sandbox.installs import Install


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
        start = (
            [*self._stage(install.interpreter), *install.interpreter_arguments] if install.interpreter else []
        )
        if all(map(is_reachable, (install.executable, *install.roots))):
            return [*start, str(install.executable)]
        for root in install.roots:
            self._mirror(root, install)
        # A Python built with a shared library looks for it where it was installed.
        libraries = [
            str(self._copy_of(root / "lib")) for root in install.roots if any(root.glob("lib/libpython*"))
        ]
        env = ["env", f"LD_LIBRARY_PATH={':'.join(libraries)}"] if libraries else []
        return [*start, *env, str(self._copy_of(install.executable))]

    def _copy_of(self, path: Path) -> Path:
        return self._folder / path.relative_to("/")

    def _mirror(self, path: Path, install: Install) -> None:
        copy = self._copy_of(path)
        if os.path.lexists(copy):
            return
        for folder in reversed(copy.parents):
            if not folder.exists():
                folder.mkdir()
                folder.chmod(0o755)
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            target = path.resolve()
            inside = any(target.is_relative_to(root) for root in install.roots)
            copy.symlink_to(self._copy_of(target) if inside else target)
        elif stat.S_ISDIR(mode):
            for child in path.iterdir():
                if not _is_needless(child, install):
                    self._mirror(child, install)
        elif path.name == "pyvenv.cfg":
            self._point_at_base(copy, install)
        elif stat.S_ISREG(mode):
            _link_or_copy(path, copy, mode)

    def _point_at_base(self, settings: Path, install: Install) -> None:
        base = install.executable.resolve()
        inside = any(base.is_relative_to(root) and root != base for root in install.roots)
        settings.write_text(f"home = {(self._copy_of(base) if inside else base).parent}\n")
        settings.chmod(0o644)


def _is_needless(path: Path, install: Install) -> bool:
    """The bulk of a Python installation, which no program imports."""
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
