"""Keys for skills, suites and tasks. An inert edit leaves them alone, so it cannot buy a new verdict."""

import dataclasses
import hashlib
import json
import posixpath
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import attrgetter

from caliper_ci.changes.impact import AffectedSuite
from caliper_ci.changes.skill_change import INERT_FILES, live_content, live_skill_md
from caliper_ci.model import FETCHED, File, Skill, Task
from caliper_ci.plugin_types import Member
from caliper_ci.repo.tree import Tree, relative_to
from caliper_ci.specs.caliper_fixtures import SPEC_DIR
from caliper_ci.specs.skill_md import SKILL_FILE, SkillMd

IDENTITY = attrgetter("folder", "name", "key")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_as_json_data).encode()).hexdigest()


def skill_key(header: SkillMd, files: Iterable[File]) -> str:
    return digest(repr(live_skill_md(header)), _live_files(file for file in files if file.path != SKILL_FILE))


def plugin_key(manifest: object, members: Sequence[Member], files: Iterable[File]) -> str:
    return digest(manifest, members, _live_files(files))


def skills_key(skills: Sequence[Skill]) -> str:
    return _key_of_set(frozenset(map(IDENTITY, skills)))


def folder_hash(tree: Tree, folder: str) -> str:
    """A hash that, unlike the keys here, changes with any byte of any file in the folder."""
    tree.will_read(tree.under(folder))
    files = [tree.file(path, relative_to(path, folder)) or tree.read(path) for path in tree.under(folder)]
    return digest(files)


def files_key(tree: Tree, paths: Sequence[str]) -> str:
    """A hash of these files' bytes and these submodules' commits. It is empty if there are none."""
    if not paths:
        return ""
    tree.will_read(path for path in paths if path not in tree.submodules)
    return digest([(path, tree.submodules.get(path) or tree.read(path)) for path in paths])


def suite_key(affected: AffectedSuite) -> str:
    """A key that stays the same until one of the suite's skills changes, or the model that it moves to."""
    own = [skill for skill in affected.head if not skill.folder.startswith(FETCHED)]
    key = digest(affected.suite.path, affected.has_the_bases_tasks, skills_key(own), *affected.new_models)
    return key[:24]


def task_key(affected: AffectedSuite, task: Task) -> str:
    """A key for a task, with the files that it can reach."""
    suite = affected.suite
    sources = {item.source for item in task.inputs} | task.support
    sources.update(path for server in suite.mcp_servers for path in server.files)
    reaches_all = SPEC_DIR in task.code and not task.support
    used = [file for file in affected.fixtures if reaches_all or suite.extra_path or file.path in sources]
    graders = []
    if reaches_all:  # hooks and asserts run the head's version of a skill's file, on either arm
        for skill in affected.head:
            files = (file for file in skill.files if file.path != SKILL_FILE)
            graders += [file for file in files if posixpath.join(skill.folder, file.path) in suite.fixtures]
    settings = suite.extra_path, suite.forbidden_patterns, *suite.mcp_servers
    return digest(task, used, _live_files(graders), *settings)


@lru_cache(maxsize=16)
def _key_of_set(identities: frozenset[tuple[str, str, str]]) -> str:
    """It is cached because under `neighbours: all` every suite has the same large set of skills."""
    return digest(sorted(identities))


def _live_files(files: Iterable[File]) -> list[tuple[str, bytes, bool]]:
    counted = (file for file in files if file.path.lower() not in INERT_FILES)
    return sorted((file.path, live_content(file.path, file.content), file.executable) for file in counted)


def _as_json_data(value: object) -> object:
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, frozenset):
        return sorted(value)
    if dataclasses.is_dataclass(value):
        # Fields at their default are left out, so that a release which adds a field keeps earlier keys.
        values = ((field, getattr(value, field.name)) for field in dataclasses.fields(value) if field.compare)
        return {field.name: inner for field, inner in values if inner != field.default}
    return str(value)
