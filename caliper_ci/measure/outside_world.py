"""What a job gets from the outside: variables, signals and a place to show progress."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from caliper_ci.model import Attempt
from caliper_ci.system.cancellation import Cancellation


class Progress(Protocol):
    def say(self, message: str) -> None: ...

    def expect(self, attempts: int) -> None: ...

    def advance(self, label: str, attempt: Attempt) -> None: ...


@dataclass(frozen=True)
class OutsideWorld:
    environ: Mapping[str, str] = field(repr=False)
    cancellation: Cancellation
    progress: Progress
