"""One attempt: set up, run the agent, grade, clean up."""

import contextlib
import re
from dataclasses import replace

from caliper_ci.agents.features import refuse_lacking
from caliper_ci.agents.registry import agent_for
from caliper_ci.errors import BadInput, Cancelled
from caliper_ci.grading.activation import activation_passed, files_read, is_certain, loaded_skills
from caliper_ci.grading.cheating import find_cheat
from caliper_ci.grading.grade import Ungraded, Work, grade, working_files
from caliper_ci.model import (
    NO_ANSWER,
    Attempt,
    CheckKind,
    Fault,
    FaultKind,
    File,
    Outcome,
    Skill,
    Transcript,
)
from caliper_ci.redact import clip
from caliper_ci.runner.context import expanded, first_silent, placed
from caliper_ci.runner.judging import Judge
from caliper_ci.runner.pools import StepAside
from caliper_ci.runner.redacting_box import RedactingBox
from caliper_ci.runner.session import Session
from caliper_ci.runner.workspace import Assignment
from caliper_ci.sandbox.base import Box, BoxBroken, Command
from caliper_ci.specs.caliper_fixtures import SPEC_DIR

HOOK_SECONDS = 600
CLEANUP_SECONDS_WHEN_CANCELLED = 2
EXCERPT_CHARACTERS = 600
FIXED_TEMP_PATH = re.compile(r"(?<![\w.])/tmp\b")


def run_attempt(
    session: Session, assignment: Assignment, step_aside: StepAside = lambda: None
) -> tuple[Attempt, Transcript]:
    run = _Run(session, assignment, step_aside)
    collides = not session.sandbox.private_tmp and _names_tmp(assignment)
    with session.shared_tmp if collides else contextlib.nullcontext():
        attempt = run.attempt()
    return attempt, run.transcript


def _names_tmp(assignment: Assignment) -> bool:
    skills = (
        file.content.decode(errors="replace") for skill in assignment.arm.skills for file in skill.files
    )
    return any(map(FIXED_TEMP_PATH.search, (assignment.task.prompt, assignment.task.code, *skills)))


class _Run:
    def __init__(self, session: Session, assignment: Assignment, step_aside: StepAside) -> None:
        self.session, self.assignment, self.step_aside = session, assignment, step_aside
        self.suite, self.task, self.arm = assignment.suite, assignment.task, assignment.arm
        self.transcript = Transcript()
        self.judge = Judge(session)
        self.so_far = Attempt(Outcome.INFRA_ERROR, agent_ran=False)

    def attempt(self) -> Attempt:
        if self.session.stopping.is_set():
            raise Cancelled
        files = self.assignment.starting_files()
        try:
            with self.session.sandbox.open(files) as opened:
                box = RedactingBox(opened, self.session.redact)
                try:
                    attempt = self.work(box)
                finally:
                    cleanup_fault = self.clean_up(box)
                attempt = replace(attempt, cleanup_fault=cleanup_fault)
        except BoxBroken as error:
            attempt = self.voided(Fault(FaultKind.SANDBOX, self.session.redact(str(error))))
        except BadInput as error:  # a pattern that is too slow, which only an answer can show
            path, line = self.suite.path, self.task.line
            raise BadInput(
                *(p if p.path else replace(p, path=path, line=line) for p in error.problems)
            ) from None
        costs = [cost for cost in (self.transcript.cost, self.judge.cost) if cost is not None]
        return replace(
            attempt,
            cost=sum(costs) if costs else None,
            judge_model=self.judge.model,
            judge_throttled=self.judge.throttled,
        )

    def work(self, box: Box) -> Attempt:
        if fault := self.hook(box, "setup", self.task.setup, HOOK_SECONDS):
            return self.voided(fault)
        starts_with_files = self.task.setup or self.task.inputs
        files_before = set(working_files(box)) if starts_with_files and self.assignment.reads_files else set()
        timed_out = self.arm.name != NO_ANSWER and self.run_agent(box)
        if self.transcript.fault:
            return self.voided(self.transcript.fault)
        if not self.assignment.needs_judge:
            self.step_aside()
        if timed_out:
            reason = f"The agent did not finish in {self.session.timeout:g} s."
            return replace(self.so_far, outcome=Outcome.TIMEOUT, reason=reason)
        if cheat := find_cheat(self.transcript, self.suite):
            reason = f"The agent reached for a forbidden file: {clip(cheat, 200)}"
            return replace(self.so_far, outcome=Outcome.CHEAT, reason=reason)
        if self.task.is_probe:
            return replace(self.so_far, outcome=Outcome.NOT_CHECKED)
        return self.graded(box, files_before)

    def run_agent(self, box: Box) -> bool:
        """Returns whether it ran out of time."""
        env = {**self.session.passed, **self.assignment.agent_environment(box)}
        refuse_lacking(self.arm.engine, self.suite, env)
        servers = placed(self.suite.mcp_servers, box, env)
        if fault := first_silent(servers, box, env):
            self.transcript = Transcript(fault=fault)
            return False
        self.so_far = replace(self.so_far, agent_ran=True)
        prompt, preloaded = self.prompt()
        self.transcript, finished = self.session.run_agent(
            box,
            self.arm.engine,
            prompt,
            timeout=self.session.timeout,
            env=env,
            seen_enough=self.seen_enough,
            mcp_servers=servers,
            history=expanded(self.task.history, self.arm, box),
        )
        found = self.transcript.skills_found
        absent = [skill for skill in self.arm.skills if found is not None and skill.name not in found]
        loaded = loaded_skills(self.transcript, self.arm.skills)
        if preloaded and preloaded not in absent and preloaded.folder not in loaded:
            loaded = (preloaded.folder, *loaded)
        self.so_far = replace(
            self.so_far,
            loaded=loaded,
            files_read=files_read(self.transcript, self.arm.skills),
            not_found=tuple(s.folder for s in absent if s.user_invocable and s.folder not in loaded),
            activation_passed=activation_passed(self.task.trigger, loaded),
            excerpt=clip(self.transcript.answer.strip(), EXCERPT_CHARACTERS),
            seconds=round(finished.seconds, 3),
            usage=self.transcript.usage,
            model=self.transcript.model,
            cli_version=self.transcript.cli_version,
        )
        return finished.timed_out

    def prompt(self) -> tuple[str, Skill | None]:
        """With the skill that it loads by itself, of which the transcript will show nothing."""
        prompt, skills = self.task.prompt, self.arm.skills
        command, _, rest = prompt.partition(" ")
        typed = next((skill for skill in skills if command == f"/{skill.name}"), None)
        named = typed or next((skill for skill in skills if skill.folder == self.task.names), None)
        if named is None:
            return prompt, None
        prompt, unseen = agent_for(self.arm.engine).name_skill(named, rest if typed else prompt)
        return prompt, named if unseen else None

    def seen_enough(self, names: set[str]) -> bool:
        if not (names and self.task.is_probe and self.task.trigger):
            return False
        return is_certain(
            self.task.trigger, {skill.folder for skill in self.arm.skills if skill.name in names}
        )

    def graded(self, box: Box, files_before: set[File]) -> Attempt:
        files = working_files(box) if self.assignment.reads_files else []
        if self.assignment.keeps_files:
            self.transcript = replace(self.transcript, files=tuple(f for f in files if f not in files_before))
        if any(SPEC_DIR in check.operands[0] for check in self.task.checks if check.kind is CheckKind.SCRIPT):
            box.put(self.assignment.support_files())
        env = self.hook_environment(box)
        try:
            checks = grade(self.task, Work(self.transcript, files, files_before), box, env, self.judge)
        except Ungraded as error:
            return self.voided(error.fault, Outcome.JUDGE_ERROR)
        checks = tuple(replace(check, evidence=self.session.redact(check.evidence)) for check in checks)
        failed = next((check for check in checks if not check.passed), None)
        outcome, reason = (Outcome.TASK_FAIL, failed.evidence) if failed else (Outcome.PASS, "")
        return replace(self.so_far, outcome=outcome, checks=checks, reason=reason)

    def clean_up(self, box: Box) -> Fault | None:
        if SPEC_DIR in (self.task.cleanup or ""):
            box.put(self.assignment.support_files(), despite_cancel=True)
        cancelled = self.session.stopping.is_set()
        seconds = CLEANUP_SECONDS_WHEN_CANCELLED if cancelled else HOOK_SECONDS
        return self.hook(box, "cleanup", self.task.cleanup, seconds, despite_cancel=cancelled)

    def hook(
        self, box: Box, phase: str, script: str | None, seconds: float, despite_cancel: bool = False
    ) -> Fault | None:
        if not script:
            return None
        env = self.hook_environment(box)
        argv = ["/bin/sh", "-c", script]
        finished = box.run(Command(argv, seconds, env, keep_children=True, despite_cancel=despite_cancel))
        if finished.exit_code == 0:
            return None
        ending = "ran out of time" if finished.exit_code is None else f"exited with {finished.exit_code}"
        # Only the end: the start of a long output may be the second half of a secret.
        output = finished.message[-400:]
        return Fault(FaultKind.HOOK, f"{phase} {ending}" + (f": {output}" if output else "."))

    def hook_environment(self, box: Box) -> dict[str, str]:
        return {**self.session.passed, **self.assignment.hook_environment(box)}

    def voided(self, fault: Fault, outcome: Outcome = Outcome.INFRA_ERROR) -> Attempt:
        return replace(self.so_far, outcome=outcome, fault=fault, reason=fault.detail)
