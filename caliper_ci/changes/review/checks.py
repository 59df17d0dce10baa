"""Runs every check on one changed skill."""

import posixpath
from collections.abc import Iterator

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.review.missing_files import missing_files
from caliper_ci.changes.review.powers import changed_powers
from caliper_ci.changes.review.versions import Version
from caliper_ci.changes.skill_change import SkillChange
from caliper_ci.errors import Problem
from caliper_ci.specs.skill_limits import broken_rules
from caliper_ci.specs.skill_md import SkillMd
from caliper_ci.specs.skills import Skills, is_hidden


def findings_by_check(change: SkillChange, base: Catalog, head: Catalog) -> dict[str, list[Problem]]:
    """A SKILL.md that cannot be read is an error of its own, and has none."""
    if change.after.errors:
        return {}
    old = Version(base, change.before) if change.before else None
    new = Version(head, change.after)
    return {
        "missing file": list(missing_files(old, new)),
        "specification": list(_newly_broken_rules(change)),
        "run bit": list(_lost_run_bits(old, new)) if old else [],
        "shared name": list(_shared_name(change, head)),
        "powers": list(changed_powers(change.before, change.after)),
    }


def _newly_broken_rules(change: SkillChange) -> Iterator[Problem]:
    before, after = change.before, change.after
    known = broken_rules(before, is_repository=not before.folder) if before else {}
    for rule, problem in broken_rules(after, is_repository=not after.folder).items():
        if rule not in known:
            yield problem


def _lost_run_bits(base: Version, head: Version) -> Iterator[Problem]:
    could_run = {path for path, real in base.files.items() if base.tree.entries[real].executable}
    moved = {posixpath.basename(path) for path in could_run - head.files.keys()}
    for path, real in head.files.items():
        had_the_bit = path in could_run or (path not in base.files and posixpath.basename(path) in moved)
        if had_the_bit and not head.tree.entries[real].executable and _is_script(head, real):
            fix = "Restore it with `git update-index --chmod=+x`."
            yield Problem("This script is no longer executable.", fix, real, 1)


def _is_script(version: Version, path: str) -> bool:
    """With no `#!`, only a shell script or a compiled program could be run by its name."""
    return path.endswith(".sh") or version.tree.peek(path).startswith((b"#!", b"\x7fELF"))


def _shared_name(change: SkillChange, head: Catalog) -> Iterator[Problem]:
    skill = change.after
    if change.before and change.before.install_name == skill.install_name:
        return
    for folder in head.skills.by_name.get(skill.install_name.lower(), ()):
        if folder != skill.folder and folder in head.skill_folders and _clash(skill, folder, head.skills):
            cause = (
                f"The skill in {folder or '.'} is called '{skill.name}' too, so an agent may get only one."
            )
            yield Problem(cause, "Rename one of them.", skill.path, skill.line_of("name"))
            return


def _clash(skill: SkillMd, other: str, skills: Skills) -> bool:
    """Plugins keep their names apart, and repositories hold copies of a skill for several agents."""
    if skills.plugins.of_skill(skill.folder) != skills.plugins.of_skill(other):
        return False
    if posixpath.dirname(skill.folder) == posixpath.dirname(other):
        return True
    is_an_agents_copy = is_hidden(skill.folder) or is_hidden(other)
    return not is_an_agents_copy and skill.offered_description != skills[other].offered_description
