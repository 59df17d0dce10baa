"""Runs each attempt that the scheduler asks for, saves its transcript and shows its progress."""

from dataclasses import dataclass, field

from caliper_ci.changes.fingerprint import suite_key
from caliper_ci.grading.activation import activation_passed
from caliper_ci.measure.outside_world import Progress
from caliper_ci.model import BASE, HEAD, Arm, Attempt, Outcome, Task
from caliper_ci.report.task_names import shown_name
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.attempt import run_attempt
from caliper_ci.runner.judge_calls import BlindComparer, Judge
from caliper_ci.runner.pools import Job, StepAside
from caliper_ci.runner.session import Session
from caliper_ci.stages import Plan, PlannedSuite
from caliper_ci.store.out_folder import OutFolder, SuiteRun


@dataclass(frozen=True)
class AttemptRunner:
    plan: Plan
    session: Session
    out: OutFolder
    progress: Progress
    comparer: BlindComparer = field(default_factory=BlindComparer)

    def __post_init__(self) -> None:
        for planned in self.plan.suites:  # so that the plan, and not a race, decides who gets a folder's name
            self.out.suite_folder(self._title(planned))

    def run(self, job: Job, step_aside: StepAside) -> Attempt:
        planned, task = self._subject(job)
        arm = Arm(job.arm, planned.engine_of(job.arm), planned.skills_of(job.arm))
        if self.plan.origin.lift and task.is_probe and not arm.skills:  # so nothing can load
            stayed_silent = activation_passed(task.trigger, ())
            return Attempt(Outcome.NOT_CHECKED, activation_passed=stayed_silent, agent_ran=False)

        is_planned_and_graded = job.draw.slot is not None and not task.is_probe
        is_compared = job.draw.is_pair and job.arm in (BASE, HEAD)
        is_blind = self.plan.config.blind and is_planned_and_graded and is_compared
        assignment = Assignment(
            planned.suite, task, arm, planned.fixtures, planned.head, keeps_files=is_blind, base=planned.base
        )
        attempt, transcript = run_attempt(self.session, assignment, step_aside)
        if is_blind:
            judge = Judge(self.session)
            attempt = self.comparer.finish(job, assignment, attempt, transcript, judge, planned.rubric)
        if task.name not in planned.held_out:
            run = SuiteRun(self._title(planned), suite_key(planned), str(planned.engine))
            number = job.draw.number_in_suite + 1
            self.out.save_attempt(run, planned.suite, task, number, job.arm, attempt, transcript)
        return attempt

    def save_blame(self, job: Job, attempt: Attempt) -> None:
        planned, task = self._subject(job)
        self.out.revise_attempt(self._title(planned), task, job.draw.number_in_suite + 1, job.arm, attempt)

    def show(self, job: Job, attempt: Attempt) -> None:
        planned, task = self._subject(job)
        name = "held out" if task.name in planned.held_out else shown_name(task.name, task.prompt)
        if attempt.agent_ran or attempt.fault:
            label = f"{planned.skill}: {name} ({job.arm})"
            self.progress.advance(label, attempt)

    def _subject(self, job: Job) -> tuple[PlannedSuite, Task]:
        planned = self.plan.suites[job.draw.suite]
        return planned, planned.suite.tasks[job.draw.task]

    def _title(self, planned: PlannedSuite) -> str:
        """Names a suite's transcripts. One spec can run on each engine, and also as the base has it."""
        words = [planned.suite.path]
        if len(self.plan.engines) > 1:
            words.append(str(planned.engine))
        if planned.has_the_bases_tasks:
            words.append("removed" if planned.has_removed_tasks else "protected")
        return " ".join(words)
