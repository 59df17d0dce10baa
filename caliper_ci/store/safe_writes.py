"""Writes that never leave half a file, and never follow a link that a pull request planted."""

import os
from pathlib import Path

from caliper_ci.system.ownership import create_file, make_folders


def write_atomically(root: Path, relative: str, text: str) -> None:
    path = root / relative
    for folder in reversed(path.relative_to(root).parents[:-1]):
        if (root / folder).is_symlink():
            (root / folder).unlink()
    make_folders(path.parent)
    partial = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        with create_file(partial) as file:
            file.write(text.encode(errors="replace"))
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def make_ignored_folder(path: Path) -> None:
    """Create a folder that the user named, and have git ignore it unless it holds other files already."""
    if not path.is_dir() or not any(path.iterdir()):
        make_own_folder(path)


def write_ignored(root: Path, folder: str, relative: str, text: str) -> None:
    """Write a file under our `folder` in `root`, and have git ignore that folder."""
    is_new = not (root / folder).exists()
    write_atomically(root, f"{folder}/{relative}", text)
    if is_new:
        make_own_folder(root / folder)


def make_own_folder(path: Path) -> None:
    """Create a folder that only we write to, and have git ignore it so that it never counts as a change."""
    make_folders(path)
    if not os.path.lexists(path / ".gitignore"):
        write_atomically(path, ".gitignore", "*\n")
