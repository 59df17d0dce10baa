"""One task's attempts, arranged for the page: arms side by side, and pairs of answers to pick from."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from caliper_ci.model import NO_ANSWER
from caliper_ci.report.page.content import Evidence
from caliper_ci.report.page.transcript import Saved, went_well

ROUNDS_SHOWN = 3
MASK = "[skill]"


@dataclass(frozen=True)
class Case:
    """One task on one engine."""

    title: str
    spec: str
    task: str
    folder: str
    rounds: Mapping[int, Mapping[str, Saved]]
    """Attempts by pair number, then by arm."""


@dataclass(frozen=True)
class BlindPair:
    number: int
    prompt: str
    answers: Mapping[str, str]


def arms_of(case: Case, evidence: Evidence) -> list[str]:
    """The baseline comes first, and the arm under test last."""
    own = next(each for each in evidence.comparisons if each.spec == case.spec)
    controls = {arm for attempts in case.rounds.values() for arm in attempts} - {own.before, own.after}
    return [*[own.before] * any(task.before for task in own.tasks), *sorted(controls), own.after]


def telling_rounds(case: Case) -> list[int]:
    """Those where the arms disagree come first, then those with a failure."""

    def dullness(number: int) -> tuple[bool, bool, int]:
        results = set(map(went_well, case.rounds[number].values()))
        return len(results) < 2, all(results), number

    return sorted(case.rounds, key=dullness)[:ROUNDS_SHOWN]


def blind_pairs(case: Case, evidence: Evidence) -> Iterator[BlindPair]:
    """From the first rounds, whatever their outcome: choosing by outcome would tilt the picks."""
    *rivals, tested = arms_of(case, evidence)
    for number in sorted(case.rounds)[:ROUNDS_SHOWN]:
        # A probe is cut short once a skill loads, so it has no answer to judge.
        usable = {
            arm: saved
            for arm, saved in case.rounds[number].items()
            if not saved["fault"] and saved["outcome"] != "not_checked"
        }
        for rival in (arm for arm in rivals if arm != NO_ANSWER and {arm, tested} <= usable.keys()):
            answers = {arm: _masked(usable[arm]["answer"], evidence.skill_names) for arm in (rival, tested)}
            yield BlindPair(number, usable[tested]["prompt"], answers)


def _masked(text: str, names: Sequence[str]) -> str:
    choices = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True)))
    return re.sub(rf"(?<![\w-])(?:{choices})(?![\w-])", MASK, text, flags=re.IGNORECASE) if choices else text
