from pathlib import Path
from typing import Any

import click

from caliper_ci.cli import options
from caliper_ci.system.cancellation import Cancellation


@click.command()
@click.argument("a")
@click.argument("b")
@click.option(
    "--spec", metavar="FILE", help="An eval file on disk, or one of theirs by name. [default: B's, else A's]"
)
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="Run only this name or id. Repeatable.")
@options.out
@options.rehearse
@options.settings
@click.pass_obj
def versus(
    cancellation: Cancellation,
    /,
    a: str,
    b: str,
    spec: str | None,
    tasks: tuple[str, ...],
    out: Path | None,
    rehearse: bool,
    **flags: Any,
) -> int:
    """Compare skill B with skill A, with no pull request.

    Each is a skill's folder, or its URL: https://github.com/OWNER/REPO/tree/REF/FOLDER.
    """
    from caliper_ci.cli.running import run_locally
    from caliper_ci.jobs.job import Job
    from caliper_ci.prepare.request import Request, TwoSkills

    request = Request(TwoSkills(a, b, spec), options.given(flags), tasks, rehearse=rehearse)
    return run_locally(Job(request), out, cancellation).exit_code
