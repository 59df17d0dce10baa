"""Changes that may concern a skill and that we cannot measure. None is passed over in silence."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.installed import installed_files, linked_paths
from caliper_ci.documents.document import LFS_POINTER
from caliper_ci.errors import Problem
from caliper_ci.model import MAX_FILE_BYTES, MAX_FILE_MIB
from caliper_ci.repo.tree import is_under, parents
from caliper_ci.specs.skill_md import SKILL_FILE

IN_PLUGIN = re.compile(r"\$\{?CLAUDE_PLUGIN_ROOT\}?/([\w./@+-]{0,255}\w)")


def find_oddities(
    base: Catalog, head: Catalog, changed: Collection[str], skills: Iterable[str]
) -> Iterator[Problem]:
    tree = head.tree
    for path, commit in tree.submodules.items():
        if base.tree.submodules.get(path) != commit and not head.config.ignores(path):
            yield Problem("This submodule changed, and skills in it are not read.", "Test them there.", path)
    for path in sorted(changed):
        folder, name = posixpath.split(path)
        entry = tree.entry(path)
        if entry is None or head.config.ignores(path):
            continue
        if name.lower() == SKILL_FILE.lower() and head.skills.at(folder) is None:
            if name == SKILL_FILE:
                yield Problem("This link leads to no file in the repository.", "Correct it.", path)
            elif head.skills.enclosing(path) is None and b"\nname:" in tree.read(path)[:2000]:
                yield Problem(f"Agents load only a file called exactly {SKILL_FILE}.", "Rename it.", path)
        elif entry.size > MAX_FILE_BYTES and head.skills.enclosing(path) is not None:
            cause = f"Files over {MAX_FILE_MIB} MiB are not installed, so this change is not tested."
            yield Problem(cause, "", path)
    for folder in skills:
        for path in tree.submodules:
            if folder and is_under(path, folder):
                yield Problem("This submodule is not installed with its skill.", "", path)
        paths = installed_files(head, folder).values()
        tree.preload(paths)
        for path in paths:
            if tree.read(path).startswith(LFS_POINTER):
                yield Problem("The agent gets this file's Git LFS pointer, not its content.", "", path)


def links_out_of_reach(head: Catalog, changed: Collection[str], skills: Iterable[str]) -> Iterator[Problem]:
    """Changed files that a skill points to, and that its agent does not get."""
    present = sorted(filter(head.tree.entry, changed))
    for folder in skills:
        files = installed_files(head, folder)
        # A link to a folder around the skill is about the repository as a whole.
        targets = {target for target in _targets(head, folder, files) if not is_under(folder, target)}
        given = set(files.values())
        for path in present if targets else ():
            if path not in given and not is_under(path, folder) and _is_pointed_to(head, path, targets):
                cause = f"{head.skills[folder].name} points to this file, which is not installed with it."
                yield Problem(cause, "To test it, put a symlink to it in the skill's folder.", path)


def _targets(head: Catalog, folder: str, files: dict[str, str]) -> Iterator[str]:
    yield from (posixpath.normpath(posixpath.join(folder, link)) for link in linked_paths(head, files))
    for page in (real for real in files.values() if real.endswith(".md")):
        for link in IN_PLUGIN.findall(head.tree.read(page).decode(errors="replace")):
            yield from (posixpath.normpath(posixpath.join(root, link)) for root in parents(folder))


def _is_pointed_to(head: Catalog, path: str, targets: set[str]) -> bool:
    """A link to another skill's folder is a "see also", and no use of its files."""
    return path in targets or (not targets.isdisjoint(parents(path)) and not head.skills.enclosing(path))
