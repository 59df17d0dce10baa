"""Checks that need no judge."""

import json
import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase

from caliper_ci.model import Check, CheckKind, CheckResult, Role, Transcript
from caliper_ci.patterns import search
from caliper_ci.redact import clip


def grade_typed(check: Check, transcript: Transcript, paths: Sequence[str]) -> CheckResult:
    """`paths` are the files in the working folder."""
    flaw = _flaw(check, transcript, paths)
    return CheckResult(check.name, not flaw, clip(flaw, 500))


def _flaw(check: Check, transcript: Transcript, paths: Sequence[str]) -> str:
    answer, operands = transcript.answer, check.operands
    match check.kind:
        case CheckKind.CONTAINS:
            return next((f"The answer lacks {text!r}." for text in operands if text not in answer), "")
        case CheckKind.CONTAINS_ANY:
            return (
                ""
                if any(text in answer for text in operands)
                else f"The answer has none of {list(operands)}."
            )
        case CheckKind.LACKS:
            return next((f"The answer has {text!r}." for text in operands if text in answer), "")
        case CheckKind.MATCHES:
            return next((f"Nothing in the answer matches {p}" for p in operands if not search(p, answer)), "")
        case CheckKind.NEVER_MATCHES:
            return next((f"The answer has {found!r}." for p in operands if (found := search(p, answer))), "")
        case CheckKind.TOOL_USE:
            return (
                ""
                if _was_called(transcript, *operands)
                else f"No tool call matches {' '.join(operands).strip()}"
            )
        case CheckKind.FILE_EXISTS:
            names = [*paths, *map(posixpath.basename, paths)]
            missing = (
                glob for glob in operands if not any(fnmatchcase(n, glob.removeprefix("./")) for n in names)
            )
            return next((f"There is no file {glob}" for glob in missing), "")
    raise ValueError(check.kind)


def _was_called(transcript: Transcript, pattern: str, tool: str) -> bool:
    for turn in transcript.turns:
        if turn.role is Role.TOOL_USE and tool.lower() in ("", (turn.tool_name or "").lower()):
            arguments = turn.tool_input or {}
            texts = [f"{turn.tool_name} {json.dumps(arguments, ensure_ascii=False)}", *arguments.values()]
            if any(isinstance(text, str) and search(pattern, text) for text in texts):
                return True
    return False
