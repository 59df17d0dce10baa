"""The pairs of answers that a reader can pick between without knowing their arms."""

import random
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from caliper_ci.model import HEAD, NO_ANSWER, Outcome
from caliper_ci.report.page.entries import Entry, Read
from caliper_ci.report.page.transcript import Saved
from caliper_ci.results.result import Result

ROUNDS_OFFERED = 3
MASK = "[skill]"


class BlindPair(NamedTuple):
    suite: str
    task: str
    number: int
    prompt: str
    answers: Mapping[str, str]
    """By arm."""


def blind_pairs(result: Result, entries: Sequence[Entry], read: Read) -> Iterator[BlindPair]:
    """The head's answer beside each other arm's.

    It takes each task's first rounds, and the tasks in a shuffled order, so that neither the choice of pairs
    nor a cut favours an outcome.
    """
    names = _skill_names(result)
    shuffled = sorted(entries, key=lambda entry: entry.folder)
    random.Random(0).shuffle(shuffled)
    for entry in shuffled:
        for arms in entry.rounds()[:ROUNDS_OFFERED]:
            attempts = {arm: read(saved) for arm, saved in arms.items() if arm != NO_ANSWER}
            answers = {
                arm: names.sub(MASK, each["answer"]) for arm, each in attempts.items() if _answered(each)
            }
            if HEAD not in answers:
                continue
            head = arms[HEAD]
            for rival in sorted(answers.keys() - {HEAD}):
                both = {rival: answers[rival], HEAD: answers[HEAD]}
                yield BlindPair(head.run.title, head.task, head.pair, attempts[HEAD]["prompt"], both)


def _answered(saved: Saved) -> bool:
    # A task with no checks is stopped once a skill loads, before it answers.
    return not saved["fault"] and saved["outcome"] != Outcome.NOT_CHECKED


def _skill_names(result: Result) -> re.Pattern[str]:
    """Matches the names of the suites' skills, and of every installed folder."""
    names = {suite.skill for suite in result.suites}
    if result.provenance:
        for hashes in result.provenance.skills.values():
            names.update(folder.rpartition("/")[2] for folder in hashes)
    longest_first = sorted(filter(None, names), key=len, reverse=True)
    choices = "|".join(map(re.escape, longest_first)) or "(?!)"  # which matches nothing
    return re.compile(rf"(?<![\w-])(?:{choices})(?![\w-])", re.IGNORECASE)
