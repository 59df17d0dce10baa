"""The `ask` function of one attempt: each question goes to the judge in an empty box of its own."""

from caliper_ci.grading.grade import Ungraded
from caliper_ci.grading.judge import NoVerdict
from caliper_ci.model import Fault, FaultKind
from caliper_ci.runner.scheduler import HOPELESS
from caliper_ci.runner.session import Session

JUDGE_SECONDS = 180
FIRST_PAUSE_SECONDS = 5


class Judge:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._pause = 0.0
        self.cost: float | None = None
        self.model: str | None = None
        self.throttled = False

    def __call__(self, prompt: str) -> str:
        session = self._session
        session.stopping.wait(self._pause)
        with session.sandbox.open([]) as box:
            transcript, finished = session.run_agent(
                box, session.judge, session.redact(prompt), timeout=JUDGE_SECONDS, judging=True
            )
        if transcript.cost is not None:
            self.cost = (self.cost or 0.0) + transcript.cost
        self.model = transcript.model or self.model
        if fault := transcript.fault:
            if fault.kind in HOPELESS:
                raise Ungraded(Fault(fault.kind, f"The judge: {fault.detail}"))
            if fault.kind is FaultKind.THROTTLED:
                self.throttled = True
                self._pause = 3 * self._pause or FIRST_PAUSE_SECONDS
            raise NoVerdict(fault.detail)
        if finished.exit_code is None:
            raise NoVerdict(f"The judge did not answer in {JUDGE_SECONDS} s.")
        return transcript.answer
