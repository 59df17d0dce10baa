"""Tells the files that an earlier run wrote in an output folder from the user's own."""

import contextlib
import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

RESULT_FILE = "result.json"
COMMENT_FILE = "comment.md"
JUNIT_FILE = "junit.xml"
PAGE_FILE = "evidence.html"
MANIFEST_FILE = "manifest.json"
TRANSCRIPTS = "transcripts"
REPORTS = (RESULT_FILE, COMMENT_FILE, JUNIT_FILE, PAGE_FILE, MANIFEST_FILE)
"""Reports are removed in this order: the verdict first, and last the manifest that vouches for the rest."""

TRANSCRIPT_NAME = re.compile(r"\d{3,}-([A-Za-z0-9._-]|[^\x00-\x7f])+/\d{3,}-[a-z]+\.(json|txt)")
MANIFEST_KEYS = {"format", "protocol_hash", "artifacts"}
TRANSCRIPT_KEYS = {"format", "spec", "task", "arm", "outcome", "turns"}


def find_reports(folder: Path) -> tuple[list[Path], list[Path]]:
    """The reports that the folder's manifest vouches for, and the other files that have a report's name."""
    manifest = _json_object(folder / MANIFEST_FILE)
    vouched_for = set()
    if manifest.keys() >= MANIFEST_KEYS and isinstance(hashes := manifest["artifacts"], dict):
        vouched_for = {name for name in REPORTS if _has_hash(folder / name, hashes.get(name))}
        vouched_for.add(MANIFEST_FILE)
    present = [folder / name for name in REPORTS if os.path.lexists(folder / name)]
    ours = [path for path in present if path.name in vouched_for]
    return ours, [path for path in present if path not in ours]


def find_transcripts(folder: Path) -> tuple[list[Path], list[Path]]:
    """An earlier run's transcripts, and the other files that are in the way of new ones.

    A killed run leaves no manifest, so a transcript is known by its content.
    """
    top = folder / TRANSCRIPTS
    if os.path.lexists(top) and not _is_real_folder(top):
        return [], [top]
    named = [path for path in sorted(top.glob("*/*/*")) if _is_named_like_a_transcript(path)]
    json_files = [path for path in named if path.suffix == ".json"]
    records = {path for path in json_files if _json_object(path).keys() >= TRANSCRIPT_KEYS}
    ours = [path for path in named if path.with_suffix(".json") in records]
    others = [path for path in named if path.with_suffix(".json") not in records]
    # A readable copy is known by its JSON, so it has to be removed first.
    return sorted(ours, key=lambda path: path.suffix != ".txt"), others


def _is_named_like_a_transcript(path: Path) -> bool:
    name_fits = TRANSCRIPT_NAME.fullmatch(f"{path.parent.name}/{path.name}") is not None
    return name_fits and all(map(_is_real_folder, path.parents[:2]))


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _is_real_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _has_hash(path: Path, expected: object) -> bool:
    if not _is_real_file(path):
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == expected


def _json_object(path: Path) -> dict[str, Any]:
    """The JSON object in a file, or an empty one if the file holds anything else."""
    with contextlib.suppress(ValueError, RecursionError):
        if _is_real_file(path) and isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}
