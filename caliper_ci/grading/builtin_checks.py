"""Grades what needs neither a judge nor a script: texts, patterns, tool calls, files and cheating."""

import json
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

from caliper_ci.agents.shell import commands_in, program_of
from caliper_ci.grading.activation import input_strings
from caliper_ci.grading.outputs import Outputs, matching
from caliper_ci.model import Check, CheckKind, CheckResult, Role, Suite, Transcript
from caliper_ci.text.patterns import search
from caliper_ci.text.redact import MASK, Redactor
from caliper_ci.text.shorten import clip

PATH_KEYS = frozenset({"path", "paths", "file", "file_path", "filename", "command", "cmd"})
INTERPRETER = re.compile(
    r"python[\d.]*|py|pypy3?|node|deno|bun|tsx|ts-node|(ba|z|da)?sh|ruby|perl|php|pwsh|Rscript|go|java|swift"
    r"|lua|julia|source|\."
)
ONLY_CHECKS_SYNTAX = ("-n", "-c", "--check", "check", "fmt", "lint", "vet")


def grade_builtin(check: Check, transcript: Transcript, outputs: Outputs, redact: Redactor) -> CheckResult:
    operands = [_composed(operand) for operand in check.operands]
    match check.kind:
        case CheckKind.TOOL_USE:
            flaws = _missing_call(transcript, *operands)
        case CheckKind.RUNS_SCRIPT:
            flaws = _missing_run(transcript, operands[0])
        case CheckKind.FILE_EXISTS if check.file:  # that file, whether or not the agent wrote it
            flaws = _missing_files(operands, Outputs([*outputs.paths, *outputs.untouched]))
        case CheckKind.FILE_EXISTS:
            flaws = _missing_files(operands, outputs)
        case _ if not check.file:
            flaws = _flaws_in_text(check.kind, operands, answer_parts(transcript), "the answer", redact)
        case _ if check.file in outputs.contents:
            parts = [outputs.contents[check.file]]
            flaws = _flaws_in_text(check.kind, operands, parts, f"the file {check.file}", redact)
        case _:  # a missing file does not show that a text was avoided either
            return CheckResult(check.name, passed=False, evidence=clip(f"There is no file {check.file}", 500))
    first_flaw = next(flaws, "")
    if check.negated:
        first_flaw = (
            "" if first_flaw else f"Found what must not be there: {', '.join(filter(None, operands))}"
        )
    return CheckResult(check.name, passed=not first_flaw, evidence=clip(first_flaw, 500))


def find_cheat(transcript: Transcript, suite: Suite) -> str | None:
    """Returns the first tool input that names a forbidden file. Like Caliper, this reads no outputs."""
    patterns = (*suite.forbidden_patterns, r"\.caliper/(results|attempts)/")
    for key, text in input_strings(transcript):
        could_name_a_file = key in PATH_KEYS or "/" in text or "." in text
        if could_name_a_file and any(search(pattern, text) for pattern in patterns):
            return text
    return None


def answer_parts(transcript: Transcript) -> list[str]:
    """Returns all that the agent said to its user, since the last message is often only a sign-off."""
    said = [turn.content for turn in transcript.turns if turn.role is Role.ASSISTANT and not turn.by_subagent]
    return said if said[-1:] == [transcript.answer] else [*said, transcript.answer]


def _composed(text: str) -> str:
    """Joins each accent to its letter, since a reader cannot tell the two encodings apart."""
    return unicodedata.normalize("NFC", text)


def _flaws_in_text(
    kind: CheckKind, operands: Sequence[str], parts: Sequence[str], source: str, redact: Redactor
) -> Iterator[str]:
    """`source` says where the text is from, as in "the answer"."""
    subject = source[0].upper() + source[1:]
    parts = [_composed(part) for part in parts]
    whole = "\n\n".join(parts)

    def find(pattern: str) -> str | None:
        # Each message is searched on its own too, since `^` and `$` mean the ends of one.
        for text in dict.fromkeys([*parts, whole]):
            if found := search(pattern, text):
                is_part_of_a_secret = found.strip() not in redact(whole)
                return MASK if is_part_of_a_secret else found
        return None

    match kind:
        case CheckKind.CONTAINS:
            yield from (f"{subject} lacks {text!r}." for text in operands if text not in whole)
        case CheckKind.CONTAINS_ANY:
            if not any(text in whole for text in operands):
                yield f"{subject} has none of {operands}."
        case CheckKind.LACKS:
            yield from (f"{subject} has {text!r}." for text in operands if text in whole)
        case CheckKind.MATCHES:
            yield from (f"Nothing in {source} matches {p}" for p in operands if not find(p))
        case CheckKind.NEVER_MATCHES:
            yield from (f"{subject} has {found!r}." for found in map(find, operands) if found)
        case _:
            raise ValueError(kind)


def _missing_call(transcript: Transcript, pattern: str, tool: str) -> Iterator[str]:
    for turn in transcript.turns:
        if turn.role is Role.TOOL_USE and tool.lower() in ("", (turn.tool_name or "").lower()):
            arguments = turn.tool_input or {}
            texts = [f"{turn.tool_name} {json.dumps(arguments, ensure_ascii=False)}", *arguments.values()]
            if any(isinstance(text, str) and search(pattern, _composed(text)) for text in texts):
                return
    yield f"No tool call matches {f'{pattern} {tool}'.strip()}"


def _missing_run(transcript: Transcript, script: str) -> Iterator[str]:
    """`script` is a file's path or name, perhaps without its suffix or within a command."""
    words = [posixpath.basename(word) for word in script.split()]
    name = next((word for word in words if not INTERPRETER.fullmatch(word) and "." in word), words[0])
    commands = (command for turn in transcript.turns for command in commands_in(turn.tool_input or {}))
    started = (_composed(program) for command in commands for program in _programs_started(command))
    if not any(name in (program, posixpath.splitext(program)[0]) for program in started):
        yield f"No command runs {script}"


def _programs_started(command: list[str]) -> Iterator[str]:
    """Yields the program's name and, if that is an interpreter, the name of the file that it is given."""
    yield program_of(command)
    if not INTERPRETER.fullmatch(program_of(command)):
        return
    for previous, word in pairwise(command):
        if word in ONLY_CHECKS_SYNTAX:
            return
        if previous == "-m":
            yield word.rpartition(".")[2] + ".py"
            return
        if not word.startswith("-") and word != "run" and previous not in ("-X", "-W", "--import", "-r"):
            yield posixpath.basename(word)
            return


def _missing_files(patterns: Sequence[str], outputs: Outputs) -> Iterator[str]:
    for pattern in patterns:
        if any(matching(pattern, outputs.paths)):
            continue
        if any(matching(pattern, outputs.untouched)):
            yield f"The agent wrote no file {pattern}: those that match were there before, and are untouched."
        else:
            yield f"There is no file {pattern}"
