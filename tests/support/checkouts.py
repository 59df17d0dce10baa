"""A repository of skills beside a large application, and the ways in which a workflow may check it out."""

import random

from tests.support.repos import CONFIG, GATED, Link, evals, skill

NAMES = ["greet", *(f"skill{number}" for number in range(12))]
BULK_BYTES = 40_000
"""The size of each file that no skill needs. It does not compress, so fetching even one shows."""
PARTIAL = {
    "blobless": {"filter": "blob:none"},
    "size limit": {"filter": "blob:limit=60"},
    "treeless": {"filter": "tree:0"},
    "cone with the skills": {"sparse": ["skills"]},
    "cone without them": {"sparse": ["docs"]},
    "patterns": {"sparse": ["/docs/"], "cone": False},
    "treeless cone": {"sparse": ["docs"], "filter": "tree:0"},
}


def monorepo():
    files = {CONFIG: GATED, "README.md": "old", "docs/guide.md": "old", ".gitignore": "*.log\n"}
    files |= {
        ".gitattributes": "*.txt text\n",
        "shared/tone.md": "Be warm.",
        ".claude/skills": Link("../skills"),
    }
    for name in NAMES:
        case = {"prompt": f"Do {name}.", "expectations": ["Is warm"], "files": ["evals/files/input.txt"]}
        files |= {
            f"skills/{name}/SKILL.md": skill(name, "cat ../../shared/tone.md"),
            f"skills/{name}/evals/evals.json": evals(case).replace('"greet"', f'"{name}"'),
            f"skills/{name}/evals/files/input.txt": f"input of {name}",
            **{f"skills/{name}/scripts/{number}.sh": f"echo {name} {number}" for number in range(4)},
        }
    for name in ("app/a.bin", "app/data.json", "app/settings.yml", "app/notes.md", "shared/video.mp4"):
        files[name] = random.Random(name).randbytes(BULK_BYTES)
    return files


def snapshot(folder):
    """Every path below a folder, with its owner, its mode and its content."""
    found = {}
    for path in folder.rglob("*"):
        status = path.lstat()
        is_file = path.is_file() and not path.is_symlink()
        found[path] = status.st_uid, status.st_gid, status.st_mode, is_file and path.read_bytes()
    return found
