"""Failures that we expect, and the exit code of each."""

from dataclasses import dataclass
from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    BAD_INPUT = 1
    NOT_MEASURED = 2
    BAR_MISSED = 3
    CANCELLED = 130


@dataclass(frozen=True)
class Problem:
    """Something that a person has to fix: where it is, why it matters, and how."""

    cause: str
    fix: str = ""
    path: str | None = None
    line: int | None = None

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path or ""

    def __str__(self) -> str:
        text = f"{self.cause} {self.fix}".strip()
        return f"{self.place}: {text}" if self.place else text


class ExpectedError(Exception):
    """A failure that is shown as a list of problems, never as a traceback."""

    exit_code: ExitCode

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


class BadInput(ExpectedError):
    """A flag, the config, an eval file or a SKILL.md is wrong."""

    exit_code = ExitCode.BAD_INPUT


class CannotMeasure(ExpectedError):
    """The agent, key, provider or sandbox is unusable, so further attempts would be wasted."""

    exit_code = ExitCode.NOT_MEASURED


class Cancelled(ExpectedError):
    """The run is stopping; the work in hand is dropped."""

    exit_code = ExitCode.CANCELLED
