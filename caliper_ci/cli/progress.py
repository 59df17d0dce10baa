"""What a command hands to its job: variables, and progress on standard error as a bar or as lines."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import click

from caliper_ci.measure.outside_world import OutsideWorld, Progress
from caliper_ci.model import Attempt, Outcome
from caliper_ci.report.escape import log
from caliper_ci.report.numbers import plural
from caliper_ci.system.cancellation import Cancellation

if TYPE_CHECKING:
    import rich.progress


class Lines:
    def __init__(self) -> None:
        self._done = 0
        self._notes: set[str] = set()

    def say(self, message: str) -> None:
        """A note is said once, however many parts of the run have it."""
        if message in self._notes:
            return
        if message.startswith("note: "):
            self._notes.add(message)
        click.echo(log(message), err=True)

    def expect(self, attempts: int) -> None:
        self.say(f"Expecting about {plural(attempts, 'attempt')}, and more for a task that looks worse.")

    def advance(self, label: str, attempt: Attempt) -> None:
        self._done += 1
        word: str = attempt.outcome
        if attempt.outcome is Outcome.NOT_CHECKED:  # a probe, which passes by its activation
            word = "pass" if attempt.passed else "fail"
        self.say(f"[{self._done}] {label}: {word}")


class Bar(Lines):
    def __init__(self, stack: contextlib.ExitStack) -> None:
        super().__init__()
        self._stack = stack
        self._bar: rich.progress.Progress | None = None
        self._expected = 0

    def expect(self, attempts: int) -> None:
        if self._bar:  # drafted suites follow the others
            self._expected = self._done + attempts
            return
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
        self._expected = attempts
        self._row = self._bar.add_task("Attempts", total=attempts, last="")

    def advance(self, label: str, attempt: Attempt) -> None:
        self._done += 1
        if self._bar:
            total = max(self._expected, self._done)
            self._bar.update(self._row, completed=self._done, total=total, last=log(label))


class Counter(Lines):
    """Caliper's form of a line for each attempt, for `run`."""

    _total = 0

    def expect(self, attempts: int) -> None:
        self._total = attempts

    def advance(self, label: str, attempt: Attempt) -> None:
        self._done += 1
        self._total = max(self._total, self._done)  # throttled attempts come round again
        activation = {True: ", right skills", False: ", wrong skills", None: ""}[attempt.activation_passed]
        self.say(f"[{self._done}/{self._total}] {label}: {attempt.outcome}{activation}")


@contextlib.contextmanager
def outside_world(
    cancellation: Cancellation, progress: Progress, environ: Mapping[str, str] = os.environ, *, rehearse: bool
) -> Iterator[OutsideWorld]:
    """For a rehearsal, its variables point to a scripted model that lives until the block ends."""
    if not rehearse:
        yield OutsideWorld(environ, cancellation, progress)
        return
    from caliper_ci.rehearsal.server import RehearsalServer
    from caliper_ci.runner.rehearsal_notice import REHEARSING

    with RehearsalServer() as server:
        yield OutsideWorld(server.environment(environ) | {REHEARSING: "1"}, cancellation, progress)
