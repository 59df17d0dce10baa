"""One spec on its own, as `caliper run` runs it: k attempts of each task, and no gate."""

import random
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from caliper_ci import __version__
from caliper_ci.agents.caveats import caveats
from caliper_ci.caliper_runs import records
from caliper_ci.caliper_runs.results_file import ERA, UNUSABLE, AttemptRecord, RunInfo, RunResults
from caliper_ci.caliper_runs.saved_runs import Spool, save_copy, save_run
from caliper_ci.caliper_runs.spec import Spec
from caliper_ci.errors import Cancelled, CannotMeasure, ExitCode, Problem
from caliper_ci.faults import Fault
from caliper_ci.gate.draws import Slot
from caliper_ci.gate.gate import Gate
from caliper_ci.gate.suite_gate import TRIES_PER_SLOT, Rules, SuiteGate
from caliper_ci.measure.measure import open_session_for, refuse_what_cannot_run, stop_error
from caliper_ci.measure.outside_world import OutsideWorld, Progress
from caliper_ci.measure.scheduler import Scheduler
from caliper_ci.model import HEAD, SCRIPTED_MODEL, Arm, Attempt
from caliper_ci.report.notes import obstacles
from caliper_ci.report.problems import described
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.attempt import run_attempt
from caliper_ci.runner.pools import Job, StepAside, ThreadPool
from caliper_ci.runner.session import Session
from caliper_ci.verdict.exit_code import decide


class FinishedRun(NamedTuple):
    results: RunResults
    saved: list[Path]
    problems: list[Problem]
    exit_code: ExitCode


def run_spec(spec: Spec, folder: Path, copy: Path | None, world: OutsideWorld) -> FinishedRun:
    """Runs the spec, and saves the results under `folder` and also as `copy`."""
    plan, cancellation = spec.plan, world.cancellation
    refuse_what_cannot_run(plan, world.environ)
    with (
        tempfile.TemporaryFile() as spool_file,
        open_session_for(plan, [folder], world) as session,
        cancellation.deferred(),
    ):
        for note in (*session.notes, *caveats(spec.planned.engine)):
            world.progress.say(f"note: {note}")
        run = _Run(spec, session, Spool(spool_file), world.progress)
        cause = run.make_attempts()
        for note in obstacles(run.attempts, plan.config, from_a_stranger=False):
            world.progress.say(f"note: {note}")
        results = run.results(interrupted=cancellation.requested or cause is not None)
        saved, problems = run.save(results, folder, copy)

    if isinstance(cause, Fault):
        fix = cause.fix or "Mend that, and run again."
        cause = CannotMeasure(Problem(f"The run was stopped by {described(cause)}.", fix))
    stopped_by = stop_error(cause, plan)
    problems += stopped_by.problems if stopped_by else _measuring_problems(results)
    if cancellation.requested:
        stopped_by = Cancelled()
    return FinishedRun(results, saved, problems, decide(problems=problems, stopped_by=stopped_by).exit_code)


class _Run:
    """Makes a spec's attempts, and collects their records."""

    def __init__(self, spec: Spec, session: Session, spool: Spool, progress: Progress) -> None:
        self.spec, self.session, self.spool, self.progress = spec, session, spool, progress
        self.tasks = spec.planned.suite.tasks
        self.records: list[dict[int, AttemptRecord]] = [{} for _ in self.tasks]
        self.attempts: list[Attempt] = []

    def make_attempts(self) -> Fault | Exception | None:
        """Returns what stopped the run, if anything did."""
        config, count = self.spec.plan.config, len(self.tasks)
        # Each slot is on its last try: Caliper records an unusable attempt, and does not repeat it.
        last_try = TRIES_PER_SLOT - 1
        slots = [Slot(task, round, tries=last_try) for round in range(config.k) for task in range(count)]
        suite = SuiteGate(self.tasks, slots, Rules(compared=False, fail_fast=config.fail_fast))
        gate = Gate([suite], random.Random(0))
        self.progress.expect(len(slots))
        pool, stopping = ThreadPool(self.attempt), self.session.stopping
        scheduler = Scheduler(gate, pool, workers=config.workers, stopping=stopping, on_attempt=self.show)
        return scheduler.run().stopped_by

    def attempt(self, job: Job, step_aside: StepAside) -> Attempt:
        assert job.draw.slot
        spec, planned, index = self.spec, self.spec.planned, job.draw.task
        number = job.draw.slot.round + 1
        # With a trigger, the attempt could stop at the first skill that loads. The figures need them all.
        task = replace(self.tasks[index], trigger=None)
        arm, own_files = Arm(HEAD, planned.engine, spec.installed), spec.customizations or ()
        assignment = Assignment(
            planned.suite, task, arm, planned.fixtures, planned.head, own_files, counts_reads_as_caliper=True
        )
        attempt, transcript = run_attempt(self.session, assignment, step_aside)
        record = records.attempt_record(spec, index, number, attempt, transcript)
        if throttled := self.records[index].get(number):  # the scheduler has run it again
            record = record.model_copy(update={"retries": throttled.retries + 1})
        self.spool.add(records.task_id(index), records.whole_attempt(record, transcript))
        self.records[index][number] = record
        return replace(attempt, activation_passed=record.activation_passed)

    def show(self, job: Job, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        self.progress.advance(self.tasks[job.draw.task].name, attempt)

    def results(self, *, interrupted: bool) -> RunResults:
        spec, redact = self.spec, self.session.redact
        tasks = [records.task_record(spec, index, own.values()) for index, own in enumerate(self.records)]
        info = RunInfo(
            spec=spec.name,
            timestamp=datetime.now(UTC),
            k=spec.plan.config.k,
            backend=spec.planned.engine.backend,
            model=spec.planned.engine.model or self.reported("model"),
            effort=spec.planned.engine.effort,
            era=ERA,
            ablated=spec.ablated,
            mcp_servers=tuple(server.name for server in spec.planned.suite.mcp_servers),
            judge_backend=spec.plan.judge.backend,
            judge_model=spec.plan.judge.model or self.reported("judge_model"),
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
            skill_snapshots=tuple(records.snapshot(spec, skill, redact) for skill in spec.installed),
            task_results=tuple(tasks),
            aggregate=records.aggregate(spec, tasks),
        )

    def save(self, results: RunResults, folder: Path, copy: Path | None) -> tuple[list[Path], list[Problem]]:
        """Writes both files. If one cannot be written, the other still is."""
        saved, problems = [], []
        for save, place in ((save_run, folder), (save_copy, copy)):
            try:
                if place and results.attempts:
                    saved.append(save(place, results, self.spool))
            except OSError as error:
                cause = f"The results could not be saved in {place}: {error.strerror}."
                problems.append(Problem(cause, "Check the path, its permissions and the disk's free space."))
        return saved, problems

    def reported(self, field: str) -> str | None:
        """The first value that an attempt has for this field, such as the version that the CLI gave."""
        return next(filter(None, (getattr(attempt, field) for attempt in self.attempts)), None)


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
