"""Keeps a run's attempts as they finish. If it cannot write, the run goes on and only a regrade is lost."""

from datetime import UTC, datetime

from caliper_ci.caliper_runs.conditions import checks_key, conditions_of
from caliper_ci.caliper_runs.kept_attempts import KeptAttempt, KeptAttempts, KeptFiles, KeptTask
from caliper_ci.caliper_runs.spec import Spec
from caliper_ci.model import Attempt, Outcome, Transcript
from caliper_ci.runner.keeping import Gaps, Kept
from caliper_ci.runner.regrading import Regrading
from caliper_ci.runner.work import Work


class Keeper:
    def __init__(self, spec: Spec, store: KeptAttempts) -> None:
        self._spec, self._store = spec, store
        self._started = datetime.now(UTC)
        self._files: dict[tuple[int, int], KeptFiles] = {}
        """Of the attempts that are being graded, by their task's index and their number."""
        self._attempts: list[dict[int, KeptAttempt]] = [{} for _ in spec.tasks]
        self.error: OSError | None = None

    def add_work(self, index: int, number: int, kept: Kept) -> None:
        try:
            self._files[index, number] = self._store.add(self._spec.tasks[index].name, kept)
        except OSError as error:
            self.error = error

    def add_attempt(
        self, index: int, number: int, attempt: Attempt, transcript: Transcript, retries: int
    ) -> None:
        """One that cannot be graded is kept too, so that a regraded run has all its attempts."""
        reached_its_checks = (index, number) in self._files
        if not reached_its_checks:
            self.add_work(index, number, Kept(Work(transcript), None, Gaps()))
        if files := self._files.pop((index, number), None):
            assignment = self._spec.assignment(self._spec.tasks[index])
            verdicts = Regrading(assignment, self._spec.judge_key, {}).verdicts_of(attempt)
            can_be_graded = reached_its_checks and attempt.outcome is not Outcome.INFRA_ERROR
            self._attempts[index][number] = KeptAttempt(
                number, attempt, files, can_be_graded, retries, verdicts
            )

    def save(self, isolation: str) -> None:
        spec, k = self._spec, self._spec.plan.config.k
        try:
            for task, by_number in zip(spec.tasks, self._attempts, strict=True):
                attempts = tuple(by_number[number] for number in sorted(by_number))
                conditions = conditions_of(spec, task)
                kept = KeptTask(self._started, k, isolation, conditions, checks_key(task), attempts)
                if not self.error and _replaces(kept, self._store.find(task.name)):
                    self._store.save(task.name, kept)
            skipped = [skip.name for skip in spec.planned.suite.skipped]
            self._store.tidy([task.name for task in spec.tasks], [*spec.all_task_names, *skipped])
        except OSError as error:
            self.error = error


def _replaces(new: KeptTask, earlier: KeptTask | None) -> bool:
    """An outage, or a Ctrl-C in favour of a regrade, must not cost the attempts that were kept before."""
    if not any(attempt.can_be_graded for attempt in new.attempts):
        return False
    if earlier is None or earlier.conditions != new.conditions:
        return True
    return len(new.attempts) >= min(new.k, len(earlier.attempts))


def not_kept(store: KeptAttempts, error: OSError) -> str:
    return f"What --regrade needs could not be kept in {store.folder}: {error.strerror or error}."
