"""Content keys. They ignore what the plan ignores, so that an inert edit cannot buy a new verdict."""

import dataclasses
import hashlib
import json
import posixpath
from collections.abc import Iterable, Sequence

from caliper_ci.changes.impact import PlannedSuite
from caliper_ci.changes.skill_change import INERT_FILES, essence, substance
from caliper_ci.model import FETCHED, File, Skill, Task
from caliper_ci.repo.tree import Tree, relative_to
from caliper_ci.specs.caliper_fixtures import SPEC_DIR
from caliper_ci.specs.skill_md import SKILL_FILE, SkillMd


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_plain).encode()).hexdigest()


def skill_key(header: SkillMd, files: Iterable[File]) -> str:
    return digest(repr(substance(header)), _files(file for file in files if file.path != SKILL_FILE))


def skills_key(skills: Sequence[Skill]) -> str:
    return digest(sorted((skill.folder, skill.name, skill.key) for skill in skills))


def folder_hash(tree: Tree, folder: str) -> str:
    """Unlike the keys here, this changes with any byte of any file."""
    paths = tree.under(folder)
    tree.preload(paths)
    return digest([tree.file(path, relative_to(path, folder)) or tree.read(path) for path in paths])


def files_key(tree: Tree, paths: Sequence[str]) -> str:
    """Changes with any byte of these files, or the commit of a submodule among them. Empty for none."""
    tree.preload(paths)
    return digest([(path, tree.submodules.get(path) or tree.read(path)) for path in paths]) if paths else ""


def suite_key(planned: PlannedSuite) -> str:
    """Stays the same until one of the suite's skills changes."""
    own = [skill for skill in planned.head if not skill.folder.startswith(FETCHED)]
    return digest(planned.suite.path, planned.is_protected, skills_key(own))[:24]


def task_key(planned: PlannedSuite, task: Task) -> str:
    suite, sources = planned.suite, {item.source for item in task.inputs}
    sources.update(path for server in suite.mcp_servers for path in server.files)
    reaches_all = SPEC_DIR in task.code
    used = [file for file in planned.fixtures if reaches_all or suite.extra_path or file.path in sources]
    # Hooks and asserts run the head's version of a skill's file, on either arm.
    graders = [
        file
        for skill in (planned.head if reaches_all else ())
        for file in skill.files
        if file.path != SKILL_FILE and posixpath.join(skill.folder, file.path) in suite.fixtures
    ]
    return digest(task, used, _files(graders), suite.extra_path, suite.forbidden_patterns, *suite.mcp_servers)


def _files(files: Iterable[File]) -> list[tuple[str, bytes, bool]]:
    return sorted(
        (f.path, essence(f.path, f.content), f.executable) for f in files if f.path.lower() not in INERT_FILES
    )


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, frozenset):
        return sorted(value)
    if dataclasses.is_dataclass(value):
        # Without fields at their default, so that a release which adds one keeps earlier keys.
        values = ((field, getattr(value, field.name)) for field in dataclasses.fields(value) if field.compare)
        return {field.name: inner for field, inner in values if inner != field.default}
    return str(value)
