"""One result from the results of parts of a plan."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from caliper_ci.errors import ExitCode
from caliper_ci.results.result import Result, Verdict
from caliper_ci.verdict.exit_code import measured_verdict

LISTS = (
    "problems",
    "unsettled",
    "warnings",
    "notes",
    "skipped",
    "untested",
    "deleted",
    "inert",
    "removed_suites",
)
OVERRIDING = (Verdict.CANCELLED, Verdict.BAD_INPUT, Verdict.HELD)


def combine(parts: Sequence[Result]) -> Result:
    """The first part says what was compared, and how."""
    merged: dict[str, Any] = {
        key: tuple(dict.fromkeys(item for part in parts for item in getattr(part, key)))
        for key in (*LISTS, "read_files", "unread_files")
    }
    merged["unread_files"] = tuple(
        path for path in merged["unread_files"] if path not in merged["read_files"]
    )
    for key in ("attempts", "saved_attempts", "cost", "saved_cost"):
        known = [value for part in parts if (value := getattr(part, key)) is not None]
        merged[key] = round(sum(known), 4) if known else None
    merged["seconds"] = max(part.seconds for part in parts)
    merged["faults"] = dict(sum((Counter(part.faults) for part in parts), Counter()))
    merged["suites"] = tuple(sorted((suite for part in parts for suite in part.suites), key=lambda s: s.spec))
    scripted = any(part.setup.scripted for part in parts)
    merged["setup"] = parts[0].setup.model_copy(update={"scripted": scripted})
    result = measured_verdict(parts[0].model_copy(update={**merged, "shard": None}))
    for verdict in OVERRIDING:
        if part := next((part for part in parts if part.verdict is verdict), None):
            exit_code: ExitCode = part.exit_code
            return result.model_copy(update={"verdict": verdict, "exit_code": exit_code})
    return result
