"""Progress on standard error: a bar in a terminal, a line for each attempt in a log."""

import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from caliper_ci.measure.outside_world import Progress
from caliper_ci.model import Attempt
from caliper_ci.report.escape import log
from caliper_ci.report.numbers import plural

if TYPE_CHECKING:
    import rich.progress


class Lines:
    def __init__(self) -> None:
        self._done = 0

    def say(self, message: str) -> None:
        click.echo(log(message), err=True)

    def expect(self, screening_attempts: int) -> None:
        self.say(f"Screening with {plural(screening_attempts, 'attempt')}; suspects then get more.")

    def advance(self, label: str, attempt: Attempt, confirming: bool) -> None:
        self._done += 1
        word = "pass" if attempt.passed else "fail" if attempt.outcome == "not_checked" else attempt.outcome
        self.say(f"[{self._done}] {'confirm' if confirming else 'screen'} {label}: {word}")


class Bar(Lines):
    def __init__(self, stack: contextlib.ExitStack) -> None:
        super().__init__()
        self._stack = stack
        self._bar: rich.progress.Progress | None = None

    def expect(self, screening_attempts: int) -> None:
        from rich import progress
        from rich.console import Console
        from rich.table import Column

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(20),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn(
                "{task.fields[last]}", "dim", markup=False, table_column=Column(ratio=1, no_wrap=True)
            ),
            console=Console(stderr=True),
            transient=True,
            expand=True,
        )
        self._stack.enter_context(self._bar)
        self._screening = self._bar.add_task("Screening", total=screening_attempts, last="")
        self._confirming = self._bar.add_task("Confirming", total=None, last="", visible=False)

    def advance(self, label: str, attempt: Attempt, confirming: bool) -> None:
        if self._bar:
            phase = self._confirming if confirming else self._screening
            self._bar.update(phase, advance=1, last=log(label), visible=True)


@contextlib.contextmanager
def show_progress() -> Iterator[Progress]:
    with contextlib.ExitStack() as stack:
        yield Bar(stack) if sys.stderr.isatty() else Lines()
