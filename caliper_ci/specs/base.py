"""The seam between eval formats and the rest."""

from dataclasses import dataclass
from typing import Protocol

from caliper_ci.config import Config
from caliper_ci.documents.document import Document
from caliper_ci.errors import Problem
from caliper_ci.model import Suite
from caliper_ci.repo.tree import Tree
from caliper_ci.specs.skills import Skills

MAX_TASKS = 2000


@dataclass(frozen=True)
class Reading:
    """What an eval file came to. `suite` is None if it cannot run, or is only part of a suite."""

    path: str
    format: str
    tasks: int = 0
    suite: Suite | None = None
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    ignored_keys: tuple[str, ...] = ()
    foreign: bool = False
    """Another tool's file, which is listed and never run."""
    unbound: bool = False
    """No skill was found for it."""


@dataclass(frozen=True)
class Context:
    """What a reader may look up around its file."""

    tree: Tree
    """Holds the eval file. It is not the skills' tree if the evals have a repository of their own."""
    skills: Skills
    config: Config

    @property
    def is_external(self) -> bool:
        return self.tree is not self.skills.tree

    @property
    def root(self) -> str:
        return "" if self.is_external else self.skills.scope


class Format(Protocol):
    """Met by a plain module."""

    def claims(self, document: Document) -> bool:
        """Whether the content is of this format."""

    def read(self, document: Document, context: Context) -> Reading:
        """Flaws go in the reading; nothing is raised."""


def too_many_tasks(document: Document, name: str, count: int) -> Reading | None:
    if count <= MAX_TASKS:
        return None
    problem = document.problem([], f"The file has over {MAX_TASKS:,} tasks.", "Split it.")
    return Reading(document.path, name, count, errors=(problem,))
