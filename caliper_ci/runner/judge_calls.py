"""Puts questions to the judge: about one attempt, or about which of a pair's two attempts is better."""

import threading
from collections.abc import Mapping
from dataclasses import replace

from caliper_ci.errors import Cancelled
from caliper_ci.faults import FaultKind, Ungraded
from caliper_ci.grading.blind import checks_decide, prefer
from caliper_ci.grading.builtin_checks import answer_parts
from caliper_ci.grading.verdicts import NoVerdict
from caliper_ci.model import BASE, HEAD, Attempt, Transcript
from caliper_ci.proxy.meter import sum_of_known
from caliper_ci.runner.agent_run import run_agent
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.pools import Job
from caliper_ci.runner.session import Session
from caliper_ci.sandbox.base import BoxBroken

JUDGE_SECONDS = 180
FIRST_PAUSE_SECONDS = {FaultKind.THROTTLED: 5, FaultKind.PROVIDER: 1}


class Judge:
    """A function that asks the judge a question, in an empty box, and adds up what the answers cost."""

    def __init__(self, session: Session, *, directly: bool = False, seconds: float = JUDGE_SECONDS) -> None:
        """With `directly`, the model is asked without its CLI where it can be."""
        self._session = session
        self._seconds = seconds
        self._direct = session.direct_judge if directly else None
        self._asked: set[str] = set()
        self._pause = 0.0
        self.cost: float | None = None
        self.model: str | None = None
        self.throttled = False
        self.prompt_was_cut = False

    def __call__(self, prompt: str, schema: Mapping[str, object]) -> str:
        session = self._session
        session.stopping.wait(self._pause)
        prompt = session.redact(prompt)
        # A second try goes through the CLI, which holds the model to the schema.
        if self._direct and prompt not in self._asked:
            self._asked.add(prompt)
            reply = self._direct.ask(prompt, self._seconds)
            self.cost = sum_of_known(self.cost, reply.cost)
            if reply.answer:
                self.model = reply.model or self.model
                return session.redact(reply.answer)
        with session.sandbox.open([]) as box:
            run = run_agent(session, box, session.judge, prompt, timeout=self._seconds, reply_schema=schema)
        self.cost = sum_of_known(self.cost, run.cost)
        self.model = run.transcript.model or self.model
        self.prompt_was_cut |= run.prompt_was_cut
        if fault := run.fault:
            if fault.kind.is_lasting or fault.kind is FaultKind.BUDGET:
                raise Ungraded(replace(fault, detail=f"The judge: {fault.detail}"))
            self.throttled |= fault.kind is FaultKind.THROTTLED
            # Before the next try: what the provider asks for, or else three times the last pause.
            self._pause = fault.retry_after or 3 * self._pause or FIRST_PAUSE_SECONDS.get(fault.kind, 0)
            raise NoVerdict(fault.detail)
        if run.timed_out:
            raise NoVerdict(f"The judge did not answer in {self._seconds:g} s.")
        # A model that cannot give structured output answers in text, and is then asked again by its CLI.
        return session.redact("\n".join(answer_parts(run.transcript)))


class BlindComparer:
    """Holds the first finished attempt of a pair until the judge can compare the second with it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._halves: dict[int, dict[str, tuple[Attempt, Transcript]]] = {}

    def finish(
        self, job: Job, assignment: Assignment, attempt: Attempt, work: Transcript, judge: Judge, rubric: str
    ) -> Attempt:
        """Returns the attempt. If it completes its pair, the judge's preference and cost are added."""
        if not attempt.usable:
            return attempt
        with self._lock:
            halves = self._halves.setdefault(job.draw.number, {})
            halves[job.arm] = attempt, replace(work, turns=())
            if len(halves) < 2:
                return attempt
            del self._halves[job.draw.number]
        (base, base_work), (head, head_work) = halves[BASE], halves[HEAD]
        if checks_decide(base, head):
            return attempt
        skills = [*assignment.base, *assignment.head]
        try:
            preference = prefer(assignment.task, rubric, base_work, head_work, skills, judge)
        except (NoVerdict, Ungraded, BoxBroken, Cancelled):
            preference = None  # no verdict rests on the comparison, so the attempt still counts
        return replace(attempt, preference=preference, cost=sum_of_known(attempt.cost, judge.cost))
