"""The user's own skills, rules and settings, for `run --user-customizations`. A diff never loads them."""

import json
import os
from collections.abc import Collection
from pathlib import Path

from caliper_ci.agents.base import Agent
from caliper_ci.agents.turn_log import parse_event
from caliper_ci.model import MAX_FILE_BYTES, File
from caliper_ci.repo.credentials import is_credential
from caliper_ci.repo.folders import SharedFolder
from caliper_ci.repo.tree import Withheld, is_secret, is_under

CLAUDE_SETTINGS = ".claude/settings.json"
SETTINGS_FOR_LOGGING_IN = ("env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "forceLoginMethod")
BESIDE_SKILLS = {
    "claude-code": (
        ".claude/CLAUDE.md",
        ".claude/rules",
        ".claude/commands",
        ".claude/agents",
        CLAUDE_SETTINGS,
    ),
    "codex": (".codex/AGENTS.md", ".codex/skills"),
    "opencode": (".config/opencode/AGENTS.md",),
    "pi": (".pi/agent/AGENTS.md",),
    "hermes": (".hermes/SOUL.md",),
}


def user_customizations(
    agent: Agent, home: Path, own_skills: Collection[str]
) -> tuple[tuple[File, ...], dict[str, Withheld]]:
    """The files, by path under the home folder, and those that were withheld.

    A spec's own skills replace the user's of the same name.
    """
    replaced = [f"{agent.SKILLS_FOLDER}/{name}" for name in own_skills]
    files = []
    withheld: dict[str, Withheld] = {}
    for name in (agent.SKILLS_FOLDER, *BESIDE_SKILLS.get(agent.NAME, ())):
        place = home / name
        # A link to a folder is followed only at the top, which is how people install skills.
        for top in sorted(place.iterdir()) if place.is_dir() else [place]:
            if any(is_under(top.relative_to(home).as_posix(), folder) for folder in replaced):
                continue
            paths, kept_back = _files_at(top)
            withheld |= kept_back
            for path in paths:
                relative = path.relative_to(home).as_posix()
                if not is_secret(relative) and path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
                    files.append(File(relative, _content(relative, path), os.access(path, os.X_OK)))
    return tuple(files), withheld


def _files_at(top: Path) -> tuple[list[Path], dict[str, Withheld]]:
    paths = [top]
    withheld: dict[str, Withheld] = {}
    if top.is_dir():
        tree = SharedFolder(top, named=top)
        paths = [top / inner for inner in tree.under("")]
        withheld = {str(top / inner): reason for inner, reason in tree.withheld.items()}
    targets = {os.path.realpath(path): reason for path, reason in withheld.items()}
    for path in paths:
        # The tree has looked at files, and at links only by their names.
        if (path == top or path.is_symlink()) and (
            reason := _why_withheld(Path(os.path.realpath(path)), targets)
        ):
            withheld[str(path)] = reason
    return [path for path in paths if str(path) not in withheld], withheld


def _why_withheld(real: Path, known: dict[str, Withheld]) -> Withheld | None:
    if real.is_file() and is_credential(str(real), real.stat().st_size, lambda _: real.read_bytes()):
        return Withheld.CREDENTIAL
    return known.get(str(real))


def _content(relative: str, path: Path) -> bytes:
    if relative != CLAUDE_SETTINGS:
        return path.read_bytes()
    settings = parse_event(path.read_text(encoding="utf-8-sig", errors="replace"))
    return json.dumps(
        {key: value for key, value in settings.items() if key not in SETTINGS_FOR_LOGGING_IN}
    ).encode()
