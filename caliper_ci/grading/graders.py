"""Grades the graders of `claude plugin eval` that need no judge, to the same result as it does."""

import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from caliper_ci.model import Check, CheckResult
from caliper_ci.plugin_types import (
    CallPattern,
    FileExistsGrader,
    RegexGrader,
    Source,
    Target,
    ToolOrderGrader,
    ToolUsedGrader,
)
from caliper_ci.text.decoding import well_formed
from caliper_ci.text.js_patterns import Search, count_matches, why_unusable
from caliper_ci.text.patterns import search
from caliper_ci.text.shorten import clip

GLOB_PIECES = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
GLOB_PIECE = re.compile(r"\*\*/|\*\*|.", re.DOTALL)
SOURCE_WORDS = {
    Source.LAST_MESSAGE: "the last message",
    Source.TRACE: "the trace",
    Source.FILES: "the list of new files",
    Source.MOCK_CALLS: "the calls of mocks",
}


class ToolCall(NamedTuple):
    tool: str
    arguments: Any


@dataclass(frozen=True)
class Evidence:
    """What a run left for its graders. Only what they ask for has to be there."""

    texts: Mapping[Target, str | None]
    """None stands for a text that does not exist."""
    calls: Sequence[ToolCall]
    new_files: Sequence[str]
    finished: bool = True
    """Whether the run ended by itself, and not at the time limit."""


class Flawed(Exception):
    """The grader cannot be applied. It then fails, even if it asks for something's absence."""


def compact(value: object) -> str:
    return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def described(target: Target) -> str:
    return target.path or SOURCE_WORDS[target.source]


def grade_graders(checks: Sequence[Check], evidence: Evidence) -> dict[Check, CheckResult]:
    """Raises BadInput for a pattern that is too slow."""
    wanted = (each for check in checks for each in _searches(check.grader, evidence))
    usable = [each for each in dict.fromkeys(wanted) if not why_unusable(each.pattern, each.flags)]
    grading = _Grading(evidence, dict(zip(usable, count_matches(usable), strict=True)))
    results = {}
    for check in checks:
        try:
            flaw = grading.flaw_of(check.grader)
        except Flawed as error:
            flaw = str(error)
        results[check] = CheckResult(check.name, passed=not flaw, evidence=clip(flaw, 500))
    return results


def _search_of(grader: RegexGrader, text: str) -> Search:
    return Search(grader.pattern, grader.flags, text, enough=sys.maxsize if grader.most else 1)


def _searches(grader: object, evidence: Evidence) -> Iterator[Search]:
    """Yields every search that a grader will ask for, so that one process can make them all."""
    patterns = []
    if isinstance(grader, RegexGrader) and (text := evidence.texts[grader.target]) is not None:
        yield _search_of(grader, text)
    elif isinstance(grader, ToolUsedGrader):
        patterns = [grader.call]
    elif isinstance(grader, ToolOrderGrader):
        patterns = [grader.before, grader.after]
    for pattern in patterns:
        if pattern.input_match:
            calls = (call for call in evidence.calls if call.tool == pattern.tool)
            yield from (Search(pattern.input_match, "", compact(call.arguments)) for call in calls)


@dataclass(frozen=True)
class _Grading:
    evidence: Evidence
    counts: Mapping[Search, int]

    def flaw_of(self, grader: object) -> str:
        """Returns why a grader fails, or nothing if it passes."""
        match grader:
            case RegexGrader():
                return self._regex(grader)
            case ToolUsedGrader():
                calls = len(self._places_of(grader.call))
                return self._out_of_range(f"Calls of {_shown(grader.call)}", calls, grader.least, grader.most)
            case ToolOrderGrader():
                return self._order(grader)
            case FileExistsGrader():
                pattern = "".join(GLOB_PIECES.get(p) or re.escape(p) for p in GLOB_PIECE.findall(grader.glob))
                count = sum(bool(search(rf"\A{pattern}\Z", path)) for path in self.evidence.new_files)
                least, most = (1, None) if grader.exists else (0, 0)
                return self._out_of_range(f"New files that match {grader.glob}", count, least, most)
        raise ValueError(grader)

    def _regex(self, grader: RegexGrader) -> str:
        text = self.evidence.texts[grader.target]
        if text is None:
            raise Flawed(f"There is no text to search: {described(grader.target)} could not be read.")
        count = self._count(_search_of(grader, text))
        pattern, place = f"/{grader.pattern}/{grader.flags}", described(grader.target)
        if grader.most is None and not count:
            return f"Nothing in {place} matches {pattern}"
        if grader.most == 0 and count:
            return f"Something in {place} matches {pattern}"
        return self._out_of_range(f"Matches of {pattern} in {place}", count, grader.least, grader.most)

    def _order(self, grader: ToolOrderGrader) -> str:
        before, after = self._places_of(grader.before), self._places_of(grader.after)
        if not before or not after:
            return f"There was no call of {_shown(grader.after if before else grader.before)}."
        if before[0] >= after[0]:
            return f"{_shown(grader.before)} was not called before {_shown(grader.after)}."
        return ""

    def _places_of(self, pattern: CallPattern) -> list[int]:
        calls = [(place, call) for place, call in enumerate(self.evidence.calls) if call.tool == pattern.tool]
        if not pattern.input_match:
            return [place for place, _ in calls]
        return [
            at for at, call in calls if self._count(Search(pattern.input_match, "", compact(call.arguments)))
        ]

    def _count(self, wanted: Search) -> int:
        if wanted not in self.counts:
            raise Flawed(f"The pattern '{wanted.pattern}' {why_unusable(wanted.pattern, wanted.flags)}.")
        return self.counts[wanted]

    def _out_of_range(self, subject: str, count: int, least: int, most: int | None) -> str:
        if least == most and count != least:
            return f"{subject}: {count}, where {least or 'none'} should be."
        if count < least:
            return f"{subject}: {count}, where at least {least} should be."
        if most is not None and count > most:
            return f"{subject}: {count}, where at most {most} should be."
        if most is not None and not self.evidence.finished:
            return f"{subject}: only a run that ends can show that there are no more."
        return ""


def _shown(pattern: CallPattern) -> str:
    return f"{pattern.tool} with /{pattern.input_match}/" if pattern.input_match else pattern.tool
