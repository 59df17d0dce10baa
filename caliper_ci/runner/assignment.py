"""What one attempt is to do, and which files its box holds at each step."""

import hashlib
import posixpath
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from caliper_ci.agents.registry import MCP_VARIABLE, agent_for
from caliper_ci.model import IN_REPOSITORY, Arm, File, McpServer, PastTurn, Skill, Suite, Task
from caliper_ci.repo.tree import is_under
from caliper_ci.runner.installation import Installation
from caliper_ci.runner.mocks import mock_files
from caliper_ci.sandbox.base import HOME, WORK, Box
from caliper_ci.specs.caliper_fixtures import SPEC_DIR, lasting_fixtures
from caliper_ci.specs.inline_commands import INLINE_COMMAND
from caliper_ci.specs.skill_md import SKILL_FILE, page_of, without_paths
from caliper_ci.text.decoding import to_text

SUPPORT = "support"
"""The folder of a box that mirrors the parts of the repository that hooks and asserts use."""
NAME, EMAIL = "Agent", "agent@example.invalid"
GIT_IDENTITY = File(".gitconfig", f"[user]\n\tname = {NAME}\n\temail = {EMAIL}\n".encode())
SLASH_COMMAND = re.compile(r"/(\S+)\s?(.*)", re.DOTALL)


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
    """What a box is given depends on both `base` and `head`, so that the arms start alike."""
    counts_reads_as_caliper: bool = False
    """Whether reading any `NAME/SKILL.md` counts as loading that skill, wherever the file is."""

    @property
    def needs_judge(self) -> bool:
        return self.keeps_files or self.task.is_judged

    @property
    def skills_folder(self) -> str:
        return f"{HOME}/{agent_for(self.arm.engine).SKILLS_FOLDER}"

    @cached_property
    def installation(self) -> Installation:
        return Installation(self.arm.skills, agent_for(self.arm.engine))

    @cached_property
    def typed(self) -> tuple[str, str]:
        """The name that the prompt starts with as `/name`, if it does, and the rest of the prompt."""
        return _as_command(self.task.prompt)

    @property
    def named_skill(self) -> Skill | None:
        """The skill that the prompt starts with as `/name`, or else the one that the task is about."""
        if self.installation.plugin_with_command(self.typed[0]):
            return None
        about = (skill for skill in self.installation.skills if skill.folder == self.task.names)
        return self.installation.called(self.typed[0]) or next(about, None)

    @property
    def mocked_servers(self) -> set[str]:
        return {mock.server for mock in self.task.mocks}

    @property
    def instructions(self) -> str:
        """What the agent is told, by its prompt and its skills."""
        pages = (f.content for skill in self.arm.skills for f in skill.files if f.path.endswith(".md"))
        return "\n".join([self.task.prompt, *map(to_text, pages)])

    def texts(self) -> Iterator[str]:
        """Yields the task's prompt and code, and every file of its skills."""
        yield from (self.task.prompt, self.task.code)
        yield from (to_text(file.content) for skill in self.arm.skills for file in skill.files)

    def history(self, box: Box) -> tuple[PastTurn, ...]:
        """Returns the task's earlier turns, with a user's `/name` expanded to the arm's version of it."""
        turns = []
        for turn in self.task.history:
            name, arguments = _as_command(turn.text.strip())
            if turn.by_user and (skill := self.installation.called(name)):
                body = page_of(skill)
                if body.startswith("---"):  # front matter
                    body = body.partition("\n---")[2].partition("\n")[2].strip()
                if "$ARGUMENTS" not in body:
                    body += "\n\n$ARGUMENTS"
                body = body.replace("$ARGUMENTS", arguments.strip())
                folder = box.path(self.installation.of(skill).path)
                turn = replace(turn, text=f"Base directory for this skill: {folder}\n\n{body}")
            turns.append(turn)
        return tuple(turns)

    def mcp_servers(self, box: Box, env: Mapping[str, str]) -> tuple[McpServer, ...]:
        """Returns the suite's servers, with the box's paths and variables filled in."""
        variables = {**env, "HOME": box.path(HOME)}
        expand = partial(MCP_VARIABLE.sub, lambda match: variables[match[1]])
        servers = []
        for server in self.suite.mcp_servers:
            if server.name in self.mocked_servers:
                continue
            command = tuple(word.replace(IN_REPOSITORY, f"{box.path(SUPPORT)}/") for word in server.command)
            values = tuple((name, expand(value)) for name, value in server.values)
            servers.append(replace(server, command=command, url=expand(server.url), values=values))
        return tuple(servers)

    def starting_files(self) -> list[File]:
        """The files that the box starts with. Those for an assert come later: they may hold answers."""
        installed = list(self.installation.plugin_files(self.mocked_servers))
        for placed in self.installation.placed:
            installed += in_folder(placed.path, self._as_installed(placed.skill))
        # A file that one skill points to may be another's own.
        files = list({file.path: file for file in installed}.values())
        files += mock_files(self.task.mocks)
        files += in_folder(HOME, [GIT_IDENTITY, *self.home_files])
        pages = (page for skill in (*self.arm.skills, *self.base, *self.head) for page in _pages_of(skill))
        # Claude Code gives up on a skill whose inline command fails, as git would outside a repository.
        if self.task.rules or any(map(INLINE_COMMAND.search, pages)):
            files += in_folder(HOME, _empty_repository())
        if SPEC_DIR in (self.task.setup or ""):
            files += (file for file in self.support_files() if not self._is_on_path(file.path, SUPPORT))
        if self.task.inputs or self.suite.extra_path or self.suite.mcp_servers or self._readable:
            # What the agent itself is handed comes in the arm's version, where it is the skill's own.
            sources = self._by_path(self.arm.skills)
            files += in_folder(SUPPORT, [file for path, file in sources.items() if self._agent_uses(path)])
            for item in self.task.inputs:
                if not item.source:
                    files.append(File(f"{WORK}/{item.path}", item.content))
                elif item.source in sources:
                    files.append(replace(sources[item.source], path=f"{WORK}/{item.path}"))
        return files

    def _as_installed(self, skill: Skill) -> Sequence[File]:
        """Takes `paths` out of a skill that the task names, or the agent would not know that name."""
        if not skill.needs_paths or skill != self.named_skill:
            return skill.files
        return [
            replace(file, content=without_paths(file.content)) if file.path == SKILL_FILE else file
            for file in skill.files
        ]

    def left_by_setup(self) -> list[str]:
        """Returns the support files to remove once `setup` has run, since any may give an answer away."""
        setup = self.task.setup or ""
        if SPEC_DIR not in setup:
            return []
        sources = [path for path in self._by_path(self.head) if not self._agent_uses(path)]
        # In `claude plugin eval` too, the agent cannot read what the scaffold could.
        kept = set() if self.task.rules else lasting_fixtures(self.suite, setup, sources)
        return [posixpath.join(SUPPORT, path) for path in sources if path not in kept]

    def support_files(self) -> list[File]:
        keeps_the_folder = File(posixpath.join(posixpath.dirname(self.suite.path), ".keep"), b"")
        return in_folder(SUPPORT, [keeps_the_folder, *self._by_path(self.head).values()])

    def hook_environment(self, box: Box, passed: Mapping[str, str]) -> dict[str, str]:
        spec_folder = posixpath.join(SUPPORT, posixpath.dirname(self.suite.path))
        return {**passed, "CALIPER_WORKDIR": box.path(WORK), SPEC_DIR: box.path(spec_folder)}

    def agent_environment(self, box: Box, passed: Mapping[str, str]) -> dict[str, str]:
        folders = [f if f.startswith("/") else box.path(f"{SUPPORT}/{f}") for f in self.suite.extra_path]
        own = dict(self.task.rules.env if self.task.rules else self.task.env)
        return {**own, **passed, "PATH": ":".join([*folders, box.search_path])}

    def _by_path(self, skills: Sequence[Skill]) -> dict[str, File]:
        own = (file for skill in skills for file in in_folder(skill.folder, skill.files))
        files = {file.path: file for file in (*own, *self.fixtures)}
        if self.task.rules:  # it knows what it needs, and other cases' fixtures may be large
            return {
                path: file
                for path, file in files.items()
                if path in self.task.support or self._agent_uses(path)
            }
        return files

    @property
    def _readable(self) -> tuple[str, ...]:
        return self.task.rules.readable if self.task.rules else ()

    def _agent_uses(self, path: str) -> bool:
        if path in self.task.support and any(is_under(path, folder) for folder in self._readable):
            return True
        return self._is_on_path(path) or any(path in server.files for server in self.suite.mcp_servers)

    def _is_on_path(self, path: str, prefix: str = "") -> bool:
        folders = (posixpath.join(prefix, folder).rstrip("/") for folder in self.suite.extra_path)
        return any(is_under(path, folder) for folder in folders)


def _as_command(prompt: str) -> tuple[str, str]:
    match = SLASH_COMMAND.fullmatch(prompt)
    return (match[1], match[2]) if match else ("", prompt)


def _pages_of(skill: Skill) -> list[str]:
    """A skill's SKILL.md, or a plugin's commands."""
    if skill.plugin is None:
        return [page_of(skill)]
    commands = dict(skill.plugin.commands).values()
    return [to_text(file.content) for file in skill.files if file.path in commands]


def in_folder(folder: str, files: Sequence[File]) -> list[File]:
    return [replace(file, path=posixpath.normpath(posixpath.join(folder, file.path))) for file in files]


def _empty_repository() -> list[File]:
    """Returns the files, for the home folder, of a git repository with one empty commit on main.

    Git finds it by looking upwards from the working folder. So that folder is the top of a work tree and
    still holds nothing, and a task can make or clone a repository of its own there.
    """
    tree_id, tree = _git_object("tree", "")
    signature = f"{NAME} <{EMAIL}> 1767225600 +0000"
    body = f"tree {tree_id}\nauthor {signature}\ncommitter {signature}\n\nInitial commit\n"
    commit_id, commit = _git_object("commit", body)
    settings = f"[core]\n\trepositoryformatversion = 0\n\tworktree = ../{posixpath.relpath(WORK, HOME)}\n"
    return [
        tree,
        commit,
        File(".git/HEAD", b"ref: refs/heads/main\n"),
        File(".git/refs/heads/main", f"{commit_id}\n".encode()),
        File(".git/config", settings.encode()),
    ]


def _git_object(kind: str, body: str) -> tuple[str, File]:
    content = f"{kind} {len(body)}\0{body}".encode()
    name = hashlib.sha1(content, usedforsecurity=False).hexdigest()
    return name, File(f".git/objects/{name[:2]}/{name[2:]}", zlib.compress(content))
