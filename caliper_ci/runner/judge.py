"""The `ask` function of one attempt: each question goes to the judge in an empty box of its own."""

from collections.abc import Mapping
from dataclasses import replace

from caliper_ci.faults import FaultKind
from caliper_ci.grading.builtin_checks import answer_parts
from caliper_ci.grading.grade import Ungraded
from caliper_ci.grading.verdicts import NoVerdict
from caliper_ci.runner.session import Session

JUDGE_SECONDS = 180
FIRST_PAUSE_SECONDS = {FaultKind.THROTTLED: 5, FaultKind.PROVIDER: 1}


class Judge:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._pause = 0.0
        self.cost: float | None = None
        self.model: str | None = None
        self.throttled = False
        self.prompt_was_cut = False

    def __call__(self, prompt: str, reply_schema: Mapping[str, object]) -> str:
        session = self._session
        session.stopping.wait(self._pause)
        with session.sandbox.open([]) as box:
            run = session.run_agent(
                box, session.judge, session.redact(prompt), timeout=JUDGE_SECONDS, reply_schema=reply_schema
            )
        if run.transcript.cost is not None:
            self.cost = (self.cost or 0.0) + run.transcript.cost
        self.model = run.transcript.model or self.model
        self.prompt_was_cut |= run.prompt_was_cut
        if fault := run.fault:
            if fault.kind.is_lasting:
                raise Ungraded(replace(fault, detail=f"The judge: {fault.detail}"))
            self.throttled |= fault.kind is FaultKind.THROTTLED
            self._pause = fault.retry_after or 3 * self._pause or FIRST_PAUSE_SECONDS.get(fault.kind, 0)
            raise NoVerdict(fault.detail)
        if run.timed_out:
            raise NoVerdict(f"The judge did not answer in {JUDGE_SECONDS} s.")
        # A model that cannot give structured output answers in text, and is then asked again by its CLI.
        return session.redact("\n".join(answer_parts(run.transcript)))
