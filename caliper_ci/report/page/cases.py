"""One task's attempts, arranged for the page: arms side by side, and pairs of answers to pick from."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from caliper_ci.model import BASE, HEAD, NO_ANSWER, Outcome
from caliper_ci.report.page.chart import charted_suites
from caliper_ci.report.page.transcript import Saved, went_well
from caliper_ci.results.result import Result
from caliper_ci.store.out_folder import SavedAttempt

ROUNDS_SHOWN = 3
MASK = "[skill]"


class Case(NamedTuple):
    """One task on one engine."""

    title: str
    spec: str
    task: str
    folder: str
    rounds: Mapping[int, Mapping[str, Saved]]
    """Attempts by pair number, then by arm."""


class BlindPair(NamedTuple):
    number: int
    prompt: str
    answers: Mapping[str, str]


def shown_attempts(result: Result, attempts: Sequence[SavedAttempt]) -> list[SavedAttempt]:
    """The attempts at the tasks that the result names, in the chart's order."""
    places: dict[tuple[str, str], int] = {}
    for suite, rows in charted_suites(result):
        for row in rows:
            places.setdefault((suite.spec, row.task.name), len(places))
    shown = [saved for saved in attempts if (saved.spec, saved.task) in places]
    return sorted(shown, key=lambda saved: (places[saved.spec, saved.task], saved.path))


def cases_of(attempts: Sequence[SavedAttempt], read: Callable[[SavedAttempt], Saved]) -> Iterator[Case]:
    """Group sorted attempts into cases. A case's transcripts are read only when it is asked for."""
    for folder, own in groupby(attempts, key=lambda saved: posixpath.dirname(saved.path)):
        rounds: dict[int, dict[str, Saved]] = {}
        for saved in own:
            rounds.setdefault(saved.pair, {})[saved.arm] = read(saved)
        yield Case(saved.title, saved.spec, saved.task, folder, rounds)


def arms_of(case: Case, result: Result) -> list[str]:
    """The arms to show for a case: the base if its suite has one, then any controls, then the head."""
    controls = sorted({arm for attempts in case.rounds.values() for arm in attempts} - {BASE, HEAD})
    if any(task.base for suite in result.suites if suite.spec == case.spec for task in suite.tasks):
        return [BASE, *controls, HEAD]
    return [*controls, HEAD]


def telling_rounds(case: Case) -> list[int]:
    """The rounds to show. Those where the arms disagree come first, then those with a failure."""

    def dullness(number: int) -> tuple[bool, bool, int]:
        results = set(map(went_well, case.rounds[number].values()))
        return len(results) < 2, all(results), number

    return sorted(case.rounds, key=dullness)[:ROUNDS_SHOWN]


def blind_pairs(case: Case, arms: Sequence[str], skill_names: Sequence[str]) -> Iterator[BlindPair]:
    """The head's answer beside each other arm's, in the first rounds: choosing by outcome tilts picks."""
    rivals = [arm for arm in arms if arm not in (HEAD, NO_ANSWER)]
    for number in sorted(case.rounds)[:ROUNDS_SHOWN]:
        answered = {arm: saved for arm, saved in case.rounds[number].items() if _has_an_answer(saved)}
        for rival in rivals:
            if rival in answered and HEAD in answered:
                answers = {arm: _masked(answered[arm]["answer"], skill_names) for arm in (rival, HEAD)}
                yield BlindPair(number, answered[HEAD]["prompt"], answers)


def _has_an_answer(saved: Saved) -> bool:
    # A probe is cut short once a skill loads.
    return not saved["fault"] and saved["outcome"] != Outcome.NOT_CHECKED


def _masked(text: str, names: Sequence[str]) -> str:
    choices = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True)))
    if not choices:
        return text
    return re.sub(rf"(?<![\w-])(?:{choices})(?![\w-])", MASK, text, flags=re.IGNORECASE)
