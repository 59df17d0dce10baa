"""One attempt: set up, run the agent, grade, clean up."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace

from caliper_ci.agents.registry import agent_for, refuse_unsupported
from caliper_ci.errors import BadInput, Cancelled
from caliper_ci.faults import Fault, FaultKind, HookExit, Ungraded
from caliper_ci.grading.activation import BoxFolders, activation_passed, files_read, is_certain, loaded_skills
from caliper_ci.grading.asserts import run_assert
from caliper_ci.grading.builtin_checks import find_cheat, grade_builtin
from caliper_ci.grading.judge import ask_until_decided, make_question
from caliper_ci.grading.outputs import Listing, Outputs, find_outputs, list_box, needs_files
from caliper_ci.grading.verdicts import NoVerdict
from caliper_ci.model import NO_ANSWER, Attempt, Check, CheckKind, CheckResult, Outcome, Skill, Transcript
from caliper_ci.proxy.meter import sum_of_known
from caliper_ci.runner.agent_run import AgentRun, check_mcp_servers, run_agent
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.box_obstacles import full_disk_fault, refused_hosts
from caliper_ci.runner.judge_calls import Judge
from caliper_ci.runner.pools import StepAside
from caliper_ci.runner.redacted_copies import redacted_fault, redacted_files, redacted_transcript
from caliper_ci.runner.session import Session
from caliper_ci.sandbox.base import HOME, WORK, Box, BoxBroken, Command
from caliper_ci.specs.caliper_fixtures import SPEC_DIR
from caliper_ci.text.shorten import clip

HOOK_SECONDS = 600
CLEANUP_SECONDS_WHEN_CANCELLED = 2
EXCERPT_CHARACTERS = 600
HOST_CHARACTERS = 100
MOST_UNSEEN_NAMED = 10
FIXED_TEMP_PATH = re.compile(r"(?<![\w.])/tmp\b", re.ASCII)


def run_attempt(
    session: Session, assignment: Assignment, step_aside: StepAside = lambda: None
) -> tuple[Attempt, Transcript]:
    """Runs the attempt in a new box, and returns its outcome and its transcript, both redacted."""
    run = _Run(session, assignment, step_aside)
    with contextlib.ExitStack() as stack:
        if not session.sandbox.isolation.private_tmp and any(map(FIXED_TEMP_PATH.search, assignment.texts())):
            stack.enter_context(session.shared_tmp)  # attempts that may use the same path take turns
        attempt = run.attempt()
    return attempt, redacted_transcript(run.transcript, session.redact)


class _Run:
    """An attempt in progress. `so_far` gathers what is known about it before it has an outcome."""

    def __init__(self, session: Session, assignment: Assignment, step_aside: StepAside) -> None:
        self.session, self.assignment, self.step_aside = session, assignment, step_aside
        self.suite, self.task, self.arm = assignment.suite, assignment.task, assignment.arm
        self.redact = session.redact
        self.transcript = Transcript()
        self.judge = Judge(session)
        self.so_far = Attempt(Outcome.INFRA_ERROR, agent_ran=False)

    def attempt(self) -> Attempt:
        if self.session.stopping.is_set():
            raise Cancelled
        files = self.assignment.starting_files()
        try:
            with self.session.sandbox.open(files) as box:
                try:
                    attempt = self.with_refused_hosts(self.perform(box), box)
                finally:
                    cleanup_fault = self.clean_up(box)
                attempt = replace(attempt, cleanup_fault=cleanup_fault)
        except BoxBroken as error:
            attempt = self.voided(Fault(FaultKind.SANDBOX, str(error)))
        except BadInput as error:  # a pattern that is too slow, which only an answer can show
            path, line = self.suite.path, self.task.line
            placed = (each if each.path else replace(each, path=path, line=line) for each in error.problems)
            raise BadInput(*placed) from None
        if attempt.outcome in (Outcome.TASK_FAIL, Outcome.TIMEOUT, Outcome.INFRA_ERROR):
            text = f"{self.task.prompt}\n{self.task.code}"
            if fault := full_disk_fault(self.transcript, attempt.reason, text, files):
                attempt = self.voided(fault)
        cost = sum_of_known(self.so_far.cost, self.judge.cost)
        return replace(attempt, cost=cost, judge_model=self.judge.model, judge_throttled=self.judge.throttled)

    def perform(self, box: Box) -> Attempt:
        if fault := self.run_hook(box, "setup", self.task.setup):
            return self.voided(fault)
        if answers := self.assignment.left_by_setup():
            box.remove(answers)
        before = None
        if self.assignment.keeps_files or needs_files(self.task):
            before = list_box(box)
        timed_out = False
        if self.arm.name != NO_ANSWER:
            run = self.run_agent(box)
            if fault := run.fault or self.failure_to_load():
                return self.voided(fault)
            timed_out = run.timed_out
        if not self.assignment.needs_judge:
            self.step_aside()
        if timed_out:
            return self.timed_out()
        if cheat := find_cheat(self.transcript, self.suite):
            reason = f"The agent reached for a forbidden file: {clip(self.redact(cheat), 200)}"
            return replace(self.so_far, outcome=Outcome.CHEAT, reason=reason)
        if self.task.is_probe:
            return replace(self.so_far, outcome=Outcome.NOT_CHECKED)
        return self.grade(box, before)

    def with_refused_hosts(self, attempt: Attempt, box: Box) -> Attempt:
        if attempt.outcome in (Outcome.PASS, Outcome.NOT_CHECKED):
            return attempt
        hosts = refused_hosts(box, f"{attempt.reason}\n{self.transcript_text()}", self.assignment.texts())
        return replace(attempt, refused=tuple(clip(self.redact(host), HOST_CHARACTERS) for host in hosts))

    def transcript_text(self) -> str:
        """Returns the agent's answer and every step, as one text to search."""
        steps = (f"{turn.content} {turn.tool_input or ''}" for turn in self.transcript.turns)
        return "\n".join([self.transcript.answer, *steps])

    def run_agent(self, box: Box) -> AgentRun:
        env = self.assignment.agent_environment(box, self.session.passed)
        refuse_unsupported(self.arm.engine, self.suite, env)
        servers = self.assignment.mcp_servers(box, env)
        if fault := check_mcp_servers(box, servers, env):
            return AgentRun(Transcript(), fault)
        self.so_far = replace(self.so_far, agent_ran=True)
        prompt, preloaded = self.prompt()
        run = run_agent(
            self.session,
            box,
            self.arm.engine,
            prompt,
            timeout=self.session.timeout,
            env=env,
            seen_enough=lambda so_far: self.seen_enough(so_far, box),
            mcp_servers=servers,
            history=self.assignment.history(box),
        )
        self.transcript = transcript = run.transcript
        found = transcript.skills_found
        absent = [skill for skill in self.arm.skills if found is not None and skill.name not in found]
        loaded, failed = self.skills_used(transcript, box)
        if preloaded and preloaded not in absent and preloaded.folder not in loaded:
            loaded = (preloaded.folder, *loaded)
        self.so_far = replace(
            self.so_far,
            loaded=loaded,
            failed_to_load=failed,
            files_read=files_read(transcript, self.arm.skills),
            not_found=tuple(s.folder for s in absent if s.user_invocable and s.folder not in loaded),
            activation_passed=activation_passed(self.task.trigger, loaded, failed),
            excerpt=clip(self.redact(transcript.answer).strip(), EXCERPT_CHARACTERS),
            seconds=round(run.seconds, 3),
            usage=run.usage,
            cost=run.cost,
            model=transcript.model and self.redact(transcript.model),
            subagent_models=tuple(map(self.redact, transcript.subagent_models)),
            cli_version=transcript.cli_version and self.redact(transcript.cli_version),
        )
        return run

    def prompt(self) -> tuple[str, Skill | None]:
        """Returns the prompt, and the skill that it loads without a trace in the transcript, if any."""
        prompt, named = self.task.prompt, self.assignment.named_skill
        if named is None:
            return prompt, None
        command, _, rest = prompt.partition(" ")
        request = rest if command == f"/{named.name}" else prompt
        prompt, unseen = agent_for(self.arm.engine).name_skill(named, request)
        if unseen:
            return prompt, named
        return prompt, None

    def skills_used(self, transcript: Transcript, box: Box) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Returns the folders of the skills that loaded, and of those that were called but failed to."""
        skills, places = self.arm.skills, None
        if not self.assignment.counts_reads_as_caliper:
            places = BoxFolders(box.path(HOME), box.path(WORK), box.path(self.assignment.skills_folder))
        loaded = loaded_skills(transcript, skills, places)
        called = (skill.folder for skill in skills if skill.name in transcript.failed_skill_calls)
        return loaded, tuple(folder for folder in called if folder not in loaded)

    def seen_enough(self, so_far: Transcript, box: Box) -> bool:
        """Whether the task only asks which skills load, and the run so far has settled that."""
        trigger = self.task.trigger
        return bool(self.task.is_probe and trigger and is_certain(trigger, *self.skills_used(so_far, box)))

    def failure_to_load(self) -> Fault | None:
        """Returns a fault if the agent called for the right skill, and that skill failed as it loaded."""
        trigger = self.task.trigger
        wanted = trigger.required if trigger else self.suite.skills[:1]
        if trigger is None and self.task.is_probe:
            return None
        for skill in self.arm.skills:
            error = self.transcript.failed_skill_calls.get(skill.name)
            if error and skill.folder in wanted and skill.folder in self.so_far.failed_to_load:
                return Fault(FaultKind.ABORT, error)
        return None

    def timed_out(self) -> Attempt:
        reason = f"The agent did not finish in {self.session.timeout:g} s."
        attempt = replace(self.so_far, outcome=Outcome.TIMEOUT, reason=reason)
        if self.task.asks_for_silence:  # only a run that ends can show that no skill would have loaded
            return replace(attempt, activation_passed=False)
        return attempt

    def grade(self, box: Box, before: Listing | None) -> Attempt:
        outputs = Outputs() if before is None else self.collect_outputs(box, before)
        if self.assignment.keeps_files:
            self.transcript = replace(self.transcript, files=tuple(outputs.files))
        if any(SPEC_DIR in check.operands[0] for check in self.task.checks if check.kind is CheckKind.SCRIPT):
            box.put(self.assignment.support_files())
        try:
            results = self.grade_without_judge(box, outputs) | self.ask_judge(outputs)
        except Ungraded as error:
            return self.voided(error.fault, Outcome.JUDGE_ERROR)
        in_order = (results[check] for check in self.task.checks)
        checks = tuple(replace(result, evidence=self.redact(result.evidence)) for result in in_order)
        if failed := [check for check in checks if not check.passed]:
            return replace(self.so_far, outcome=Outcome.TASK_FAIL, checks=checks, reason=failed[0].evidence)
        return replace(self.so_far, outcome=Outcome.PASS, checks=checks)

    def collect_outputs(self, box: Box, before: Listing) -> Outputs:
        mentions = f"{self.task.prompt}\n{self.transcript_text()}"
        read_documents = self.session.read_documents if self.assignment.needs_judge else None
        outputs = find_outputs(box, before, mentions, read_documents)
        self.note_unseen(outputs.unseen)
        return outputs

    def grade_without_judge(self, box: Box, outputs: Outputs) -> dict[Check, CheckResult]:
        env = self.assignment.hook_environment(box, self.session.passed)
        results = {}
        for check in self.task.checks:
            if check.kind is CheckKind.SCRIPT:
                results[check] = run_assert(check, box, env, self.assignment.instructions, self.redact)
            elif check.kind is not CheckKind.JUDGED:
                results[check] = grade_builtin(check, self.transcript, outputs, self.redact)
        return results

    def ask_judge(self, outputs: Outputs) -> dict[Check, CheckResult]:
        checks = [check for check in self.task.checks if check.kind is CheckKind.JUDGED]
        if not checks:
            return {}
        transcript = redacted_transcript(self.transcript, self.redact)
        question = make_question(self.task, checks, transcript, redacted_files(outputs.files, self.redact))
        try:
            results = ask_until_decided(question, checks, self.judge)
        except NoVerdict as error:
            raise Ungraded(Fault(FaultKind.JUDGE, str(error))) from None
        self.note_unseen(question.cut)
        if self.judge.prompt_was_cut:
            self.note_unseen(["the middle of the evidence"])
        return dict(zip(checks, results, strict=True))

    def note_unseen(self, names: Sequence[str]) -> None:
        unseen = dict.fromkeys([*self.so_far.unseen, *map(self.redact, names[:MOST_UNSEEN_NAMED])])
        self.so_far = replace(self.so_far, unseen=tuple(unseen))

    def clean_up(self, box: Box) -> Fault | None:
        if SPEC_DIR in (self.task.cleanup or ""):
            box.put(self.assignment.support_files(), despite_cancel=True)
        return self.run_hook(box, "cleanup", self.task.cleanup, cancelled=self.session.stopping.is_set())

    def run_hook(self, box: Box, phase: str, script: str | None, *, cancelled: bool = False) -> Fault | None:
        if not script:
            return None
        seconds = CLEANUP_SECONDS_WHEN_CANCELLED if cancelled else HOOK_SECONDS
        argv, env = ["/bin/sh", "-c", script], self.assignment.hook_environment(box, self.session.passed)
        finished = box.run(Command(argv, seconds, env, keep_children=True, despite_cancel=cancelled))
        if finished.exit_code == 0:
            return None
        # Only the end: the start of a long output may be the second half of a secret.
        output = self.redact(finished.message)[-400:]
        ending = f": {output}" if output else "."
        if finished.exit_code is None:
            return Fault(FaultKind.HOOK, f"{phase} ran out of time{ending}")
        hook_exit = HookExit(finished.exit_code, output) if finished.exit_code > 0 else None
        return Fault(FaultKind.HOOK, f"{phase} exited with {finished.exit_code}{ending}", hook_exit=hook_exit)

    def voided(self, fault: Fault, outcome: Outcome = Outcome.INFRA_ERROR) -> Attempt:
        """Returns the attempt as one that has no grade, because of this fault."""
        fault = redacted_fault(fault, self.redact)
        return replace(self.so_far, outcome=outcome, fault=fault, reason=fault.detail)
