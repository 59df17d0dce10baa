"""Runs git, in a way that the user's settings and environment cannot make slow or interactive."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.repo.tree import PEEK_BYTES
from caliper_ci.system import process

GIT_SECONDS = 300
SCRATCH_PREFIX = "caliper-ci-git-"
INHERITED_FROM_A_HOOK = (
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
)
# By default git maps whole packs into memory, and loads any file under 512 MiB in one piece.
LOW_MEMORY = f"core.bigFileThreshold={PEEK_BYTES}", "core.packedGitWindowSize=16m", "core.packedGitLimit=64m"


@dataclass(frozen=True)
class Git:
    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    def with_variables(self, **variables: str) -> "Git":
        return replace(self, variables={**self.variables, **variables})

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        finished = self.attempt(*arguments, stdin=stdin)
        if finished.exit_code != 0:
            detail = finished.stderr.decode(errors="replace").strip()
            raise CannotMeasure(Problem(f"`git {arguments[0]}` failed: {detail}"))
        return finished.stdout

    def ask(self, *arguments: str) -> str | None:
        """The one line that a command prints, or None if the command fails."""
        finished = self.attempt(*arguments)
        if finished.exit_code != 0:
            return None
        return finished.stdout.decode(errors="replace").strip()

    def attempt(self, *arguments: str, stdin: bytes = b"") -> process.Finished:
        argv = self._argv(arguments)
        try:
            return process.run(argv, cwd=self.folder, env=self._environ(), stdin=stdin, timeout=GIT_SECONDS)
        except FileNotFoundError:
            raise CannotMeasure(Problem("git is not on PATH.", "Install git.")) from None

    def spawn(self, *arguments: str) -> process.Process:
        return process.spawn(self._argv(arguments), env=self._environ(), cwd=self.folder)

    def settings(self) -> list[tuple[str, str]]:
        """Every key and value of the configuration, in the order in which git reads them."""
        records = os.fsdecode(self.run("config", "--list", "-z")).split("\0")[:-1]
        pairs = (record.partition("\n") for record in records)
        return [(key, value if has_value else "true") for key, has_value, value in pairs]

    def _argv(self, arguments: tuple[str, ...]) -> list[str]:
        argv = ["git"]
        # In a container action the checkout belongs to another user.
        for setting in (f"safe.directory={self.folder}", "core.fsmonitor=false", *LOW_MEMORY):
            argv += ["-c", setting]
        return [*argv, *arguments]

    def _environ(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if name not in INHERITED_FROM_A_HOOK}
        return {**inherited, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **self.variables}
