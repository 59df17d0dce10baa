"""A pull request's comments: the `/caliper` commands, and our one report.

The report remembers a `State` between runs, on a hidden last line. Only writers can edit that comment.
"""

import base64
import contextlib
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from caliper_ci.errors import ExitCode
from caliper_ci.github.client import Api
from caliper_ci.github.comments import Comment, read_comments, upsert_comment
from caliper_ci.github.pulls import PullRequest, may_write
from caliper_ci.report.comment import COMMENT_BYTES, render_comment
from caliper_ci.report.headline import has_news
from caliper_ci.results.changed_skills import Acceptance
from caliper_ci.results.json_form import from_json, to_json_data
from caliper_ci.results.result import EarlierVerdict, Result, Status, Verdict

STATE_LINE = re.compile(r"\n<!-- state ([A-Za-z0-9+/=]+) -->\s*\Z")
MAX_LINE_BYTES = 24_000
MAX_EARLIER = 20
MAX_ACCEPTS = 5
MAX_RERUNS = 100


class Command(NamedTuple):
    name: str
    argument: str


def parse_command(body: str) -> Command | None:
    """The command at the very start of a comment. One further in is ignored, since it may be a quotation."""
    match = re.match(r"\s*/caliper(?:[ \t]+(\S+)|(?=\s|\Z))(.*)", body, re.DOTALL)
    if not match:
        return None
    name, rest = (match[1] or "help").lower(), match[2]
    if name == "accept":  # its reason may take several lines
        return Command(name, " ".join(rest.split())[:300])
    return Command(name, rest.partition("\n")[0].strip())


@dataclass(frozen=True, kw_only=True)
class Accept:
    """A `/caliper accept` comment, with the keys of the suites that were reported when it was written."""

    comment: int
    keys: tuple[str, ...]
    base_branch: str = ""


@dataclass(frozen=True, kw_only=True)
class State:
    format: int = 1
    run: int = 0
    started: float = 0
    head: str = ""
    base_branch: str = ""
    """Empty in the comments of releases that did not record it."""
    verdict: Verdict = Verdict.NOTHING_TO_RUN
    exit_code: ExitCode = ExitCode.OK
    keys: tuple[str, ...] = ()
    earlier: tuple[EarlierVerdict, ...] = ()
    """Red verdicts up to and including this one."""
    accepts: tuple[Accept, ...] = ()
    reruns: Mapping[str, int] = field(default_factory=dict)
    """By suite key, the comment that last asked for fresh attempts."""
    approved: bool = False
    """Whether a maintainer asked for this commit to be run, or gave its run a key."""
    result: Result | None = None

    def is_about(self, pull: PullRequest) -> bool:
        return (self.head, self.base_branch) == (pull.head, pull.base_branch)

    def supersedes(self, other: "State") -> bool:
        """Whether this state, which the comment has, must not be replaced by `other`."""
        if self.head != other.head or _differ(self.base_branch, other.base_branch):
            return (self.run, self.started) > (other.run, other.started)
        if (self.verdict is Verdict.HELD) != (other.verdict is Verdict.HELD):
            # A held run does not replace a verdict on the same suites, unless an acceptance changes.
            stands = self.verdict not in (Verdict.HELD, Verdict.ACCEPTED) and not other.accepts
            return stands and set(other.keys) <= set(self.keys)
        return self.started > other.started

    def following(self, previous: "State") -> "State":
        """This state, with the history of the `previous` one added."""
        # An `accept` comment that is handled twice keeps the suites that it accepted the first time.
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
            fields = to_json_data(state, with_defaults=False)
            text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
            packed = base64.b64encode(zlib.compress(text.encode(errors="replace"), 9))
            if len(packed) <= MAX_LINE_BYTES:
                break
        return f"\n<!-- state {packed.decode()} -->\n"


def state_of(result: Result, head: str, run: int, started: float) -> State:
    keys = [suite.key for suite in result.suites if not suite.drafted]
    keys += [skill.key for skill in result.changed_skills if skill.missed or skill.is_broken]
    if result.waiting:
        keys += [planned.key for planned in result.waiting.plan.suites]
    unique = tuple(dict.fromkeys(keys))
    state = State(
        run=run,
        started=started,
        head=head,
        verdict=result.verdict,
        exit_code=result.exit_code,
        keys=unique,
        result=result,
    )
    if result.exit_code is ExitCode.OK or result.verdict is Verdict.HELD:
        return state
    regressed = result.count_unaccepted(Status.REGRESSED)
    red = EarlierVerdict(head=head, exit_code=result.exit_code, regressed=regressed)
    return replace(state, earlier=(red,))


def read_state(body: str | None) -> State:
    if match := STATE_LINE.search(body or ""):
        with contextlib.suppress(ValueError, zlib.error):
            return from_json(State, zlib.decompress(base64.b64decode(match[1])))
    return State()


def _differ(base_branch: str, other: str) -> bool:
    """A branch that is not known could be any."""
    return bool(base_branch and other) and base_branch != other


class Thread:
    def __init__(self, api: Api, number: int, marker: str, base_branch: str = "") -> None:
        self._api, self._number, self._marker, self._base_branch = api, number, marker, base_branch
        self._comments: dict[int, Comment] = {}
        self._report: Comment | None = None
        self.state = State()
        self.newer: State | None = None
        """The state of a newer run, if `post` found that run's report and so left it in place."""

    def load(self) -> None:
        self._report, self._comments = read_comments(self._api, self._number, self._marker)
        self.state = read_state(self._report.body if self._report else None)

    @property
    def is_for_another_base(self) -> bool:
        """Whether the pull request was given a new base after our report."""
        return _differ(self.state.base_branch, self._base_branch)

    def changed_since(self, comment_id: int) -> bool:
        """Whether our report was edited after this comment, so that its author read an older one."""
        comment = self._comments.get(comment_id)
        return comment is None or self._report is None or self._report.updated > comment.created

    def acceptances(self, accepts: Sequence[Accept]) -> dict[str, Acceptance]:
        """By suite key, the acceptances whose comment still stands and whose author may still write."""
        found: dict[str, Acceptance] = {}
        for accept in accepts:
            # Against another base the same skill can hold changes that nobody accepted.
            if _differ(accept.base_branch, self._base_branch):
                continue
            comment = self._comments.get(accept.comment)
            if comment is None or (command := parse_command(comment.body)) is None:
                continue
            if command.name == "accept" and command.argument and may_write(self._api, comment.author):
                found |= dict.fromkeys(accept.keys, Acceptance(by=comment.author, reason=command.argument))
        return found

    def post(self, result: Result, state: State) -> str | None:
        """Writes the report, unless a newer run has. Returns the comment's address, if there is one."""
        state = replace(state, base_branch=self._base_branch)

        def revise(current: str | None) -> str | None:
            previous = read_state(current)
            if previous.supersedes(state):
                self.newer = previous
                return None
            if current is None and not has_news(result):
                return None
            # This run's own verdict may be there already, from a POST that is being retried.
            earlier = tuple(verdict for verdict in previous.earlier if verdict not in state.earlier)
            line = state.following(previous).line()
            return render_comment(result, self._marker, COMMENT_BYTES - len(line), earlier) + line

        return upsert_comment(self._api, self._number, self._marker, revise)
