"""Writes that never leave half a file, and never follow a link that a pull request planted."""

import os
import secrets
from pathlib import Path


def write_atomically(root: Path, relative: str, text: str) -> None:
    path = root / relative
    for folder in reversed(path.relative_to(root).parents[:-1]):
        if (root / folder).is_symlink():
            (root / folder).unlink()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        partial.write_text(text, encoding="utf-8", errors="replace")
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def make_ignored_folder(path: Path) -> None:
    """A new folder tells git to ignore it, or inside a repository it would count as part of a change."""
    if not path.is_dir():
        path.mkdir(parents=True, exist_ok=True)
        write_atomically(path, ".gitignore", "*\n")
