"""What to do after a run, with the command for it."""

import os
from collections.abc import Sequence
from pathlib import Path

from caliper_ci.caliper_runs.failures import has_failed
from caliper_ci.caliper_runs.results_file import RunInfo, RunResults, TaskRecord
from caliper_ci.model import Outcome
from caliper_ci.report.escape import shell_line

ADD_REGRADE = (
    "If you edit only checks, add --regrade: it grades the same attempts again, and starts no agent."
)


def next_step(results: RunResults, here: Path, *, was_kept: bool = True) -> str:
    """Empty for a run that another tool or an earlier release saved, since it does not name its eval file."""
    run = results.run
    if not run.eval_file:
        return ""
    failed = [task for task in results.task_results if has_failed(task)]
    if graded := [task for task in failed if task.usable or task.activation_usable]:
        advice = "Next: edit the skill, and run a failing task again:"
        lines = [advice, f"  {_command(run, graded[:1], here)}"]
        return "\n".join([*lines, ADD_REGRADE] if was_kept else lines)
    if failed or run.interrupted:
        command = _command(run, results.task_results if results.is_narrowed else (), here)
        lines = ["Next: some attempts have no grade. Fix the cause, and run again:", f"  {command}"]
        judge_failed = any(each.outcome is Outcome.JUDGE_ERROR for each in results.attempts)
        if judge_failed and was_kept and not run.regraded_from:
            lines.append(ADD_REGRADE)
        return "\n".join(lines)
    if results.is_narrowed:
        return f"Next: nothing failed here, so run the other tasks too:\n  {_command(run, (), here)}"
    return "Next: nothing failed. `caliper-ci diff --base REF` compares your change with a commit."


def _command(run: RunInfo, tasks: Sequence[TaskRecord], here: Path) -> str:
    assert run.eval_file
    path = Path(run.eval_file)
    shown = os.path.relpath(path, here) if path.is_relative_to(here) else str(path)
    names = [word for task in tasks for word in ("--task", task.task_name)]
    return shell_line(["caliper-ci", "run", shown, *names, *run.flags])
