"""One attempt: set up, run the agent, grade, clean up."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from caliper_ci.agents.registry import refuse_unsupported
from caliper_ci.errors import Cancelled
from caliper_ci.faults import Fault, FaultKind, HookExit, Ungraded
from caliper_ci.grading.builtin_checks import find_cheat
from caliper_ci.grading.outputs import Listing, Outputs, find_outputs, list_box, needs_files
from caliper_ci.model import NO_ANSWER, Attempt, Outcome, Transcript
from caliper_ci.proxy.meter import sum_of_known
from caliper_ci.runner.agent_run import AgentRun, Conversation, check_mcp_servers, run_agent
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.attempt_checks import AttemptChecks, at_the_task, timed_out, with_grade
from caliper_ci.runner.box_obstacles import full_disk_fault, missing_commands, refused_hosts
from caliper_ci.runner.case_evidence import starting_files
from caliper_ci.runner.installation import PLUGINS, root_of
from caliper_ci.runner.judge_calls import Judge
from caliper_ci.runner.keeping import Kept, keep
from caliper_ci.runner.mocks import mock_servers
from caliper_ci.runner.pools import StepAside
from caliper_ci.runner.redacted_copies import redacted_fault, redacted_transcript
from caliper_ci.runner.session import Session
from caliper_ci.runner.skill_use import SkillUse
from caliper_ci.runner.work import Work
from caliper_ci.sandbox.base import WORK, Box, BoxBroken, Command
from caliper_ci.specs.caliper_fixtures import SPEC_DIR
from caliper_ci.text.shorten import clip

HOOK_SECONDS = 600
CLEANUP_SECONDS_WHEN_CANCELLED = 2
EXCERPT_CHARACTERS = 600
HOST_CHARACTERS = 100
MOST_UNSEEN_NAMED = 10
FIXED_TEMP_PATH = re.compile(r"(?<![\w.])/tmp\b", re.ASCII)


def run_attempt(
    session: Session,
    assignment: Assignment,
    step_aside: StepAside = lambda: None,
    on_kept: Callable[[Kept], None] | None = None,
) -> tuple[Attempt, Transcript]:
    """Runs the attempt in a new box, and returns its outcome and its transcript, both redacted.

    If the attempt gets as far as its checks, `on_kept` is given what any other checks would need of it.
    """
    run = _Run(session, assignment, step_aside, on_kept)
    with contextlib.ExitStack() as stack:
        if not session.sandbox.isolation.private_tmp and any(map(FIXED_TEMP_PATH.search, assignment.texts())):
            stack.enter_context(session.shared_tmp)  # attempts that may use the same path take turns
        attempt = run.attempt()
    return attempt, redacted_transcript(run.transcript, session.redact)


class _Run:
    """An attempt in progress. `so_far` gathers what is known about it before it has an outcome."""

    def __init__(
        self,
        session: Session,
        assignment: Assignment,
        step_aside: StepAside,
        on_kept: Callable[[Kept], None] | None,
    ) -> None:
        self.on_kept = on_kept
        self.session, self.assignment, self.step_aside = session, assignment, step_aside
        self.suite, self.task, self.arm = assignment.suite, assignment.task, assignment.arm
        self.redact = session.redact
        self.transcript = Transcript()
        self.given_files: frozenset[str] = frozenset()
        self.judge = Judge(session, directly=self.task.rules is not None)
        self.so_far = Attempt(Outcome.INFRA_ERROR, agent_ran=False)

    def attempt(self) -> Attempt:
        if self.session.stopping.is_set():
            raise Cancelled
        files = self.assignment.starting_files()
        try:
            with at_the_task(self.assignment), self.session.sandbox.open(files) as box:
                try:
                    attempt = self.with_obstacles(self.perform(box), box)
                finally:
                    cleanup_fault = self.clean_up(box)
                attempt = replace(attempt, cleanup_fault=cleanup_fault)
        except BoxBroken as error:
            attempt = self.voided(Fault(FaultKind.SANDBOX, str(error)))
        if attempt.outcome in (Outcome.TASK_FAIL, Outcome.TIMEOUT, Outcome.INFRA_ERROR):
            text = f"{self.task.prompt}\n{self.task.code}"
            if fault := full_disk_fault(self.transcript, attempt.reason, text, files):
                attempt = self.voided(fault)
        cost = sum_of_known(self.so_far.cost, self.judge.cost)
        return replace(attempt, cost=cost, judge_model=self.judge.model, judge_throttled=self.judge.throttled)

    def perform(self, box: Box) -> Attempt:
        if fault := self.run_hook(box, "the scaffold" if self.task.rules else "setup", self.task.setup):
            return self.voided(fault)
        if answers := self.assignment.left_by_setup():
            box.remove(answers)
        before = None
        may_need_files = self.on_kept is not None or needs_files(self.task)
        if self.assignment.keeps_files or (may_need_files and not self.task.rules):
            before = list_box(box)
        if self.task.rules:
            self.given_files = starting_files(self.task, box, for_any_grader=self.on_kept is not None)
        use = SkillUse(self.assignment, box)
        finished = True
        if self.arm.name != NO_ANSWER:
            run = self.run_agent(box, use)
            if fault := run.fault or use.failure_to_load(self.so_far, self.transcript):
                return self.voided(fault)
            finished = not run.timed_out
        if not self.assignment.needs_judge:
            self.step_aside()
        if not finished and (self.task.is_probe or not self.task.rules):
            return self.timed_out()
        if cheat := find_cheat(self.transcript, self.suite):
            reason = f"The agent reached for a forbidden file: {clip(self.redact(cheat), 200)}"
            return replace(self.so_far, outcome=Outcome.CHEAT, reason=reason)
        work = self.gather_work(box, before, finished=finished)
        if self.on_kept:
            self.on_kept(keep(self.session, self.assignment, box, work))
        if self.task.is_probe:
            return replace(self.so_far, outcome=Outcome.NOT_CHECKED)
        attempt = self.grade(box, work)
        if not finished and attempt.outcome is Outcome.TASK_FAIL:
            return replace(self.timed_out(), checks=attempt.checks)
        return attempt

    def with_obstacles(self, attempt: Attempt, box: Box) -> Attempt:
        if attempt.outcome in (Outcome.PASS, Outcome.NOT_CHECKED):
            return attempt
        output = f"{attempt.reason}\n{self.transcript_text()}"
        hosts = refused_hosts(box, output, self.assignment.texts())
        return replace(
            attempt,
            refused=tuple(clip(self.redact(host), HOST_CHARACTERS) for host in hosts),
            missing_commands=tuple(map(self.redact, missing_commands(box, output))),
        )

    def transcript_text(self) -> str:
        """Returns the agent's answer and every step, as one text to search."""
        steps = (f"{turn.content} {turn.tool_input or ''}" for turn in self.transcript.turns)
        return "\n".join([self.transcript.answer, *steps])

    def run_agent(self, box: Box, use: SkillUse) -> AgentRun:
        assignment, installation = self.assignment, self.assignment.installation
        env = assignment.agent_environment(box, self.session.passed)
        refuse_unsupported(self.arm.engine, self.suite, env)
        servers = assignment.mcp_servers(box, env)
        if fault := check_mcp_servers(box, servers, env):
            return AgentRun(Transcript(), fault)
        self.so_far = replace(self.so_far, agent_ran=True)
        conversation = Conversation(
            mcp_servers=(*servers, *mock_servers(self.task.mocks, box)),
            history=assignment.history(box),
            follow_ups=self.task.follow_ups,
            plugins=tuple(box.path(root_of(plugin)) for plugin in installation.plugins),
            plugin_servers=tuple(installation.real_servers(assignment.mocked_servers)),
            rules=self.task.rules,
        )
        prompt, _ = use.prompt()
        run = run_agent(
            self.session,
            box,
            self.arm.engine,
            prompt,
            conversation,
            timeout=self.timeout,
            env=env,
            seen_enough=use.seen_enough,
        )
        self.transcript = transcript = run.transcript
        errors = (error.replace(f"{box.path(PLUGINS)}/", "") for error in transcript.plugin_errors)
        attempt = use.recorded_in(self.so_far, transcript)
        self.so_far = replace(
            attempt,
            plugin_events=tuple(map(self.redact, attempt.plugin_events)),
            plugin_errors=tuple(clip(self.redact(error), EXCERPT_CHARACTERS) for error in errors),
            excerpt=clip(self.redact(transcript.answer).strip(), EXCERPT_CHARACTERS),
            seconds=round(run.seconds, 3),
            usage=run.usage,
            cost=run.cost,
            model=transcript.model and self.redact(transcript.model),
            subagent_models=tuple(map(self.redact, transcript.subagent_models)),
            cli_version=transcript.cli_version and self.redact(transcript.cli_version),
        )
        return run

    @property
    def timeout(self) -> float:
        """A case can only shorten the config's limit, since a change may have written it."""
        return min(self.session.timeout, self.task.time_limit or self.session.timeout)

    def timed_out(self) -> Attempt:
        attempt = timed_out(self.so_far, self.timeout)
        if self.task.asks_for_silence:  # only a run that ends can show that no skill would have loaded
            return replace(attempt, activation_passed=False)
        return attempt

    def gather_work(self, box: Box, before: Listing | None, *, finished: bool) -> Work:
        outputs = Outputs() if before is None else self.collect_outputs(box, before)
        if self.assignment.keeps_files:
            self.transcript = replace(self.transcript, files=tuple(outputs.files))
        return Work(
            transcript=self.transcript,
            folder=box.path(WORK),
            outputs=outputs,
            existing=frozenset(before.entries if before else ()),
            given_files=self.given_files,
            timed_out_after=None if finished else self.timeout,
        )

    def grade(self, box: Box, work: Work) -> Attempt:
        grading = AttemptChecks(self.session, self.assignment, self.judge, work)
        try:
            results = grading.results(box, self.so_far)
        except Ungraded as error:
            return self.voided(error.fault, Outcome.JUDGE_ERROR)
        self.note_unseen(grading.unseen)
        return with_grade(self.so_far, self.task, results, self.redact)

    def collect_outputs(self, box: Box, before: Listing) -> Outputs:
        mentions = f"{self.task.prompt}\n{self.transcript_text()}"
        read_documents = self.session.read_documents if self.assignment.needs_judge or self.on_kept else None
        named = [check.file for check in self.task.checks]
        outputs = find_outputs(box, before, mentions, read_documents, named)
        self.note_unseen(outputs.unseen)
        return outputs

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
