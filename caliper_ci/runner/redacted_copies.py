"""Copies with the secrets taken out, to be shown, stored or sent to the judge. Checks see the originals."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from caliper_ci.faults import Fault
from caliper_ci.model import File, Transcript
from caliper_ci.text.redact import Redactor
from caliper_ci.text.shorten import clip

DETAIL_CHARACTERS = 500


def redacted_transcript(transcript: Transcript, redact: Redactor) -> Transcript:
    def everywhere(value: Any) -> Any:
        if isinstance(value, dict):
            return {redact(key): everywhere(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [everywhere(inner) for inner in value]
        return redact(value) if isinstance(value, str) else value

    turns = []
    for turn in transcript.turns:
        name, arguments = everywhere(turn.tool_name), everywhere(turn.tool_input)
        turns.append(replace(turn, content=redact(turn.content), tool_name=name, tool_input=arguments))
    files = redacted_files(transcript.files, redact)
    return Transcript(tuple(turns), redact(transcript.answer), usage=transcript.usage, files=files)


def redacted_files(files: Iterable[File], redact: Redactor) -> tuple[File, ...]:
    return tuple(File(redact(file.path), redact.in_bytes(file.content)) for file in files)


def redacted_fault(fault: Fault, redact: Redactor) -> Fault:
    def short_line(text: str) -> str:
        return clip(" ".join(redact(text).split()), DETAIL_CHARACTERS)

    if hook_exit := fault.hook_exit:
        hook_exit = replace(hook_exit, output=short_line(hook_exit.output))
    return replace(fault, detail=short_line(fault.detail), fix=redact(fault.fix), hook_exit=hook_exit)
