"""Which folders a program needs, so that a box can be given those and no others."""

import os
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

SYSTEM_FOLDERS = tuple(
    Path("/", name)
    for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "etc", "opt", "nix", "snap", "home/linuxbrew")
)


@dataclass(frozen=True)
class Install:
    """An installed program, with the interpreter that runs it if it is a script."""

    executable: Path
    roots: tuple[Path, ...]
    """The files and folders that the program needs, apart from its interpreter's."""
    interpreter: "Install | None" = None
    interpreter_arguments: tuple[str, ...] = ()

    def argv(self) -> list[str]:
        if not self.interpreter:
            return [str(self.executable)]
        return [*self.interpreter.argv(), *self.interpreter_arguments, str(self.executable)]

    def all_roots(self) -> tuple[Path, ...]:
        if not self.interpreter:
            return self.roots
        return self.roots + self.interpreter.all_roots()


def is_under_any(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def is_system(path: Path) -> bool:
    return is_under_any(path, SYSTEM_FOLDERS)


def is_shareable(root: Path, hidden: Iterable[Path]) -> bool:
    """Whether a box may see this folder, which it may not if the checkout or a home folder is inside."""
    return not any(folder.is_relative_to(root) for folder in (*hidden, Path("/tmp")))


def own_python() -> Install:
    return _interpreter(Path(sys.executable))


def describe(executable: Path, search_path: str) -> Install:
    """Works out what a program needs, from where it lies and from its `#!` line."""
    real = executable.resolve()
    modules = [folder for folder in real.parents if folder.name == "node_modules"]
    with real.open("rb") as file:
        first_line = file.readline(500)
    words = os.fsdecode(first_line[2:]).split()
    if not first_line.startswith(b"#!") or not words:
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
    prefix = real
    if real.parent.name == "bin" and not is_system(real):
        prefix = real.parent.parent
    venv = path.parent.parent.resolve()
    if not (venv / "pyvenv.cfg").exists():
        return Install(real, (prefix,))
    # A virtual environment works only under its own name, and may reach its base through a linked folder.
    settings = dict(line.partition(" = ")[::2] for line in (venv / "pyvenv.cfg").read_text().splitlines())
    home = Path(settings.get("home", real.parent))
    roots = [venv, prefix]
    if not is_system(home):
        roots.append(home.parent if home.name == "bin" else home)
    return Install(venv / path.parent.name / path.name, tuple(dict.fromkeys(roots)))
