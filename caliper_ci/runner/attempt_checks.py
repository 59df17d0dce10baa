"""Grades the checks of one attempt, once its agent has ended."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from caliper_ci.errors import BadInput
from caliper_ci.faults import Fault, FaultKind, Ungraded
from caliper_ci.grading.asserts import run_assert
from caliper_ci.grading.builtin_checks import grade_builtin
from caliper_ci.grading.grader_questions import questions_for
from caliper_ci.grading.graders import Evidence, described, grade_graders
from caliper_ci.grading.judge import Question, ask_until_decided, make_question
from caliper_ci.grading.pass_rule import has_passed
from caliper_ci.grading.vally.calls import CallReader
from caliper_ci.grading.vally.graders import FinishedRun
from caliper_ci.grading.vally.workspace import Workspace
from caliper_ci.grading.verdicts import NoVerdict
from caliper_ci.model import Attempt, Check, CheckKind, CheckResult, Outcome, Task
from caliper_ci.plugin_types import JudgedGrader, Source
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.case_evidence import calls_in, gather
from caliper_ci.runner.judge_calls import Judge
from caliper_ci.runner.mocks import find_breach
from caliper_ci.runner.redacted_copies import redacted_files, redacted_transcript
from caliper_ci.runner.session import Session
from caliper_ci.runner.skill_use import SkillUse
from caliper_ci.runner.work import Work
from caliper_ci.sandbox.base import Box
from caliper_ci.specs.caliper_fixtures import SPEC_DIR
from caliper_ci.text.redact import Redactor

Results = dict[Check, CheckResult]


class AttemptChecks:
    def __init__(self, session: Session, assignment: Assignment, judge: Judge, work: Work) -> None:
        self.session, self.assignment, self.judge, self.work = session, assignment, judge, work
        self.task, self.transcript, self.redact = assignment.task, work.transcript, session.redact
        self.unseen: list[str] = []
        """The evidence that the judge got only in part."""

    def results(self, box: Box, so_far: Attempt) -> Results:
        """Raises Ungraded if a check has no verdict."""
        task, work = self.task, self.work
        calls = calls_in(self.transcript, task) if task.rules or task.mocks else []
        if breach := find_breach(task.mocks, calls):
            return {check: CheckResult(check.name, False, breach) for check in task.checks}
        if not task.rules:
            return self._of_a_task(box, so_far)
        if not self.assignment.installation.has_plugins:
            calls += SkillUse(self.assignment, box).as_claude_would_call(so_far)
        return self._of_a_case(
            gather(task, self.transcript, calls, box, work.given_files, finished=work.finished)
        )

    def _of_a_task(self, box: Box, so_far: Attempt) -> Results:
        checks, outputs = self.task.checks, self.work.outputs
        if any(SPEC_DIR in check.operands[0] for check in checks if check.kind is CheckKind.SCRIPT):
            box.put(self.assignment.support_files())
        env = self.assignment.hook_environment(box, self.session.passed)
        finished_run = cache(lambda: self._finished_run(box, env, so_far))
        results = {}
        for check in checks:
            if check.kind is CheckKind.GRADER:
                results[check] = finished_run().grade(check)
            elif check.kind is CheckKind.SCRIPT:
                results[check] = run_assert(check, box, env, self.assignment.instructions, self.redact)
            elif check.kind is not CheckKind.JUDGED:
                results[check] = grade_builtin(check, self.transcript, outputs, self.redact)
        if judged := [check for check in checks if check.kind is CheckKind.JUDGED]:
            transcript = redacted_transcript(self.transcript, self.redact)
            files = redacted_files(outputs.files, self.redact)
            results |= self._ask(make_question(self.task, judged, transcript, files), judged)
        return results

    def _finished_run(self, box: Box, env: Mapping[str, str], so_far: Attempt) -> FinishedRun:
        """What Vally's graders look at. They know a skill by its name on the head."""
        assignment = self.assignment
        names = {skill.folder: skill.name for skill in (*assignment.arm.skills, *assignment.head)}
        loaded = [names[folder] for folder in so_far.loaded if folder in names]
        servers = [*(server.name for server in assignment.suite.mcp_servers), *assignment.mocked_servers]
        existing = set(self.work.existing)
        reader = CallReader(assignment.arm.engine.backend, loaded, servers, self.work.folder, existing)
        calls, workspace = reader.calls_in(self.transcript), Workspace(box, env, self.redact)
        return FinishedRun(self.transcript, calls, loaded, so_far.seconds, workspace)

    def _of_a_case(self, evidence: Evidence) -> Results:
        """For a case of `claude plugin eval`, whose checks are all graders."""
        results = grade_graders(
            [check for check in self.task.checks if check.kind is CheckKind.GRADER], evidence
        )
        judged = []
        for check in self.task.checks:
            if not isinstance(check.grader, JudgedGrader):
                continue
            target = check.grader.target
            text = evidence.texts[target]
            if not evidence.finished:
                results[check] = CheckResult(check.name, False, "The judge grades only a run that ends.")
            elif target.source is not Source.TRACE and (text is None or "\0" in text):
                results[check] = CheckResult(check.name, False, f"There is no text in {described(target)}.")
            else:
                judged.append(check)
        if judged:
            transcript = redacted_transcript(self.transcript, self.redact)
            texts = {target: self.redact(text or "") for target, text in evidence.texts.items()}
            for question, checks in questions_for(self.task, judged, transcript, texts):
                results |= self._ask(question, checks)
        return results

    def _ask(self, question: Question, checks: Sequence[Check]) -> Results:
        try:
            results = ask_until_decided(question, checks, self.judge)
        except NoVerdict as error:
            raise Ungraded(Fault(FaultKind.JUDGE, str(error))) from None
        self.unseen += question.cut
        if self.judge.prompt_was_cut:
            self.unseen.append("the middle of the evidence")
        return dict(zip(checks, results, strict=True))


def with_grade(attempt: Attempt, task: Task, results: Results, redact: Redactor) -> Attempt:
    in_order = (results[check] for check in task.checks)
    checks = tuple(replace(result, evidence=redact(result.evidence)) for result in in_order)
    outcome = Outcome.PASS if has_passed(task, checks) else Outcome.TASK_FAIL
    reason = next((check.evidence for check in checks if not check.passed), "")
    return replace(attempt, outcome=outcome, checks=checks, reason=reason)


def timed_out(attempt: Attempt, seconds: float) -> Attempt:
    return replace(attempt, outcome=Outcome.TIMEOUT, reason=f"The agent did not finish in {seconds:g} s.")


@contextlib.contextmanager
def at_the_task(assignment: Assignment) -> Iterator[None]:
    """Gives the task's line to a flaw that only an answer can show, such as a pattern that is too slow."""
    try:
        yield
    except BadInput as error:
        path, line = assignment.task.file or assignment.suite.path, assignment.task.line
        placed = (each if each.path else replace(each, path=path, line=line) for each in error.problems)
        raise BadInput(*placed) from None
