"""What our comment remembers between runs, on a hidden last line. Only writers can edit that comment."""

import base64
import re
import zlib
from collections.abc import Mapping

from caliper_ci.errors import ExitCode
from caliper_ci.results.record import Record
from caliper_ci.results.result import EarlierVerdict, Result, Status, Verdict

LINE = re.compile(r"\n<!-- state ([A-Za-z0-9+/=]+) -->\s*\Z")
MAX_LINE_BYTES = 24_000
MAX_EARLIER = 20
MAX_ACCEPTS = 5
MAX_RERUNS = 100


class Accept(Record):
    comment: int
    keys: tuple[str, ...]
    """The suites, as they were when the comment was written."""


class Rerun(Record):
    comment: int
    skill: str | None
    """None for every skill."""

    def suites_in(self, result: Result) -> dict[str, int]:
        return {suite.key: self.comment for suite in result.suites if self.skill in (None, suite.skill)}


class State(Record):
    format: int = 1
    run: int = 0
    started: float = 0
    head: str = ""
    verdict: Verdict = Verdict.NOTHING_TO_RUN
    keys: tuple[str, ...] = ()
    earlier: tuple[EarlierVerdict, ...] = ()
    """Red verdicts up to and including this one."""
    accepts: tuple[Accept, ...] = ()
    reruns: Mapping[str, int] = {}
    """By suite key, the comment that last asked for fresh attempts."""
    approved: bool = False
    """Whether a maintainer asked for this commit to be run."""
    result: Result | None = None

    def supersedes(self, other: "State") -> bool:
        if self.head != other.head:
            return (self.run, self.started) > (other.run, other.started)
        if (self.verdict is Verdict.HELD) != (other.verdict is Verdict.HELD):
            # A wait does not hide a verdict on the same suites. An acceptance, though, can be withdrawn.
            stands = self.verdict not in (Verdict.HELD, Verdict.ACCEPTED) and not other.accepts
            return stands and set(other.keys) <= set(self.keys)
        return self.started > other.started

    def following(self, previous: "State") -> "State":
        """With what the comment already remembered."""
        # A comment stays bound to what it first accepted.
        known = {accept.comment for accept in previous.accepts}
        accepts = (*previous.accepts, *(accept for accept in self.accepts if accept.comment not in known))
        return self.model_copy(
            update={
                "earlier": tuple(dict.fromkeys((*previous.earlier, *self.earlier)))[-MAX_EARLIER:],
                "accepts": accepts[-MAX_ACCEPTS:],
                "reruns": dict(list({**previous.reruns, **self.reruns}.items())[-MAX_RERUNS:]),
                "approved": self.approved or (previous.approved and previous.head == self.head),
            }
        )

    def line(self) -> str:
        """Without the result if that is too large: a suite is then run again, or accepted unshown."""
        for state in (self, self.model_copy(update={"result": None})):
            packed = base64.b64encode(zlib.compress(state.model_dump_json(exclude_defaults=True).encode(), 9))
            if len(packed) <= MAX_LINE_BYTES:
                break
        return f"\n<!-- state {packed.decode()} -->\n"


def state_of(result: Result, head: str, run: int, started: float) -> State:
    regressed = result.count_unaccepted(Status.REGRESSED)
    red = result.exit_code is not ExitCode.OK and result.verdict is not Verdict.HELD
    earlier = (EarlierVerdict(head=head, exit_code=result.exit_code, regressed=regressed),) if red else ()
    keys = [suite.key for suite in result.suites]
    keys += [run.key for run in result.waiting.plan.suites] if result.waiting else []
    return State(
        run=run,
        started=started,
        head=head,
        verdict=result.verdict,
        keys=tuple(dict.fromkeys(keys)),
        earlier=earlier,
        result=result,
    )


def read_state(body: str | None) -> State:
    match = LINE.search(body or "")
    try:
        return State.model_validate_json(zlib.decompress(base64.b64decode(match[1]))) if match else State()
    except (ValueError, zlib.error):
        return State()
