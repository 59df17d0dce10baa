"""Warnings about changes that may concern a skill, and that we cannot measure."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Set

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.installed import installed_files, linked_paths
from caliper_ci.documents.document import LFS_POINTER
from caliper_ci.errors import Problem
from caliper_ci.model import MAX_FILE_BYTES, MAX_FILE_MIB
from caliper_ci.repo.tree import is_under, parents
from caliper_ci.specs.plugin_references import plugin_around
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.text.decoding import to_text

IN_PLUGIN = re.compile(r"\$\{?CLAUDE_PLUGIN_ROOT\}?/([\w./@+-]{0,255}\w)")
MAX_POINTER_BYTES = 1024


def unread_changes(base: Catalog, head: Catalog, changed: Set[str]) -> Iterator[Problem]:
    """Warns of changes that no agent sees: submodules, misnamed or dead SKILL.md files, and huge files."""
    tree = head.tree
    for path, commit in tree.submodules.items():
        if base.tree.submodules.get(path) != commit and not head.config.ignores(path):
            yield Problem("This submodule changed, and skills in it are not read.", "Test them there.", path)
    for path in sorted(changed):
        folder, name = posixpath.split(path)
        if tree.entry(path) is None or head.config.ignores(path):
            continue
        if name.lower() == SKILL_FILE.lower() and head.skills.at(folder) is None:
            if name == SKILL_FILE:
                yield Problem("This link leads to no file in the repository.", "Correct it.", path)
            elif head.skills.enclosing(path) is None and "\nname:" in to_text(tree.peek(path))[:2000]:
                yield Problem(f"Agents load only a file called exactly {SKILL_FILE}.", "Rename it.", path)
        elif head.skills.enclosing(path) is not None and tree.size(path) > MAX_FILE_BYTES:
            cause = f"Files over {MAX_FILE_MIB} MiB are not installed, so this change is not tested."
            yield Problem(cause, "", path)


def unusable_files(head: Catalog, skills: Iterable[str]) -> Iterator[Problem]:
    """Warns of the submodules and Git LFS files in these skills."""
    for folder in skills:
        for path in head.tree.submodules:
            if folder and is_under(path, folder):
                yield Problem("This submodule is not installed with its skill.", "", path)
        for path in installed_files(head, folder).values():
            if head.tree.size(path) < MAX_POINTER_BYTES and head.tree.read(path).startswith(LFS_POINTER):
                yield Problem("The agent gets this file's Git LFS pointer, not its content.", "", path)


def links_out_of_reach(head: Catalog, changed: Set[str], skills: Iterable[str]) -> Iterator[Problem]:
    """Warns of changed files that a skill points to, and that its agent does not get."""
    for folder in skills:
        files = installed_files(head, folder)
        pointed_to = set()
        for target in set(_targets(head, folder, files)):
            if head.tree.entry(target):
                pointed_to.add(target)
            elif not is_under(folder, target):  # else it is about the repository as a whole
                # A link to another skill's folder is a "see also", and no use of its files.
                inside = (path for path in head.tree.under(target) if path in changed)
                pointed_to.update(path for path in inside if not head.skills.enclosing(path))
        for path in sorted(pointed_to - set(files.values())):
            if path in changed and not is_under(path, folder):
                cause = f"{head.skills[folder].name} points to this file, which is not installed with it."
                yield Problem(cause, "To test it, put a symlink to it in the skill's folder.", path)


def _targets(head: Catalog, folder: str, files: dict[str, str]) -> Iterator[str]:
    """Every path that the skill's Markdown may point to outside its folder, from the repository's root."""
    yield from (posixpath.normpath(posixpath.join(folder, link)) for link in linked_paths(head, files))
    if plugin_around(head.skills, folder):  # whose files its suites get
        return
    for page in (real for real in files.values() if real.endswith(".md")):
        for link in IN_PLUGIN.findall(to_text(head.tree.read(page))):
            yield from (posixpath.normpath(posixpath.join(root, link)) for root in parents(folder))
