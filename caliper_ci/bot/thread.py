"""A pull request's comments: our one report, and the `/caliper` commands that people have left."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from caliper_ci.bot.state import Accept, State, read_state
from caliper_ci.github.client import Api
from caliper_ci.github.comments import Comment, read_comments, upsert_comment
from caliper_ci.github.pulls import may_write
from caliper_ci.report.comment import COMMENT_BYTES, render_comment
from caliper_ci.report.headline import has_news
from caliper_ci.results.result import Acceptance, Result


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


class Thread:
    def __init__(self, api: Api, number: int, marker: str) -> None:
        self._api, self._number, self._marker = api, number, marker
        self._comments: dict[int, Comment] = {}
        self._report: Comment | None = None
        self.state = State()
        self.newer: State | None = None
        """The state of a newer run, if `post` found that run's report and so left it in place."""

    def load(self) -> None:
        self._report, self._comments = read_comments(self._api, self._number, self._marker)
        self.state = read_state(self._report.body if self._report else None)

    def changed_since(self, comment_id: int) -> bool:
        """Whether our report was edited after this comment, so that its author read an older one."""
        comment = self._comments.get(comment_id)
        return comment is None or self._report is None or self._report.updated > comment.created

    def acceptances(self, accepts: Sequence[Accept]) -> dict[str, Acceptance]:
        """By suite key, the acceptances whose comment still stands and whose author may still write."""
        found: dict[str, Acceptance] = {}
        for accept in accepts:
            comment = self._comments.get(accept.comment)
            if comment is None or (command := parse_command(comment.body)) is None:
                continue
            if command.name == "accept" and command.argument and may_write(self._api, comment.author):
                found |= dict.fromkeys(accept.keys, Acceptance(by=comment.author, reason=command.argument))
        return found

    def post(self, result: Result, state: State) -> str | None:
        """Writes the report, unless a newer run has. Returns the comment's address, if there is one."""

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
