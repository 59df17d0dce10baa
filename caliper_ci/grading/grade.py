"""Grades those of an attempt's checks that need no judge."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from caliper_ci.faults import Fault
from caliper_ci.grading.outputs import Outputs
from caliper_ci.grading.script import run_script
from caliper_ci.grading.typed import grade_typed
from caliper_ci.model import Check, CheckKind, CheckResult, Task, Transcript
from caliper_ci.sandbox.base import Box
from caliper_ci.text.redact import Redactor


class Ungraded(Exception):
    """Raised when a check has no verdict. If the rest decided alone, a broken judge would give a pass."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.detail)
        self.fault = fault


@dataclass(frozen=True)
class Work:
    """What the agent did, with nothing redacted."""

    transcript: Transcript
    outputs: Outputs = field(default_factory=Outputs)
    instructions: str = ""
    """What the agent was told, by its prompt and its skills."""


def needs_files(task: Task) -> bool:
    return any(check.kind in (CheckKind.JUDGED, CheckKind.FILE_EXISTS) for check in task.checks)


def grade_without_judge(
    task: Task, work: Work, box: Box, env: Mapping[str, str], redact: Redactor
) -> dict[Check, CheckResult]:
    results = {}
    for check in task.checks:
        if check.kind is CheckKind.SCRIPT:
            result = run_script(check, box, env, work.instructions, redact)
            if isinstance(result, Fault):
                raise Ungraded(result)
            results[check] = result
        elif check.kind is not CheckKind.JUDGED:
            results[check] = grade_typed(check, work.transcript, work.outputs, redact)
    return results
