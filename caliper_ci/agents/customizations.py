"""The user's own skills, rules and settings, for `run --user-customizations`. A diff never loads them."""

import json
import os
from collections.abc import Collection
from pathlib import Path

from caliper_ci.agents.base import Agent
from caliper_ci.documents.loose_json import json_object
from caliper_ci.model import MAX_FILE_BYTES, File
from caliper_ci.repo.credentials import is_credential
from caliper_ci.repo.folders import SharedFolder
from caliper_ci.repo.tree import Withheld, is_secret, is_under
from caliper_ci.text.decoding import to_text

CLAUDE_FOLDERS = (".claude/rules", ".claude/commands", ".claude/agents")
CLAUDE_SETTINGS = ".claude/settings.json"
SETTINGS_FOR_LOGGING_IN = ("env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "forceLoginMethod")
BESIDE_SKILLS = {
    "claude-code": (".claude/CLAUDE.md", *CLAUDE_FOLDERS, CLAUDE_SETTINGS),
    "codex": (".codex/AGENTS.md", ".codex/skills"),
    "opencode": (".config/opencode/AGENTS.md",),
    "pi": (".pi/agent/AGENTS.md",),
    "hermes": (".hermes/SOUL.md",),
}


def user_customizations(
    agent: Agent, home: Path, own_skills: Collection[str]
) -> tuple[tuple[File, ...], dict[str, Withheld]]:
    """Returns the user's files, with paths under the home folder, and those that were withheld.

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
    by_real_path = {os.path.realpath(path): reason for path, reason in withheld.items()}
    # The tree has checked the content of files, but only the names of links.
    for path in (path for path in paths if path == top or path.is_symlink()):
        real = Path(os.path.realpath(path))
        if _is_credential_file(real):
            withheld[str(path)] = Withheld.CREDENTIAL
        elif str(real) in by_real_path:
            withheld[str(path)] = by_real_path[str(real)]
    return [path for path in paths if str(path) not in withheld], withheld


def _is_credential_file(path: Path) -> bool:
    return path.is_file() and is_credential(str(path), path.stat().st_size, lambda _: path.read_bytes())


def _content(relative: str, path: Path) -> bytes:
    """Returns a file's bytes. Claude Code's settings lose the keys that could hold credentials."""
    if relative != CLAUDE_SETTINGS:
        return path.read_bytes()
    settings = json_object(to_text(path.read_bytes()))
    kept = {key: value for key, value in settings.items() if key not in SETTINGS_FOR_LOGGING_IN}
    return json.dumps(kept).encode()
