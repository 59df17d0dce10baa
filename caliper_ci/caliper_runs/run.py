"""One spec on its own, as `caliper run` runs it: k attempts of each task, and no gate."""

import random
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from caliper_ci import __version__
from caliper_ci.agents.caveats import caveats
from caliper_ci.agents.features import refuse_lacking
from caliper_ci.caliper_runs import records as run_records
from caliper_ci.caliper_runs.results_file import ERA, UNUSABLE, AttemptRecord, RunInfo, RunResults
from caliper_ci.caliper_runs.saved_runs import Spool, save_copy, save_run
from caliper_ci.errors import ExitCode, ExpectedError, Problem
from caliper_ci.faults import Fault
from caliper_ci.gate.suite_gate import TRIES_PER_PAIR, Slot, SuiteGate
from caliper_ci.measure.outside_world import Surroundings
from caliper_ci.measure.scheduler import Scheduler
from caliper_ci.model import HEAD, SCRIPTED_MODEL, Arm, Attempt
from caliper_ci.prepare.from_eval_file import LoadedSpec
from caliper_ci.report.notes import network_notes
from caliper_ci.report.problems import described
from caliper_ci.runner.attempt import run_attempt
from caliper_ci.runner.passed_env import passed_variables
from caliper_ci.runner.pools import Job, StepAside, ThreadPool
from caliper_ci.runner.session import Session, open_session
from caliper_ci.runner.workspace import Assignment


@dataclass(frozen=True)
class Ran:
    results: RunResults
    saved: tuple[Path, ...]
    problems: tuple[Problem, ...]
    exit_code: ExitCode


def run_spec(spec: LoadedSpec, folder: Path, copy: Path | None, around: Surroundings) -> Ran:
    """Saves the results under `folder`, and also as `copy`."""
    cancellation = around.cancellation
    refuse_lacking(spec.engine, spec.suite, passed_variables(spec.config.pass_env, around.environ))
    with (
        tempfile.TemporaryFile() as spool_file,
        open_session(
            spec.config,
            [spec.engine],
            spec.judge,
            hidden=[spec.checkout, folder],
            environ=around.environ,
            stopping=cancellation.stopping,
            say=around.progress.say,
            declared_urls=spec.suite.server_urls,
        ) as session,
        cancellation.deferred(),
    ):
        for note in (*session.notes, *caveats(spec.engine)):
            around.progress.say(f"note: {note}")
        run = _Run(spec, session, Spool(spool_file), around)
        stopped_by = run.make_attempts()
        for note in network_notes(run.attempts, spec.config):
            around.progress.say(f"note: {note}")
        results = run.results(interrupted=cancellation.requested or stopped_by is not None)
        saved, problems = [], []
        for save, place in ((save_run, folder), (save_copy, copy)):
            try:
                saved += [save(place, results, run.spool)] if place and results.attempts else []
            except OSError as error:
                cause = f"The results could not be saved in {place}: {error.strerror}."
                problems.append(Problem(cause, "Check the path, its permissions and the disk's free space."))
    problems += _stop_problems(stopped_by) if stopped_by else _measuring_problems(results)
    exit_code = ExitCode.NOT_MEASURED if problems else ExitCode.OK
    if isinstance(stopped_by, ExpectedError):
        exit_code = stopped_by.exit_code
    return Ran(
        results, tuple(saved), tuple(problems), ExitCode.CANCELLED if cancellation.requested else exit_code
    )


class _Run:
    def __init__(self, spec: LoadedSpec, session: Session, spool: Spool, around: Surroundings) -> None:
        self.spec, self.session, self.spool, self.progress = spec, session, spool, around.progress
        self.tasks = spec.suite.tasks
        self.records: list[dict[int, AttemptRecord]] = [{} for _ in self.tasks]
        self.attempts: list[Attempt] = []

    def make_attempts(self) -> Fault | Exception | None:
        """Returns what stopped the run, if anything did."""
        config, count = self.spec.config, len(self.tasks)
        # Each slot is on its last try: Caliper records an unusable attempt, and does not repeat it.
        slots = [Slot(rank, rank % count, TRIES_PER_PAIR - 1) for rank in range(config.k * count)]
        gate = SuiteGate(self.tasks, slots, random.Random(0), compared=False, fail_fast=config.fail_fast)
        self.progress.expect(len(slots))
        scheduler = Scheduler(
            [gate],
            ThreadPool(self.attempt),
            workers=config.workers,
            stopping=self.session.stopping,
            on_attempt=self.show,
        )
        return scheduler.run().stopped_by

    def attempt(self, job: Job, step_aside: StepAside) -> Attempt:
        assert job.pair.slot
        spec, index, number = self.spec, job.pair.task, job.pair.slot.rank // len(self.tasks) + 1
        # With its trigger a probe would be ended early, and the figures of each skill need all that loads.
        task = replace(self.tasks[index], trigger=None)
        arm = Arm(HEAD, spec.engine, spec.installed)
        assignment = Assignment(
            spec.suite,
            task,
            arm,
            spec.fixtures,
            spec.skills,
            spec.customizations or (),
            counts_reads_as_caliper=True,
        )
        attempt, transcript = run_attempt(self.session, assignment, step_aside)
        record = run_records.attempt_record(spec, index, number, attempt, transcript)
        if throttled := self.records[index].get(number):  # the scheduler has run it again
            record = record.model_copy(update={"retries": throttled.retries + 1})
        self.spool.add(run_records.task_id(index), run_records.whole_attempt(record, transcript))
        self.records[index][number] = record
        return replace(attempt, activation_passed=record.activation_passed)

    def show(self, job: Job, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        self.progress.advance(self.tasks[job.pair.task].name, attempt, confirming=False)

    def results(self, interrupted: bool) -> RunResults:
        spec = self.spec
        tasks = [
            run_records.task_record(spec, index, records.values())
            for index, records in enumerate(self.records)
        ]
        info = RunInfo(
            spec=spec.name,
            timestamp=datetime.now(UTC),
            k=spec.config.k,
            backend=spec.engine.backend,
            model=spec.engine.model or self.reported("model"),
            effort=spec.engine.effort,
            era=ERA,
            ablated=spec.ablated,
            mcp_servers=tuple(server.name for server in spec.suite.mcp_servers),
            judge_backend=spec.judge.backend,
            judge_model=spec.judge.model or self.reported("judge_model"),
            judge_prompt_version=f"caliper-ci {__version__}",
            cli_version=self.reported("cli_version"),
            interrupted=interrupted,
            user_customizations=spec.customizations is not None,
            hook_failures=tuple(hook for task in tasks for a in task.attempts for hook in a.hook_failures),
            isolation=self.session.sandbox.isolation,
            scripted=any(attempt.model == SCRIPTED_MODEL for attempt in self.attempts),
        )
        return RunResults(
            run=info,
            skill_snapshots=tuple(run_records.snapshots(spec, self.session.redact)),
            task_results=tuple(tasks),
            aggregate=run_records.aggregate(spec, tasks),
        )

    def reported(self, field: str) -> str | None:
        """What the agent's CLI said of itself."""
        return next(filter(None, (getattr(attempt, field) for attempt in self.attempts)), None)


def _stop_problems(cause: Fault | Exception) -> tuple[Problem, ...]:
    if isinstance(cause, Fault):
        return (
            Problem(f"The run was stopped by {described(cause)}.", cause.fix or "Mend that, and run again."),
        )
    if isinstance(cause, ExpectedError):
        return cause.problems
    from caliper_ci.verdict.exit_code import machine_problem

    return (machine_problem(cause),)


def _measuring_problems(results: RunResults) -> Iterator[Problem]:
    for task in results.task_results:
        failures = {hook.phase: hook for attempt in task.attempts for hook in attempt.hook_failures}
        for phase, hook in failures.items():
            output = f" ({hook.output})" if hook.output else ""
            yield Problem(f"The {phase} hook of '{task.task_name}' failed{output}.", "Mend it.")
    unusable, total = sum(attempt.outcome in UNUSABLE for attempt in results.attempts), len(results.attempts)
    if total and unusable == total:
        yield Problem("No attempt was usable, so nothing was measured.", "The reasons are above.")
    elif 2 * unusable > total:
        yield Problem(f"Only {total - unusable} of {total} attempts were usable.", "The reasons are above.")
