"""Tells the files that an earlier run wrote in an output folder from the user's own."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

RESULT_FILE = "result.json"
COMMENT_FILE = "comment.md"
JUNIT_FILE = "junit.xml"
PAGE_FILE = "evidence.html"
MANIFEST_FILE = "manifest.json"
TRANSCRIPTS = "transcripts"
REPORTS = (RESULT_FILE, COMMENT_FILE, JUNIT_FILE, PAGE_FILE, MANIFEST_FILE)
"""In the order in which they are removed: the verdict first, and last the file that vouches for the rest."""

TRANSCRIPT_NAME = re.compile(r"\d{3,}-[\w.-]+/\d{3,}-[a-z]+\.(json|txt)")
MANIFEST_KEYS = {"format", "protocol_hash", "artifacts"}
TRANSCRIPT_KEYS = {"format", "spec", "task", "arm", "outcome", "turns"}


def find_reports(folder: Path) -> tuple[list[Path], list[Path]]:
    """Ours, and other files that have a report's name. Ours are as the manifest beside them lists them."""
    manifest = _json_file(folder / MANIFEST_FILE)
    is_ours = manifest.keys() >= MANIFEST_KEYS and isinstance(manifest["artifacts"], dict)
    hashes = manifest["artifacts"] if is_ours else {}
    ours, others = [], []
    for name in REPORTS:
        path = folder / name
        if not os.path.lexists(path):
            continue
        if is_ours if name == MANIFEST_FILE else _has_hash(path, hashes.get(name)):
            ours.append(path)
        else:
            others.append(path)
    return ours, others


def find_transcripts(folder: Path) -> tuple[list[Path], list[Path]]:
    """Ours, and other files that are in their way. A killed run has no manifest, so ours are read."""
    top = folder / TRANSCRIPTS
    if os.path.lexists(top) and not _is_real_folder(top):
        return [], [top]
    named = list(_named_like_transcripts(top))
    records = {
        path for path in named if path.suffix == ".json" and _json_file(path).keys() >= TRANSCRIPT_KEYS
    }
    ours = [path for path in named if path.with_suffix(".json") in records]
    others = [path for path in named if path.with_suffix(".json") not in records]
    # A readable copy is known by its JSON, so it goes first.
    return sorted(ours, key=lambda path: path.suffix != ".txt"), others


def _named_like_transcripts(top: Path) -> Iterator[Path]:
    for path in sorted(top.glob("*/*/*")):
        if TRANSCRIPT_NAME.fullmatch(f"{path.parent.name}/{path.name}") and all(
            map(_is_real_folder, path.parents[:2])
        ):
            yield path


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _is_real_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _has_hash(path: Path, expected: object) -> bool:
    if not _is_real_file(path):
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == expected


def _json_file(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes()) if _is_real_file(path) else None
    except (ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}
