"""Which folders a program needs, so that a box can be given those and no others."""

import os
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

SYSTEM_FOLDERS = tuple(
    map(
        Path,
        [
            "/usr",
            "/bin",
            "/sbin",
            "/lib",
            "/lib32",
            "/lib64",
            "/etc",
            "/opt",
            "/nix",
            "/snap",
            "/home/linuxbrew",
        ],
    )
)


@dataclass(frozen=True)
class Install:
    executable: Path
    roots: tuple[Path, ...]
    """Files and folders without which it does not run, its interpreter's aside."""
    interpreter: "Install | None" = None
    interpreter_arguments: tuple[str, ...] = ()

    def argv(self) -> list[str]:
        start = [*self.interpreter.argv(), *self.interpreter_arguments] if self.interpreter else []
        return [*start, str(self.executable)]

    def all_roots(self) -> tuple[Path, ...]:
        return self.roots + (self.interpreter.all_roots() if self.interpreter else ())


def is_system(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in SYSTEM_FOLDERS)


def is_shareable(root: Path, hidden: Iterable[Path]) -> bool:
    """Where a program's folder holds the checkout or a home folder, a box gets only the program's file."""
    return not any(folder.is_relative_to(root) for folder in (*hidden, Path("/tmp")))


def own_python() -> Install:
    return _interpreter(Path(sys.executable))


def describe(executable: Path, search_path: str) -> Install:
    real = executable.resolve()
    modules = [folder for folder in real.parents if folder.name == "node_modules"]
    with real.open("rb") as file:
        first_line = file.readline(500)
    if not first_line.startswith(b"#!") or not (words := os.fsdecode(first_line[2:]).split()):
        return Install(real, (modules[-1] if modules else real,))
    if Path(words[0]).name == "env":
        words = [word for word in words[1:] if word != "-S"] or words
        words[0] = shutil.which(words[0], path=search_path) or words[0]
    # A script may load its neighbours.
    root = modules[-1] if modules else real.parent
    return Install(real, (root,), _interpreter(Path(words[0])), tuple(words[1:]))


def _interpreter(path: Path) -> Install:
    if path.parent.name == "shims" and path.name.startswith("python"):
        return own_python()  # a version manager's shim needs the user's whole home
    real = path.resolve()
    prefix = real.parent.parent if real.parent.name == "bin" and not is_system(real) else real
    venv = path.parent.parent.resolve()
    if not (venv / "pyvenv.cfg").exists():
        return Install(real, (prefix,))
    # A virtual environment works only under its own name, and may reach its base through a linked folder.
    settings = dict(line.partition(" = ")[::2] for line in (venv / "pyvenv.cfg").read_text().splitlines())
    home = Path(settings.get("home", real.parent))
    base = () if is_system(home) else (home.parent if home.name == "bin" else home,)
    return Install(venv / path.parent.name / path.name, tuple(dict.fromkeys((venv, prefix, *base))))
