"""Which files a box holds, and when."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace

from caliper_ci.agents.registry import agent_for
from caliper_ci.grading.grade import needs_files
from caliper_ci.model import Arm, CheckKind, File, Skill, Suite, Task
from caliper_ci.repo.tree import is_under
from caliper_ci.runner.home import GIT_IDENTITY, empty_repository, runs_inline_commands
from caliper_ci.runner.session import in_folder
from caliper_ci.sandbox.base import HOME, WORK, Box
from caliper_ci.specs.caliper_fixtures import SPEC_DIR, lasting_fixtures
from caliper_ci.specs.skill_md import SKILL_FILE, without_paths

SUPPORT = "support"
"""Mirrors the parts of the repository that hooks and asserts use."""


@dataclass(frozen=True)
class Assignment:
    suite: Suite
    task: Task
    arm: Arm
    fixtures: Sequence[File]
    head: Sequence[Skill]
    """Hooks and asserts use the head's files on every arm, or the arms would be graded differently."""
    home_files: Sequence[File] = ()
    keeps_files: bool = False
    base: Sequence[Skill] = ()
    """With `head`, it decides what both arms' boxes need."""
    counts_reads_as_caliper: bool = False
    """Reading any `NAME/SKILL.md` then counts as loading that skill, wherever the file is."""

    @property
    def reads_files(self) -> bool:
        return self.keeps_files or needs_files(self.task)

    @property
    def needs_judge(self) -> bool:
        return self.keeps_files or any(check.kind is CheckKind.JUDGED for check in self.task.checks)

    @property
    def named_skill(self) -> Skill | None:
        """The skill that the prompt starts with as `/name`, or else the one that the task is about."""
        command, skills = self.task.prompt.partition(" ")[0], self.arm.skills
        typed = next((skill for skill in skills if command == f"/{skill.name}"), None)
        return typed or next((skill for skill in skills if skill.folder == self.task.names), None)

    @property
    def instructions(self) -> str:
        """What the agent is told, by its prompt and its skills."""
        pages = (f.content for skill in self.arm.skills for f in skill.files if f.path.endswith(".md"))
        return "\n".join([self.task.prompt, *(page.decode(errors="replace") for page in pages)])

    def starting_files(self) -> list[File]:
        """Support files that only an assert needs are not here: the agent could read its answers there."""
        skills_folder = posixpath.join(HOME, agent_for(self.arm.engine).SKILLS_FOLDER)
        files = [
            file
            for skill in self.arm.skills
            for file in in_folder(f"{skills_folder}/{skill.name}", self._as_installed(skill))
        ]
        files += in_folder(HOME, [GIT_IDENTITY, *self.home_files])
        if runs_inline_commands([*self.arm.skills, *self.base, *self.head]):
            files += in_folder(HOME, empty_repository(posixpath.relpath(WORK, HOME)))
        if SPEC_DIR in (self.task.setup or ""):
            files += (file for file in self.support_files() if not self._is_on_path(file.path, SUPPORT))
        served = {path for server in self.suite.mcp_servers for path in server.files}
        if self.task.inputs or self.suite.extra_path or served:
            # What the agent itself is handed comes in the arm's version, where it is the skill's own.
            sources = self._by_path(self.arm.skills)
            files += in_folder(
                SUPPORT, [file for path, file in sources.items() if path in served or self._is_on_path(path)]
            )
            for item in self.task.inputs:
                if found := sources.get(item.source) if item.source else File("", item.content):
                    files.append(replace(found, path=f"{WORK}/{item.path}"))
        return files

    def _as_installed(self, skill: Skill) -> Sequence[File]:
        """A task that names a skill starts where its `paths` has let it in, or the name would be unknown."""
        if not skill.needs_paths or skill != self.named_skill:
            return skill.files
        return [
            replace(file, content=without_paths(file.content)) if file.path == SKILL_FILE else file
            for file in skill.files
        ]

    def left_by_setup(self) -> list[str]:
        """Support files that the agent must not find once `setup` has run, since any may be an answer."""
        setup = self.task.setup or ""
        if SPEC_DIR not in setup:
            return []
        served = {path for server in self.suite.mcp_servers for path in server.files}
        sources = [
            path for path in self._by_path(self.head) if path not in served and not self._is_on_path(path)
        ]
        kept = lasting_fixtures(self.suite, setup, sources)
        return [posixpath.join(SUPPORT, path) for path in sources if path not in kept]

    def support_files(self) -> list[File]:
        keeps_the_folder = File(posixpath.join(posixpath.dirname(self.suite.path), ".keep"), b"")
        return in_folder(SUPPORT, [keeps_the_folder, *self._by_path(self.head).values()])

    def hook_environment(self, box: Box) -> dict[str, str]:
        spec_folder = posixpath.join(SUPPORT, posixpath.dirname(self.suite.path))
        return {"CALIPER_WORKDIR": box.path(WORK), SPEC_DIR: box.path(spec_folder)}

    def agent_environment(self, box: Box) -> dict[str, str]:
        folders = [f if f.startswith("/") else box.path(f"{SUPPORT}/{f}") for f in self.suite.extra_path]
        return {"PATH": ":".join([*folders, box.search_path])}

    def _by_path(self, skills: Sequence[Skill]) -> dict[str, File]:
        own = (file for skill in skills for file in in_folder(skill.folder, skill.files))
        return {file.path: file for file in (*own, *self.fixtures)}

    def _is_on_path(self, path: str, prefix: str = "") -> bool:
        return any(
            is_under(path, posixpath.join(prefix, folder).rstrip("/")) for folder in self.suite.extra_path
        )
