"""Tries a judge on one check that plainly passes and one that plainly fails."""

from contextlib import suppress
from enum import StrEnum

from caliper_ci.grading.judge import JUDGE_TRIES, REPLY_SCHEMA, Ask, make_question
from caliper_ci.grading.verdicts import NoVerdict, read_verdicts
from caliper_ci.model import Check, CheckKind, Task, Transcript

CHECKS = (
    Check("known pass", CheckKind.JUDGED, ('The answer gives the opening time as "nine".',)),
    Check("known failure", CheckKind.JUDGED, ('The answer gives the closing time as "midnight".',)),
)
TASK = Task("trial", "When does the library open, and when does it close?", CHECKS)
QUESTION = make_question(TASK, CHECKS, Transcript(answer="It opens at nine and closes at five."), ())


class Trial(StrEnum):
    RIGHT = "right"
    PASSED_A_FAILURE = "passed a failure"
    FAILED_A_PASS = "failed a pass"
    UNDECIDED = "undecided"
    """The judge answered, but not on both checks."""
    UNREACHED = "unreached"
    """There was an outage, which says nothing about the judge."""


def try_judge(ask: Ask) -> Trial:
    """Returns how the judge did. It gets as many tries as on any other question."""
    for _ in range(JUDGE_TRIES):
        outcome = Trial.UNREACHED
        with suppress(NoVerdict):
            reply = ask(QUESTION.prompt, REPLY_SCHEMA)
            outcome = Trial.UNDECIDED
            known_pass, known_failure = read_verdicts(reply, CHECKS)
            if known_failure.passed:
                return Trial.PASSED_A_FAILURE
            return Trial.RIGHT if known_pass.passed else Trial.FAILED_A_PASS
    return outcome
