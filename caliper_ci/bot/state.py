"""What our comment remembers between runs, on a hidden last line. Only writers can edit that comment."""

import base64
import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from caliper_ci.errors import ExitCode
from caliper_ci.results.json_form import from_json, to_json_data
from caliper_ci.results.result import EarlierVerdict, Result, Status, Verdict

LINE = re.compile(r"\n<!-- state ([A-Za-z0-9+/=]+) -->\s*\Z")
MAX_LINE_BYTES = 24_000
MAX_EARLIER = 20
MAX_ACCEPTS = 5
MAX_RERUNS = 100


@dataclass(frozen=True, kw_only=True)
class Accept:
    comment: int
    keys: tuple[str, ...]
    """The suites, as they were when the comment was written."""


@dataclass(frozen=True, kw_only=True)
class Rerun:
    comment: int
    skill: str | None
    """None for every skill."""

    def suites_in(self, result: Result) -> dict[str, int]:
        return {suite.key: self.comment for suite in result.suites if self.skill in (None, suite.skill)}


@dataclass(frozen=True, kw_only=True)
class State:
    format: int = 1
    run: int = 0
    started: float = 0
    head: str = ""
    verdict: Verdict = Verdict.NOTHING_TO_RUN
    keys: tuple[str, ...] = ()
    earlier: tuple[EarlierVerdict, ...] = ()
    """Red verdicts up to and including this one."""
    accepts: tuple[Accept, ...] = ()
    reruns: Mapping[str, int] = field(default_factory=dict)
    """By suite key, the comment that last asked for fresh attempts."""
    approved: bool = False
    """Whether a maintainer asked for this commit to be run."""
    result: Result | None = None

    def supersedes(self, other: "State") -> bool:
        """Whether this state, which the comment has, must not be replaced by `other`."""
        if self.head != other.head:
            return (self.run, self.started) > (other.run, other.started)
        if (self.verdict is Verdict.HELD) != (other.verdict is Verdict.HELD):
            # A wait does not hide a verdict on the same suites. An acceptance, though, can be withdrawn.
            stands = self.verdict not in (Verdict.HELD, Verdict.ACCEPTED) and not other.accepts
            return stands and set(other.keys) <= set(self.keys)
        return self.started > other.started

    def following(self, previous: "State") -> "State":
        """This state, with what the comment already remembered."""
        # A comment stays bound to what it first accepted.
        known = {accept.comment for accept in previous.accepts}
        accepts = (*previous.accepts, *(accept for accept in self.accepts if accept.comment not in known))
        return replace(
            self,
            earlier=tuple(dict.fromkeys((*previous.earlier, *self.earlier)))[-MAX_EARLIER:],
            accepts=accepts[-MAX_ACCEPTS:],
            reruns=dict(list({**previous.reruns, **self.reruns}.items())[-MAX_RERUNS:]),
            approved=self.approved or (previous.approved and previous.head == self.head),
        )

    def line(self) -> str:
        """The hidden line. A result that is too large is left out, and its suites then run again."""
        for state in (self, replace(self, result=None)):
            text = json.dumps(
                to_json_data(state, with_defaults=False), ensure_ascii=False, separators=(",", ":")
            )
            packed = base64.b64encode(zlib.compress(text.encode(errors="replace"), 9))
            if len(packed) <= MAX_LINE_BYTES:
                break
        return f"\n<!-- state {packed.decode()} -->\n"


def state_of(result: Result, head: str, run: int, started: float) -> State:
    regressed = result.count_unaccepted(Status.REGRESSED)
    red = result.exit_code is not ExitCode.OK and result.verdict is not Verdict.HELD
    earlier = (EarlierVerdict(head=head, exit_code=result.exit_code, regressed=regressed),) if red else ()
    keys = [suite.key for suite in result.suites]
    if result.waiting:
        keys += [run.key for run in result.waiting.plan.suites]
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
        return from_json(State, zlib.decompress(base64.b64decode(match[1]))) if match else State()
    except (ValueError, zlib.error):
        return State()
