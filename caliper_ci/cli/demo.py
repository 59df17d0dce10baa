import os
import shutil
import tempfile
from pathlib import Path

import click

from caliper_ci.cli import options
from caliper_ci.errors import ExitCode
from caliper_ci.system.cancellation import Cancellation


@click.command()
@options.out
@click.pass_obj
def demo(cancellation: Cancellation, out: Path | None) -> int:
    """Try it with no key, on a bundled repository and a scripted model.

    Uses Claude Code from PATH, or else installs it in the cache folder.
    """
    from caliper_ci.agents import claude_code
    from caliper_ci.agents.install import AGENTS_FOLDER_VARIABLE
    from caliper_ci.cli.running import run_locally
    from caliper_ci.jobs.job import Job
    from caliper_ci.prepare.request import Request, TwoCommits
    from caliper_ci.rehearsal.demo import BASE_BRANCH, HEAD_BRANCH, build_demo_repo

    environ = dict(os.environ)
    if not shutil.which(claude_code.EXECUTABLE):
        cache = Path(environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        environ.setdefault(AGENTS_FOLDER_VARIABLE, str(cache / "caliper-ci"))
    repo = Path(tempfile.mkdtemp(prefix="caliper-ci-demo-"))
    build_demo_repo(repo)
    click.echo(f"A pull request to the skills in {repo} breaks a task, steals a prompt and fixes a task.\n")
    # Every command that these skills and the scripted model run is our own, so any machine will do.
    settings = {"confirm_gains": True, "sandbox": "local", "allow_unisolated": True}
    request = Request(TwoCommits(repo, BASE_BRANCH, HEAD_BRANCH), settings, rehearse=True)
    result = run_locally(Job(request), out, cancellation, environ)
    if result.exit_code is not ExitCode.BAR_MISSED:
        return result.exit_code
    click.echo("On a pull request this would be a red check (exit 3). The demo itself worked.")
    return ExitCode.OK
