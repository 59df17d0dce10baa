"""The interface that every eval format meets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

from caliper_ci.config import Config
from caliper_ci.documents.document import Document
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Skip, Suite, Task
from caliper_ci.repo.tree import Tree
from caliper_ci.specs.skills import Skills

MAX_TASKS = 2000
PART_MARK = "#"
"""In a suite's path, it leads the name of a part, where a file or a folder holds several suites."""


@dataclass(frozen=True)
class Reading:
    """What was read from an eval file. `suite` is None if it cannot run, or is only part of a suite."""

    path: str
    format: str
    tasks: int = 0
    suite: Suite | None = None
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    ignored_keys: tuple[str, ...] = ()
    foreign: bool = False
    """Whether the file is another tool's. Such a file is listed and never run."""
    unbound: bool = False
    """Whether no skill was found for the file."""
    parts: tuple["Reading", ...] = ()
    """One for each skill, if its cases name several. Those run, and `suite` is all of them together."""

    def at(self, path: str) -> "Reading":
        """The same reading, with it and its suite known by another path."""
        return replace(self, path=path, suite=self.suite and replace(self.suite, path=path))


@dataclass(frozen=True)
class Context:
    """The files, skills and settings that a format may consult while it reads an eval file."""

    tree: Tree
    """The tree with the eval file. It is not the skills' tree if the evals have their own repository."""
    skills: Skills
    config: Config
    edited_copies: Mapping[str, str] = field(default_factory=dict, compare=False)
    """For a skill that a change left alone, the copy of it that the change edited."""
    used_by: dict[str, frozenset[str]] = field(default_factory=dict, compare=False)
    """The files that each evals.json uses, as far as that has been asked."""
    shared_documents: dict[str, Document | BadInput] = field(default_factory=dict, compare=False)
    """The files of settings that many suites share, such as `.vally.yaml`, as far as they have been read."""

    @property
    def is_external(self) -> bool:
        return self.tree is not self.skills.tree

    @property
    def root(self) -> str:
        return "" if self.is_external else self.skills.scope

    def enclosing_skill(self, path: str) -> str | None:
        """The skill whose folder holds the file. A repository of evals has no skills."""
        return None if self.is_external else self.skills.enclosing(path)


@dataclass
class Unrunnable(Exception):
    """Raised for a case that cannot run. The rest of its file still runs."""

    cause: str
    fix: str = ""
    is_flaw: bool = True

    @classmethod
    def because_of(cls, problem: Problem) -> "Unrunnable":
        """For a flaw in one of the case's own files."""
        return cls(f"{problem.place}: {problem.cause.rstrip('.')}", problem.fix)

    def as_skip(self, name: str, path: str, line: int | None) -> Skip:
        problem = Problem(f"Case '{name}' is skipped: {self.cause}.", self.fix, path, line)
        return Skip(name, self.cause, problem, self.is_flaw)

    def as_skip_of(self, task: Task, suite: Suite) -> Skip:
        return self.as_skip(task.name, task.file or suite.path, task.line)


class Format(Protocol):
    """An eval format. Each one is a plain module with these two functions."""

    def claims(self, document: Document) -> bool:
        """Returns whether the content is of this format."""

    def read(self, document: Document, context: Context) -> Reading:
        """Reads the file. Its flaws are returned in the reading, and never raised."""


def too_many_tasks(document: Document, name: str, count: int) -> Reading | None:
    if count <= MAX_TASKS:
        return None
    problem = document.problem([], f"The file has over {MAX_TASKS:,} tasks.", "Split it.")
    return Reading(document.path, name, count, errors=(problem,))
