"""What a run leaves on the runner: summary, annotations, output files and step outputs."""

import json
from collections.abc import Iterator
from typing import Literal

from caliper_ci.bot.step import DEFAULT_OUT, Step
from caliper_ci.github.workflow import annotation, append_summary, write_outputs
from caliper_ci.jobs.save_reports import save_reports
from caliper_ci.report.comment import render_summary
from caliper_ci.report.escape import one_line
from caliper_ci.report.rows import task_rows
from caliper_ci.report.task_names import shown_name
from caliper_ci.results.changed_skills import LoadState
from caliper_ci.results.report_names import REPORTS
from caliper_ci.results.result import Result, Status
from caliper_ci.store.out_folder import TRANSCRIPTS, OutFolder


def open_out_folder(step: Step) -> OutFolder:
    path = step.workspace / step.out
    # A link that the pull request committed would make us write elsewhere, so it is removed.
    places = [*reversed(path.parents), path]
    # In a folder that the workflow names, a link may be the user's own, and is refused like any other file.
    if step.out == DEFAULT_OUT:
        places += [path / name for name in (*REPORTS, TRANSCRIPTS)]
    for place in places:
        if step.workspace in place.parents and place.is_symlink():
            place.unlink()
    return OutFolder(path)


def write_reports(step: Step, result: Result, out: OutFolder | None) -> None:
    if summary := step.file("GITHUB_STEP_SUMMARY"):
        append_summary(summary, render_summary(result))
    if out:
        save_reports(out, result)


def annotations(result: Result) -> Iterator[str]:
    for row in task_rows(result):
        if row.task.status is Status.REGRESSED and not row.suite.accepted:
            name = shown_name(row.task.name, row.task.prompt)
            message = f"'{name}' regressed, from {row.base} to {row.head}: likely {row.cause}."
            level: Literal["error", "warning"] = "error" if result.exit_code else "warning"
            if row.suite.drafted:  # so its file is not in the repository
                yield annotation("warning", one_line(f"On {row.suite.skill}'s drafted evals, {message}"))
            elif row.suite.removed:  # nor is its line
                yield annotation("warning", one_line(f"The removed task {message}"))
            else:
                yield annotation(level, one_line(message), file=row.suite.spec, line=row.task.line)
    failed_loads = (load for skill in result.changed_skills if skill.fails for load in skill.loads)
    errors = {*result.problems, *(load.warning for load in failed_loads if load.state is LoadState.BROKEN)}
    for problem in (*result.problems, *result.warnings):
        message = one_line(f"{problem.cause} {problem.fix}", 1000)
        level = "error" if problem in errors else "warning"
        yield annotation(level, message, file=problem.path, line=problem.line)


def set_outputs(step: Step, result: Result, comment_url: str | None) -> None:
    tasks = (task for suite in result.suites if not suite.only_informs for task in suite.tasks)
    regressed = sum(task.status is Status.REGRESSED for task in tasks)
    outputs = {
        "exit-code": str(int(result.exit_code)),
        "verdict": result.verdict,
        "regressed": str(regressed),
        "attempts": str(result.attempts),
        "comment-url": comment_url or "",
        "out": step.out,
        "shards": json.dumps(result.waiting.plan.shards if result.waiting else []),
    }
    if path := step.file("GITHUB_OUTPUT"):
        write_outputs(path, outputs)
