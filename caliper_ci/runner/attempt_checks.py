"""Grades the checks of one attempt, once its agent has ended."""

from collections.abc import Mapping, Sequence
from functools import cache

from caliper_ci.faults import Fault, FaultKind, Ungraded
from caliper_ci.grading.asserts import run_assert
from caliper_ci.grading.builtin_checks import grade_builtin
from caliper_ci.grading.grader_questions import questions_for
from caliper_ci.grading.graders import Evidence, described, grade_graders
from caliper_ci.grading.judge import Question, ask_until_decided, make_question
from caliper_ci.grading.outputs import Listing, Outputs
from caliper_ci.grading.vally.calls import CallReader
from caliper_ci.grading.vally.graders import FinishedRun
from caliper_ci.grading.vally.workspace import Workspace
from caliper_ci.grading.verdicts import NoVerdict
from caliper_ci.model import Attempt, Check, CheckKind, CheckResult, Transcript
from caliper_ci.plugin_types import JudgedGrader, Source
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.judge_calls import Judge
from caliper_ci.runner.redacted_copies import redacted_files, redacted_transcript
from caliper_ci.runner.session import Session
from caliper_ci.sandbox.base import WORK, Box
from caliper_ci.specs.caliper_fixtures import SPEC_DIR

Results = dict[Check, CheckResult]


class AttemptChecks:
    """Both ways to grade raise Ungraded if a check has no verdict."""

    def __init__(
        self, session: Session, assignment: Assignment, judge: Judge, transcript: Transcript
    ) -> None:
        self.session, self.assignment, self.judge, self.transcript = session, assignment, judge, transcript
        self.task, self.redact = assignment.task, session.redact
        self.unseen: list[str] = []
        """The evidence that the judge got only in part."""

    def of_a_task(self, box: Box, outputs: Outputs, so_far: Attempt, before: Listing | None) -> Results:
        """`before` lists the box as it was when the agent started."""
        checks = self.task.checks
        if any(SPEC_DIR in check.operands[0] for check in checks if check.kind is CheckKind.SCRIPT):
            box.put(self.assignment.support_files())
        env = self.assignment.hook_environment(box, self.session.passed)
        finished_run = cache(lambda: self._finished_run(box, env, so_far, before))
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

    def _finished_run(
        self, box: Box, env: Mapping[str, str], so_far: Attempt, before: Listing | None
    ) -> FinishedRun:
        """What Vally's graders look at. They know a skill by its name on the head."""
        assignment = self.assignment
        names = {skill.folder: skill.name for skill in (*assignment.arm.skills, *assignment.head)}
        loaded = [names[folder] for folder in so_far.loaded if folder in names]
        servers = [*(server.name for server in assignment.suite.mcp_servers), *assignment.mocked_servers]
        existing = set(before.entries if before else ())
        reader = CallReader(assignment.arm.engine.backend, loaded, servers, box.path(WORK), existing)
        calls, workspace = reader.calls_in(self.transcript), Workspace(box, env, self.redact)
        return FinishedRun(self.transcript, calls, loaded, so_far.seconds, workspace)

    def of_a_case(self, evidence: Evidence) -> Results:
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
