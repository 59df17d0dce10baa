"""Checks that need no judge."""

import json
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

from wcmatch import glob

from caliper_ci.agents.shell import commands_in, program_of
from caliper_ci.grading.outputs import OUTSIDE, TOOLS_FOLDERS, Outputs
from caliper_ci.model import Check, CheckKind, CheckResult, Role, Transcript
from caliper_ci.text.patterns import search
from caliper_ci.text.redact import MASK, Redactor, clip

GLOB_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.MATCHBASE | glob.FORCEUNIX
INTERPRETER = re.compile(
    r"python[\d.]*|py|pypy3?|node|deno|bun|tsx|ts-node|(ba|z|da)?sh|ruby|perl|php|pwsh|Rscript|go|java|swift"
    r"|lua|julia|source|\."
)
ONLY_CHECKS_SYNTAX = ("-n", "-c", "--check", "check", "fmt", "lint", "vet")


def grade_typed(check: Check, transcript: Transcript, outputs: Outputs, redact: Redactor) -> CheckResult:
    operands = [_composed(operand) for operand in check.operands]
    match check.kind:
        case CheckKind.TOOL_USE:
            flaw = _missing_call(transcript, *operands)
        case CheckKind.RUNS_SCRIPT:
            flaw = "" if _was_run(transcript, operands[0]) else f"No command runs {operands[0]}"
        case CheckKind.FILE_EXISTS:
            flaw = next(filter(None, (_missing_file(pattern, outputs) for pattern in operands)), "")
        case _:
            flaw = _flaw_in_answer(check.kind, operands, transcript, redact)
    return CheckResult(check.name, not flaw, clip(flaw, 500))


def answer_parts(transcript: Transcript) -> list[str]:
    """All that the agent said to its user. The last message is often only a sign-off."""
    said = [turn.content for turn in transcript.turns if turn.role is Role.ASSISTANT and not turn.by_subagent]
    return said if said[-1:] == [transcript.answer] else [*said, transcript.answer]


def _composed(text: str) -> str:
    """An accent can be part of its letter or a mark after it, and a reader sees no difference."""
    return unicodedata.normalize("NFC", text)


def _flaw_in_answer(
    kind: CheckKind, operands: Sequence[str], transcript: Transcript, redact: Redactor
) -> str:
    parts = [_composed(part) for part in answer_parts(transcript)]
    whole = "\n\n".join(parts)

    def find(pattern: str) -> str | None:
        # Each message on its own too, since `^` and `$` mean the ends of one.
        found = next(filter(None, (search(pattern, text) for text in dict.fromkeys([*parts, whole]))), None)
        is_part_of_a_secret = found and found.strip() not in redact(whole)
        return MASK if is_part_of_a_secret else found

    match kind:
        case CheckKind.CONTAINS:
            return next((f"The answer lacks {text!r}." for text in operands if text not in whole), "")
        case CheckKind.CONTAINS_ANY:
            return "" if any(text in whole for text in operands) else f"The answer has none of {operands}."
        case CheckKind.LACKS:
            return next((f"The answer has {text!r}." for text in operands if text in whole), "")
        case CheckKind.MATCHES:
            return next((f"Nothing in the answer matches {p}" for p in operands if not find(p)), "")
        case CheckKind.NEVER_MATCHES:
            return next((f"The answer has {found!r}." for p in operands if (found := find(p))), "")
    raise ValueError(kind)


def _missing_call(transcript: Transcript, pattern: str, tool: str) -> str:
    for turn in transcript.turns:
        if turn.role is Role.TOOL_USE and tool.lower() in ("", (turn.tool_name or "").lower()):
            arguments = turn.tool_input or {}
            texts = [f"{turn.tool_name} {json.dumps(arguments, ensure_ascii=False)}", *arguments.values()]
            if any(isinstance(text, str) and search(pattern, _composed(text)) for text in texts):
                return ""
    return f"No tool call matches {f'{pattern} {tool}'.strip()}"


def _was_run(transcript: Transcript, script: str) -> bool:
    """`script` is a file's path or name, perhaps without its suffix or within a command."""
    words = [posixpath.basename(word) for word in script.split()]
    name = next((word for word in words if not INTERPRETER.fullmatch(word) and "." in word), words[0])
    commands = (command for turn in transcript.turns for command in commands_in(turn.tool_input or {}))
    started = (_composed(program) for command in commands for program in _programs_started(command))
    return any(name in (program, posixpath.splitext(program)[0]) for program in started)


def _programs_started(command: list[str]) -> Iterator[str]:
    """The program's name and, if that is an interpreter, the name of the file that it is given."""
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


def _missing_file(pattern: str, outputs: Outputs) -> str:
    if _any_matches(pattern, outputs.paths):
        return ""
    if _any_matches(pattern, outputs.untouched):
        return f"The agent wrote no file {pattern}: those that match were there before, and are untouched."
    return f"There is no file {pattern}"


def _any_matches(pattern: str, paths: Sequence[str]) -> bool:
    """What is outside the working folder, or in one such as .venv, counts only if the pattern says so."""
    pattern = re.sub(r"^/tmp/", "$TMPDIR/", re.sub(r"^\$HOME/", "~/", pattern.removeprefix("./")))
    unasked = TOOLS_FOLDERS.difference(pattern.split("/"))
    [expression], _ = glob.translate(pattern, flags=GLOB_FLAGS)
    return any(
        path == pattern or search(expression, path)
        for path in map(_composed, paths)
        if path.startswith(OUTSIDE) == pattern.startswith(OUTSIDE) and unasked.isdisjoint(path.split("/"))
    )
