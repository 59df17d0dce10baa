"""`run --regrade`: grades the kept attempts of a spec's tasks by their checks as they are now."""

import tempfile
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace

from caliper_ci.caliper_runs.conditions import checks_key
from caliper_ci.caliper_runs.keeper import not_kept
from caliper_ci.caliper_runs.kept_attempts import KeptAttempts, KeptTask
from caliper_ci.caliper_runs.recorder import FinishedRun, Places, Recorder
from caliper_ci.caliper_runs.regradable import regradable_tasks, regrading_of
from caliper_ci.caliper_runs.saved_runs import Spool
from caliper_ci.caliper_runs.scheduling import schedule
from caliper_ci.caliper_runs.spec import Spec
from caliper_ci.errors import BadInput, Problem
from caliper_ci.faults import Fault
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.model import Attempt, Outcome
from caliper_ci.report.numbers import plural
from caliper_ci.runner.pools import StepAside
from caliper_ci.runner.session import Session, open_session

RUN_AGAIN = "Run again without --regrade."


def regrade_spec(spec: Spec, places: Places, world: OutsideWorld, *, tasks_were_named: bool) -> FinishedRun:
    """Raises BadInput if more than checks changed."""
    store = KeptAttempts(places.folder, spec.path)
    kept = regradable_tasks(spec, store, world.progress.say, tasks_were_named=tasks_were_named)
    spec = spec.with_only([task for task in spec.tasks if task.name in kept])
    config = spec.plan.config.model_copy(update={"k": max(task.k for task in kept.values())})
    regrade = _Regrade(replace(spec, plan=replace(spec.plan, config=config)), store, kept)
    with (
        tempfile.TemporaryFile() as spool_file,
        regrade.open_session(places, world) as session,
        world.cancellation.deferred(),
    ):
        regrade.refuse_another_sandbox(session)
        for note in session.notes:
            world.progress.say(f"note: {note}")
        world.progress.say(regrade.announcement())
        recorder = Recorder(regrade.spec, session, Spool(spool_file), world)
        cause = regrade.grade_all(recorder)
        try:
            regrade.save_verdicts()
        except OSError as error:
            world.progress.say(f"note: {not_kept(store, error)}")
        return recorder.finish(cause, places, regraded_from=min(task.started for task in kept.values()))


class _Regrade:
    """Its attempts are keyed by their task's index and their number."""

    def __init__(self, spec: Spec, store: KeptAttempts, kept: Mapping[str, KeptTask]) -> None:
        self.spec, self.store, self.kept = spec, store, kept
        self.attempts = {
            (index, attempt.number): attempt
            for index, task in enumerate(spec.tasks)
            for attempt in kept[task.name].attempts
        }
        gradable = {
            (index, number): regrading_of(spec, spec.tasks[index], attempt)
            for (index, number), attempt in self.attempts.items()
            if attempt.can_be_graded
        }
        obstacles = {key: each.obstacle(self.attempts[key].files.gaps) for key, each in gradable.items()}
        self.obstacles = {key: obstacle for key, obstacle in obstacles.items() if obstacle}
        self.regradings = {key: each for key, each in gradable.items() if key not in self.obstacles}
        if not self.regradings:
            raise BadInput(*self.problems())

    def open_session(self, places: Places, world: OutsideWorld) -> AbstractContextManager[Session]:
        """Only a judge that will be asked needs its key."""
        plan = self.spec.plan
        calls_the_judge = any(regrading.calls_the_judge for regrading in self.regradings.values())
        return open_session(
            plan.config,
            plan.engines,
            plan.judge,
            hidden=[*plan.origin.checkouts, places.folder, self.store.folder],
            environ=world.environ,
            stopping=world.cancellation.stopping,
            say=world.progress.say,
            declared_urls=plan.declared_urls,
            callers=[plan.judge] if calls_the_judge else [],
        )

    def refuse_another_sandbox(self, session: Session) -> None:
        """Its programs and paths would not be those that the attempts had."""
        now = session.sandbox.isolation
        if other := next((task.isolation for task in self.kept.values() if task.isolation != now), None):
            cause = f"More than checks changed since the last run: the isolation (was {other}, is {now})."
            raise BadInput(Problem(cause, RUN_AGAIN))

    def announcement(self) -> str:
        checks = {(index, check) for (index, _), each in self.regradings.items() for check in each.to_grade}
        attempts = plural(len(self.regradings), "kept attempt")
        return f"Regrading {attempts} with no agent: {plural(len(checks), 'check')} to grade anew."

    def grade_all(self, recorder: Recorder) -> Fault | Exception | None:
        """Returns what stopped it, if anything did."""

        def grade(index: int, number: int, step_aside: StepAside) -> Attempt:
            earlier, regrading = self.attempts[index, number], self.regradings[index, number]
            kept = self.store.load(self.spec.tasks[index].name, earlier.files)
            attempt = regrading.grade(recorder.session, earlier.attempt, kept)
            self.attempts[index, number] = replace(earlier, verdicts=regrading.verdicts_of(attempt))
            return recorder.add(index, number, attempt, kept.work.transcript, earlier.retries)

        for index, number in self.attempts.keys() - self.regradings.keys():
            self.record_without_grading(index, number, recorder)
        recorder.problems += self.problems()
        return schedule(list(self.regradings), grade, recorder)

    def record_without_grading(self, index: int, number: int, recorder: Recorder) -> None:
        earlier = self.attempts[index, number]
        attempt = replace(earlier.attempt, checks=())
        if obstacle := self.obstacles.get((index, number)):
            reason = f"It was not regraded, since {obstacle}."
            attempt = replace(attempt, outcome=Outcome.JUDGE_ERROR, reason=reason, fault=None)
        transcript = self.store.load(self.spec.tasks[index].name, earlier.files).work.transcript
        recorder.add(index, number, attempt, transcript, earlier.retries)

    def problems(self) -> list[Problem]:
        counts = Counter((self.spec.tasks[index].name, why) for (index, _), why in self.obstacles.items())
        return [
            Problem(f"{plural(count, 'attempt')} of '{name}' cannot be regraded: {why}.", RUN_AGAIN)
            for (name, why), count in counts.items()
        ]

    def save_verdicts(self) -> None:
        """So that the next regrade does not ask for them again."""
        for index, task in enumerate(self.spec.tasks):
            kept = self.kept[task.name]
            attempts = tuple(self.attempts[index, attempt.number] for attempt in kept.attempts)
            if self.store.find(task.name) == kept:  # or else a run has replaced them meanwhile
                self.store.save(task.name, replace(kept, attempts=attempts, checks_key=checks_key(task)))
