"""Grades a kept attempt by a task's present checks. It starts no agent, and runs no hook."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from caliper_ci.changes.fingerprint import digest
from caliper_ci.errors import Cancelled
from caliper_ci.faults import Fault, FaultKind, Ungraded
from caliper_ci.grading.outputs import list_box, read_checked
from caliper_ci.model import Attempt, Check, CheckKind, CheckResult, Outcome
from caliper_ci.plugin_types import FileExistsGrader, JudgedGrader, RegexGrader, Source
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.attempt_checks import AttemptChecks, Results, at_the_task, timed_out, with_grade
from caliper_ci.runner.judge_calls import Judge
from caliper_ci.runner.keeping import Gaps, Kept
from caliper_ci.runner.redacted_copies import redacted_fault
from caliper_ci.runner.session import Session
from caliper_ci.sandbox.base import BoxBroken
from caliper_ci.sandbox.snapshot import restore_snapshot
from caliper_ci.specs.caliper_fixtures import SPEC_DIR
from caliper_ci.vally_types import CommandGrader, FileGrader, RubricItem

Verdicts = Mapping[str, CheckResult]
"""By the key of their check."""


@dataclass(frozen=True)
class Regrading:
    """What it takes to grade one attempt again. A check that has a verdict keeps it."""

    assignment: Assignment
    judge_key: str
    """It differs for a judge that may decide otherwise."""
    verdicts: Verdicts

    @cached_property
    def keys(self) -> list[str]:
        """For each check, a hash of all that decides its verdict on a given attempt."""
        task = self.assignment.task
        uses_support = any(SPEC_DIR in check.operands[0] for check in task.checks if _is_script(check))
        support = digest(self.assignment.support_files()) if uses_support else ""
        scripts_so_far: list[str] = []
        repeats: Counter[str] = Counter()
        keys = []
        for check in task.checks:
            grader = None if isinstance(check.grader, RubricItem) else check.grader
            key = digest(check.kind, check.operands, check.negated, check.file, type(grader).__name__, grader)
            if check.kind is CheckKind.JUDGED:
                key = digest(key, task.reference, self.judge_key)
            elif _sees_what_scripts_did(check):
                key = digest(key, support, scripts_so_far)
            if _is_script(check):
                scripts_so_far.append(key)
            repeats[key] += 1
            keys.append(f"{key}-{repeats[key]}")
        return keys

    @cached_property
    def to_grade(self) -> tuple[Check, ...]:
        """The new and edited checks, and the scripts whose traces they may see."""
        checks = self.assignment.task.checks
        new = [check for check, key in zip(checks, self.keys, strict=True) if key not in self.verdicts]
        if any(map(_sees_what_scripts_did, new)):
            new += filter(_is_script, checks)
        return tuple(check for check in checks if check in new)

    @property
    def calls_the_judge(self) -> bool:
        return any(check.kind is CheckKind.JUDGED for check in self.to_grade)

    def obstacle(self, gaps: Gaps) -> str:
        """A clause that says why a check could not be graded as in a new run, or else nothing."""
        for check in self.to_grade:
            needed = [gaps.files] if _reads_the_box(check) else []
            if _is_script(check):
                needed.append(gaps.surroundings)
            if self.assignment.task.mocks or not (needed or check.kind is CheckKind.JUDGED):
                needed.append(gaps.transcript)
            if gap := next(filter(None, needed), ""):
                return gap
        return ""

    def verdicts_of(self, attempt: Attempt) -> Verdicts:
        """The known verdicts, with those of an attempt that the task's present checks have graded."""
        return {**self.verdicts, **dict(zip(self.keys, attempt.checks, strict=False))}

    def grade(self, session: Session, earlier: Attempt, kept: Kept) -> Attempt:
        """Returns the `earlier` attempt with its new grade. There must be no obstacle."""
        if session.stopping.is_set():
            raise Cancelled
        task, judge = self.assignment.task, Judge(session, directly=self.assignment.task.rules is not None)
        attempt = replace(earlier, outcome=Outcome.NOT_CHECKED, checks=(), reason="", fault=None)
        try:
            with at_the_task(self.assignment):
                results = self._results(session, judge, attempt, kept)
        except Ungraded as error:
            attempt = _ungraded(attempt, Outcome.JUDGE_ERROR, redacted_fault(error.fault, session.redact))
        except BoxBroken as error:
            fault = redacted_fault(Fault(FaultKind.SANDBOX, str(error)), session.redact)
            attempt = _ungraded(attempt, Outcome.INFRA_ERROR, fault)
        else:
            if not task.is_probe:
                attempt = with_grade(attempt, task, results, session.redact)
            if kept.work.timed_out_after is not None and attempt.outcome is not Outcome.PASS:
                attempt = timed_out(attempt, kept.work.timed_out_after)
        if attempt.outcome in (Outcome.PASS, Outcome.NOT_CHECKED):
            attempt = replace(attempt, refused=(), missing_commands=())
        model = judge.model or earlier.judge_model
        return replace(attempt, judge_model=model, judge_throttled=judge.throttled)

    def _results(self, session: Session, judge: Judge, attempt: Attempt, kept: Kept) -> Results:
        assignment, work = self.assignment, kept.work
        results = {
            check: replace(self.verdicts[key], name=check.name)
            for check, key in zip(assignment.task.checks, self.keys, strict=True)
            if key in self.verdicts
        }
        if not self.to_grade:
            return results
        with session.sandbox.open([]) as box:
            if any(map(_reads_the_box, self.to_grade)):
                assert kept.snapshot is not None
                restore_snapshot(box, kept.snapshot, assignment.starting_files())
            if named := [check.file for check in self.to_grade if _reads_the_box(check) and check.file]:
                contents, _ = read_checked(box, list_box(box), named)
                work = replace(work, outputs=replace(work.outputs, contents=contents))
            narrowed = replace(assignment, task=replace(assignment.task, checks=self.to_grade))
            return results | AttemptChecks(session, narrowed, judge, work).results(box, attempt)


def _ungraded(attempt: Attempt, outcome: Outcome, fault: Fault) -> Attempt:
    return replace(attempt, outcome=outcome, fault=fault, reason=fault.detail)


def _is_script(check: Check) -> bool:
    return check.kind is CheckKind.SCRIPT or isinstance(check.grader, CommandGrader)


def _sees_what_scripts_did(check: Check) -> bool:
    """Whether it reads the box in its turn. Every other check gets the files from before any script."""
    return _is_script(check) or isinstance(check.grader, FileGrader)


def _reads_the_box(check: Check) -> bool:
    """The others need only the work, which lists the paths and has the text that a judge is shown."""
    grader = check.grader
    if isinstance(grader, RegexGrader | JudgedGrader):
        return grader.target.source in (Source.FILE, Source.FILES)
    if _sees_what_scripts_did(check) or isinstance(grader, FileExistsGrader):
        return True
    return bool(check.file) and check.kind not in (CheckKind.FILE_EXISTS, CheckKind.JUDGED)
