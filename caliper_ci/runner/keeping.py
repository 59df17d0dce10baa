"""Keeps what an attempt left, in a form that may be stored, so that other checks can grade it later."""

from dataclasses import dataclass, replace

from caliper_ci.model import Transcript
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.redacted_copies import redacted_files, redacted_transcript
from caliper_ci.runner.session import Session
from caliper_ci.runner.work import Work
from caliper_ci.sandbox.base import Box
from caliper_ci.sandbox.snapshot import NotCopied, take_snapshot
from caliper_ci.text.redact import Redactor


@dataclass(frozen=True)
class Gaps:
    """What could not be kept as it was. Each is a clause that says why, or is empty."""

    transcript: str = ""
    """The judge sees a redacted transcript in any case, but the other checks see the original."""
    files: str = ""
    surroundings: str = ""
    """What only a script can look at, such as a running server."""


@dataclass(frozen=True)
class Kept:
    """It holds no known secret."""

    work: Work
    snapshot: bytes | None
    gaps: Gaps


def keep(session: Session, assignment: Assignment, box: Box, work: Work) -> Kept:
    """Call it before any check runs, since a script may change the files."""
    redacted = _redacted(work, session.redact)
    gaps = Gaps()
    if _as_checks_see_it(redacted) != _as_checks_see_it(work):
        gaps = Gaps(transcript="its transcript holds a secret, which is never saved")
    try:
        archive, lacks = take_snapshot(
            box, session.sandbox.isolation, assignment.starting_files(), session.redact
        )
    except NotCopied as error:
        return Kept(redacted, None, replace(gaps, files=str(error)))
    if assignment.task.cleanup and (session.passed or session.reaches_own_hosts):
        lacks = lacks or "`cleanup` may have undone what it did outside the sandbox"
    return Kept(redacted, archive, replace(gaps, surroundings=lacks))


def _redacted(work: Work, redact: Redactor) -> Work:
    events, outputs = work.transcript.events, work.outputs
    transcript = replace(
        redacted_transcript(work.transcript, redact), events=events and tuple(map(redact, events))
    )
    outputs = replace(
        outputs,
        paths=list(map(redact, outputs.paths)),
        untouched=list(map(redact, outputs.untouched)),
        files=redacted_files(outputs.files, redact),
        unseen=list(map(redact, outputs.unseen)),
        contents={},  # those of the checks as they were
    )
    existing, given = (frozenset(map(redact, paths)) for paths in (work.existing, work.given_files))
    return replace(work, transcript=transcript, outputs=outputs, existing=existing, given_files=given)


def _as_checks_see_it(work: Work) -> tuple[Transcript, list[str]]:
    """All but the files' text, which only the judge takes from the work."""
    said = Transcript(work.transcript.turns, work.transcript.answer, events=work.transcript.events)
    return said, [*work.outputs.paths, *work.outputs.untouched]
