"""What a change did to one skill. What can affect an agent is called live, and all else inert."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.installed import installed_files
from caliper_ci.repo.git_tree import GitTree
from caliper_ci.repo.tree import ListedTree
from caliper_ci.specs.skill_md import SKILL_FILE, SkillMd

INERT_KEYS = frozenset({"metadata", "license", "version"})
OFFERED_KEYS = ("name", "description", "when_to_use", "disable-model-invocation")
INERT_FILES = frozenset({"license", "license.md", "license.txt"})
MANIFESTS = frozenset({"plugin.json", "marketplace.json", "metadata.json", "package.json"})
VERSION = re.compile(rb'"version"\s*:\s*"[^"\n]{0,64}"')
PROSE_SUFFIXES = (".md", ".mdx", ".txt", ".rst")
CONTINUATIONS = (b"\\", b" `", b" ^")  # of most languages, of PowerShell and of cmd
HERE_DOCUMENT = re.compile(rb"<<[-~]?[ \t]*['\"\\]?([A-Za-z_][\w-]*)")


@dataclass(frozen=True)
class SkillChange:
    before: SkillMd | None
    after: SkillMd
    files: tuple[str, ...]
    """The paths in the skill whose change can matter. If there are none, there is nothing to measure."""
    inert: bool = False
    """Whether something else changed: `metadata`, `license` or trailing white space."""

    @property
    def folder(self) -> str:
        return self.after.folder

    @cached_property
    def front_matter_changed(self) -> bool:
        if self.before is None:
            return True
        keys_changed = _live_keys(self.before) != _live_keys(self.after)
        return keys_changed or len(self.before.warnings) != len(self.after.warnings)

    @property
    def description_changed(self) -> bool:
        """Whether the agent is offered something else, which may take or leave other skills' prompts."""
        before = _live_keys(self.before) if self.before else {}
        after = _live_keys(self.after)
        return any(before.get(key) != after.get(key) for key in OFFERED_KEYS)

    @property
    def descriptions(self) -> tuple[str | None, str]:
        """The base's description, or None for a new skill, and the head's."""
        before = str(self.before.front_matter.get("description", "")) if self.before else None
        return before, str(self.after.front_matter.get("description", ""))

    @property
    def body_changed(self) -> bool:
        return self.before is None or _live_body(self.before) != _live_body(self.after)

    @property
    def mends_skill_md(self) -> bool:
        return self.before is not None and bool(self.before.errors) and not self.after.errors


def compare_skill(base: Catalog, old: str | None, head: Catalog, new: str) -> SkillChange:
    """Compares the skill in the base's folder `old`, which is None for a new skill, with the head's `new`."""
    after = head.skills[new]
    after_files = installed_files(head, new)
    if old is None:
        return SkillChange(None, after, tuple(after_files))
    before = base.skills[old]
    before_files = installed_files(base, old)
    changed = []
    inert = False
    for path in sorted(before_files.keys() | after_files.keys()):
        # A file that is installed on one side only may just have become, or stopped being, a fixture.
        old_path = before_files.get(path) or base.tree.find_file(old, path)
        new_path = after_files.get(path) or head.tree.find_file(new, path)
        if old_path and new_path and is_same_file(base.tree, old_path, head.tree, new_path):
            continue
        if path == SKILL_FILE:
            same = live_skill_md(before) == live_skill_md(after)
        elif old_path and new_path and path.endswith((*MANIFESTS, *PROSE_SUFFIXES)):
            was, now = base.tree.read(old_path), head.tree.read(new_path)
            # With equal content, it is the file's mode that changed.
            same = was != now and live_content(path, was) == live_content(path, now)
        else:
            same = False
        if same or path.lower() in INERT_FILES:
            inert = True
        else:
            changed.append(path)
    return SkillChange(before, after, tuple(changed), inert=inert)


def is_same_file(base: ListedTree, old: str, head: ListedTree, new: str) -> bool:
    if isinstance(base, GitTree) and isinstance(head, GitTree):  # only git's ids tell content
        return base.entries[old] == head.entries[new]
    return base.file(old, "") == head.file(new, "")


def live_content(path: str, content: bytes) -> bytes:
    """The content of a file other than SKILL.md, without what cannot affect an agent."""
    if posixpath.basename(path) in MANIFESTS:
        return VERSION.sub(b"", content)
    return without_trailing_space(content) if path.endswith(PROSE_SUFFIXES) else content


def without_trailing_space(content: bytes) -> bytes:
    """It stays where it changes what code does: after a line's continuation, and a here-document's end."""
    end_words = set(HERE_DOCUMENT.findall(content))
    lines = []
    for line in content.splitlines():
        bare = line.rstrip()
        is_live = bare.endswith(CONTINUATIONS) or bare.lstrip() in end_words
        lines.append(line if is_live else bare)
    return b"\n".join(lines).rstrip()


def _live_keys(skill: SkillMd) -> dict[str, Any]:
    """The front matter without what cannot affect an agent."""
    return {
        key: without_trailing_space(value.encode()) if isinstance(value, str) else value
        for key, value in sorted(skill.front_matter.items(), key=lambda item: str(item[0]))
        if key not in INERT_KEYS
    }


def _live_body(skill: SkillMd) -> bytes:
    return without_trailing_space(skill.body.encode())


def live_skill_md(skill: SkillMd) -> tuple[object, ...]:
    """A SKILL.md without what cannot affect an agent."""
    # Some agents drop a skill whose front matter is not strict YAML, so that counts too.
    flaws = bool(skill.errors), len(skill.warnings)
    return _live_keys(skill), _live_body(skill), flaws
