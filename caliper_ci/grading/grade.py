"""Every check of one attempt."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from caliper_ci.grading.judge import Ask, NoVerdict, judge
from caliper_ci.grading.script import ASSERT_SECONDS, run_script
from caliper_ci.grading.typed import grade_typed
from caliper_ci.model import CheckKind, CheckResult, Fault, FaultKind, File, Task, Transcript
from caliper_ci.sandbox.base import WORK, Box

JUDGE_TRIES = 3
NOT_THE_AGENTS_WORK = (".git", "node_modules", ".venv", "venv", "__pycache__")


class Ungraded(Exception):
    """A check has no verdict. The others cannot decide alone, or a broken judge would read as a pass."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.detail)
        self.fault = fault


@dataclass(frozen=True)
class Work:
    """What the agent did."""

    transcript: Transcript
    files: Sequence[File] = ()
    files_before: Set[File] = frozenset()


def needs_files(task: Task) -> bool:
    return any(check.kind in (CheckKind.JUDGED, CheckKind.FILE_EXISTS) for check in task.checks)


def working_files(box: Box) -> list[File]:
    return box.read(WORK, skip=NOT_THE_AGENTS_WORK)


def grade(task: Task, work: Work, box: Box, env: Mapping[str, str], ask: Ask) -> tuple[CheckResult, ...]:
    transcript, produced = work.transcript, [file for file in work.files if file not in work.files_before]
    results = {}
    for check in task.checks:
        if check.kind is CheckKind.SCRIPT:
            result = run_script(check, box, env)
            if result is None:
                raise Ungraded(Fault(FaultKind.HOOK, f"The assert did not finish in {ASSERT_SECONDS} s."))
            results[check] = result
        elif check.kind is not CheckKind.JUDGED:
            results[check] = grade_typed(check, transcript, [file.path for file in work.files])
    judged = [check for check in task.checks if check.kind is CheckKind.JUDGED]
    for tries_left in reversed(range(JUDGE_TRIES if judged else 0)):
        try:
            results.update(zip(judged, judge(task, judged, transcript, produced, ask), strict=True))
            break
        except NoVerdict as error:
            if not tries_left:
                raise Ungraded(Fault(FaultKind.JUDGE, str(error))) from None
    return tuple(results[check] for check in task.checks)
