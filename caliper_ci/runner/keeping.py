"""Keeps what an attempt left, in a form that may be stored, so that other checks can grade it later."""

from dataclasses import dataclass, replace

from caliper_ci.model import Transcript
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.redacted_copies import redacted_files, redacted_transcript
from caliper_ci.runner.session import Session
from caliper_ci.runner.work import Work
from caliper_ci.sandbox.base import Box
from caliper_ci.sandbox.snapshot import NotCopied, state_beyond_files, take_snapshot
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
    transcript_gap = files_gap = ""
    if _as_checks_see_it(redacted) != _as_checks_see_it(work):
        transcript_gap = "its transcript holds a secret, which is never saved"
    snapshot = None
    try:
        is_fixed = session.sandbox.isolation.private_tmp
        snapshot = take_snapshot(box, assignment.starting_files(), session.redact, root_is_fixed=is_fixed)
    except NotCopied as error:
        files_gap = str(error)
    return Kept(redacted, snapshot, Gaps(transcript_gap, files_gap, _surroundings(session, assignment, box)))


def _surroundings(session: Session, assignment: Assignment, box: Box) -> str:
    if not session.sandbox.isolation.private_tmp:
        return "it ran without bubblewrap or Docker, and so could write anywhere"
    if assignment.task.cleanup and (session.passed or session.reaches_own_hosts):
        return "`cleanup` may have undone what it did outside the sandbox"
    return session.redact(state_beyond_files(box))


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
