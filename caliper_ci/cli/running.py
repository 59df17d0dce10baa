"""Runs a comparison with progress shown, and prints its result."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import click

from caliper_ci.jobs.job import Job
from caliper_ci.jobs.no_skill_changed import result_if_no_skill_changed
from caliper_ci.report.terminal import render_terminal
from caliper_ci.results.report_names import COMMENT_FILE
from caliper_ci.results.result import Result
from caliper_ci.store.out_folder import DRAFTS, TRANSCRIPTS, OutFolder
from caliper_ci.system.cancellation import Cancellation
from caliper_ci.system.ownership import give_to_user

WIDTH_IN_A_LOG = 140


def run_job(
    job: Job, out: OutFolder, cancellation: Cancellation, environ: Mapping[str, str] = os.environ
) -> Result:
    if result := result_if_no_skill_changed(job):
        return result

    from caliper_ci.cli.progress import Bar, Lines, outside_world
    from caliper_ci.jobs.compare import compare

    with contextlib.ExitStack() as stack:
        progress = Bar(stack) if sys.stderr.isatty() else Lines()
        with outside_world(cancellation, progress, environ, rehearse=job.request.rehearse) as world:
            return compare(replace(job, request=replace(job.request, out=out.path)), out, world)


def print_result(result: Result) -> None:
    in_terminal = sys.stdout.isatty()
    width = shutil.get_terminal_size().columns if in_terminal else WIDTH_IN_A_LOG
    click.echo(render_terminal(result, width, colour=in_terminal and not os.environ.get("NO_COLOR")))


def open_out_folder(path: Path | None) -> OutFolder:
    """With no path, it is a new temporary folder."""
    if path is None:
        path = Path(tempfile.mkdtemp(prefix="caliper-ci-out-"))
        give_to_user(path)
    return OutFolder(path)


def run_locally(
    job: Job,
    out_path: Path | None,
    cancellation: Cancellation,
    environ: Mapping[str, str] = os.environ,
    show: Callable[[Result], None] = print_result,
) -> Result:
    """Runs the job, shows its result and saves its reports. Another `show` gets standard output to itself."""
    out = open_out_folder(out_path)
    result = run_job(job, out, cancellation, environ)
    show(result)
    if out_path is None and not any((out.path / name).exists() for name in (TRANSCRIPTS, DRAFTS)):
        shutil.rmtree(out.path)  # nothing ran, and nobody asked for the files
        return result

    from caliper_ci.jobs.save_reports import save_reports

    save_reports(out, result)
    where = f"The comment, with the result and transcripts beside it: {out.path / COMMENT_FILE}"
    click.echo(where, err=show is not print_result)
    return result
