"""Starts a diff from the command line, and prints its result."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import click

from caliper_ci.cli.progress import show_progress
from caliper_ci.cli.rehearsing import model_environment
from caliper_ci.jobs.diff import run_diff
from caliper_ci.measure.outside_world import Surroundings
from caliper_ci.prepare.planner import Request
from caliper_ci.report.terminal import render_terminal
from caliper_ci.results.result import Result
from caliper_ci.store.earlier_output import COMMENT_FILE, TRANSCRIPTS
from caliper_ci.store.out_folder import OutFolder
from caliper_ci.system.cancellation import Cancellation


def diff_with_progress(
    request: Request, out: OutFolder, cancellation: Cancellation, environ: Mapping[str, str] = os.environ
) -> Result:
    with model_environment(request.rehearse, environ) as environ, show_progress() as progress:
        return run_diff(request, out, Surroundings(environ, cancellation, progress))


def print_result(result: Result) -> None:
    in_terminal = sys.stdout.isatty()
    width = shutil.get_terminal_size().columns if in_terminal else 140
    click.echo(render_terminal(result, width, colour=in_terminal and not os.environ.get("NO_COLOR")))


def diff_locally(
    request: Request,
    out_path: Path | None,
    cancellation: Cancellation,
    environ: Mapping[str, str] = os.environ,
    show: Callable[[Result], None] | None = None,
) -> Result:
    """With `show`, nothing else is written to standard output."""
    out = OutFolder(out_path or Path(tempfile.mkdtemp(prefix="caliper-ci-out-")))
    result = diff_with_progress(request, out, cancellation, environ)
    (show or print_result)(result)
    if out_path is None and not (out.path / TRANSCRIPTS).exists():
        shutil.rmtree(out.path)  # nothing ran, and nobody asked for the files
        return result

    from caliper_ci.jobs.save_reports import save_reports

    save_reports(out, result)
    click.echo(
        f"The comment, with the result and transcripts beside it: {out.path / COMMENT_FILE}",
        err=show is not None,
    )
    return result
