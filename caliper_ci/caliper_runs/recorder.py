"""Collects the records of a run's attempts, new or regraded, and saves them as its results."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from caliper_ci import __version__
from caliper_ci.caliper_runs import records
from caliper_ci.caliper_runs.results_file import ERA, UNUSABLE, AttemptRecord, RunInfo, RunResults
from caliper_ci.caliper_runs.saved_runs import Spool, save_copy, save_run
from caliper_ci.caliper_runs.spec import Spec
from caliper_ci.errors import Cancelled, CannotMeasure, ExitCode, Problem
from caliper_ci.faults import Fault
from caliper_ci.measure.measure import stop_error
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.model import SCRIPTED_MODEL, Attempt, Transcript
from caliper_ci.report.notes import obstacles
from caliper_ci.report.problems import described
from caliper_ci.report.task_names import shown_name
from caliper_ci.runner.session import Session
from caliper_ci.verdict.exit_code import decide


class Places(NamedTuple):
    """Where results are saved."""

    folder: Path
    copy: Path | None


class FinishedRun(NamedTuple):
    results: RunResults
    saved: list[Path]
    problems: list[Problem]
    exit_code: ExitCode


class Recorder:
    def __init__(self, spec: Spec, session: Session, spool: Spool, world: OutsideWorld) -> None:
        self.spec, self.session, self.spool, self.world = spec, session, spool, world
        self.records: list[dict[int, AttemptRecord]] = [{} for _ in spec.tasks]
        self.attempts: list[Attempt] = []
        self.problems: list[Problem] = []

    def add(self, index: int, number: int, attempt: Attempt, transcript: Transcript, retries: int) -> Attempt:
        """Records an attempt of the task at `index`, and returns it with its verdict on activation."""
        record = records.attempt_record(self.spec, index, number, attempt, transcript)
        record = record.model_copy(update={"retries": retries})
        self.spool.add(self.spec.task_id(index), records.whole_attempt(record, transcript))
        self.records[index][number] = record
        return replace(attempt, activation_passed=record.activation_passed)

    def show(self, index: int, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        task = self.spec.tasks[index]
        self.world.progress.advance(shown_name(task.name, task.prompt), attempt)

    def finish(
        self, cause: Fault | Exception | None, places: Places, regraded_from: datetime | None = None
    ) -> FinishedRun:
        """`cause` is what stopped the run, if anything did."""
        plan, is_cancelled = self.spec.plan, self.world.cancellation.requested
        for note in obstacles(self.attempts, plan.config, from_a_stranger=False):
            self.world.progress.say(f"note: {note}")
        results = self._results(regraded_from, interrupted=is_cancelled or cause is not None)
        saved = self._save(results, places)

        if isinstance(cause, Fault):
            fix = cause.fix or "Fix that, and run again."
            cause = CannotMeasure(Problem(f"The run was stopped by {described(cause)}.", fix))
        stopped_by = stop_error(cause, plan)
        problems = [*self.problems, *(stopped_by.problems if stopped_by else _measuring_problems(results))]
        if is_cancelled:
            stopped_by = Cancelled()
        exit_code = decide(problems=problems, stopped_by=stopped_by).exit_code
        return FinishedRun(results, saved, problems, exit_code)

    def _results(self, regraded_from: datetime | None, *, interrupted: bool) -> RunResults:
        spec, redact = self.spec, self.session.redact
        tasks = [records.task_record(spec, index, own.values()) for index, own in enumerate(self.records)]
        info = RunInfo(
            spec=spec.name,
            timestamp=datetime.now(UTC),
            k=spec.plan.config.k,
            backend=spec.planned.engine.backend,
            model=spec.planned.engine.model or self._reported("model"),
            effort=spec.planned.engine.effort,
            era=ERA,
            ablated=spec.ablated,
            mcp_servers=tuple(server.name for server in spec.planned.suite.mcp_servers),
            judge_backend=spec.plan.judge.backend,
            judge_model=spec.plan.judge.model or self._reported("judge_model"),
            judge_prompt_version=f"caliper-ci {__version__}",
            cli_version=self._reported("cli_version"),
            interrupted=interrupted,
            user_customizations=spec.customizations is not None,
            hook_failures=tuple(hook for task in tasks for a in task.attempts for hook in a.hook_failures),
            isolation=self.session.sandbox.isolation,
            scripted=any(attempt.model == SCRIPTED_MODEL for attempt in self.attempts),
            eval_file=str(spec.path),
            flags=spec.flags,
            tasks_in_file=len(spec.all_task_names),
            regraded_from=regraded_from,
        )
        return RunResults(
            run=info,
            skill_snapshots=tuple(records.snapshot(spec, skill, redact) for skill in spec.installed),
            task_results=tuple(tasks),
            aggregate=records.aggregate(spec, tasks),
        )

    def _save(self, results: RunResults, places: Places) -> list[Path]:
        """Writes both files. If one cannot be written, the other still is."""
        saved = []
        for save, place in ((save_run, places.folder), (save_copy, places.copy)):
            try:
                if place and results.attempts:
                    saved.append(save(place, results, self.spool))
            except OSError as error:
                cause = f"The results could not be saved in {place}: {error.strerror}."
                fix = "Check the path, its permissions and the disk's free space."
                self.problems.append(Problem(cause, fix))
        return saved

    def _reported(self, field: str) -> str | None:
        """The first value that an attempt has for this field, such as the version that the CLI gave."""
        return next(filter(None, (getattr(attempt, field) for attempt in self.attempts)), None)


def _measuring_problems(results: RunResults) -> Iterator[Problem]:
    for task in results.task_results:
        failures = {hook.phase: hook for attempt in task.attempts for hook in attempt.hook_failures}
        for phase, hook in failures.items():
            output = f" ({hook.output})" if hook.output else ""
            yield Problem(f"The {phase} hook of '{task.task_name}' failed{output}.", "Fix it.")
    unusable, total = sum(attempt.outcome in UNUSABLE for attempt in results.attempts), len(results.attempts)
    if total and unusable == total:
        yield Problem("No attempt was usable, so nothing was measured.", "The reasons are above.")
    elif 2 * unusable > total:
        yield Problem(f"Only {total - unusable} of {total} attempts were usable.", "The reasons are above.")
