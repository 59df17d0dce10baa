"""The commands for a first run: `init`, `draft`, `doctor` and `demo`."""

import json
import os
import shlex
import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from caliper_ci.cli import options
from caliper_ci.cli.running import open_out_folder, run_locally
from caliper_ci.errors import ExitCode
from caliper_ci.jobs.job import Job
from caliper_ci.prepare.request import OneSkill, Request, TwoCommits
from caliper_ci.repo.git import find_root
from caliper_ci.repo.whole_checkout import WholeCheckout
from caliper_ci.report.escape import log
from caliper_ci.system.cancellation import Cancellation


@click.command()
@options.repo
@click.option("--bot", is_flag=True, help="Also handle forks and `/caliper` commands.")
@click.option("--merge-queue", is_flag=True, help="Also run in GitHub's merge queue.")
@click.option("--seed-baseline", is_flag=True, help="Also run after a merge, to fill the cache.")
@click.option("--schedule", is_flag=True, help="Also run every skill weekly, and on request.")
@click.option("--action", metavar="OWNER/caliper-ci@REF", help="Where the workflows find the action.")
@click.option(
    "--skill", type=options.PATH, metavar="DIR", help="Only write a starter eval file for this skill."
)
def init(repo: Path, action: str | None, skill: Path | None, **flows: bool) -> None:
    """Write a GitHub workflow and a config.

    It also estimates what they will cost. It never overwrites a file.
    """
    if skill:
        if action or any(flows.values()):
            raise click.UsageError("--skill writes no workflow. Run init again, without it, for those.")
        _start_spec(repo / skill)
        return

    from caliper_ci.onboarding.init import set_up
    from caliper_ci.onboarding.next_steps import render_next_steps
    from caliper_ci.onboarding.setup_files import PLACEHOLDER_ACTION, InitFlags

    flags = InitFlags(PLACEHOLDER_ACTION if action is None else action, **flows)
    click.echo("Reading the repository and its recent history...", err=True)
    click.echo(render_next_steps(set_up(repo, flags)))


def _start_spec(folder: Path) -> None:
    from caliper_ci.onboarding.starter_spec import write_starter_spec

    spec = log(shlex.quote(str(write_starter_spec(folder))))
    click.echo(f"Wrote {spec}. It tests only when the skill loads: fill in its other tasks.")
    click.echo(f"Then run it: caliper-ci run {spec}")


@click.command()
@click.argument("skill_dir", type=options.PATH)
@click.option("--calibrate", is_flag=True, help="Run the draft, and keep only checks that need the skill.")
@click.option(
    "--judge-model", metavar="ENGINE", help="The model that writes it. [default: the config's judge]"
)
@options.model
@click.option("--k", metavar="N", help="With --calibrate, run each task this many times. [default: 3]")
@options.workers
@options.timeout
@options.budget
@options.sandbox
@options.out
@options.rehearse
@click.pass_obj
def draft(
    cancellation: Cancellation,
    /,
    skill_dir: Path,
    calibrate: bool,
    out: Path | None,
    rehearse: bool,
    **flags: Any,
) -> None:
    """Have a model write a skill's first evals.

    It makes one model call, and writes evals/evals.json and evals/trigger-evals.json in the skill's
    folder. It never overwrites a file.
    """
    from caliper_ci.cli.progress import Lines, outside_world
    from caliper_ci.onboarding.draft import draft_evals

    skill = OneSkill(skill_dir, calibrate=calibrate)
    request = Request(skill, options.given(flags), rehearse=rehearse)
    with outside_world(cancellation, Lines(), rehearse=rehearse) as world:
        for sentence in draft_evals(skill, request, partial(open_out_folder, out), world):
            click.echo(log(sentence))


@click.command()
@click.option(
    "--repo",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    default=".",
    metavar="DIR",
    help="The repository whose config to use.",
)
@click.option(
    "--model",
    "-m",
    multiple=True,
    metavar="ENGINE",
    help="The agent to check. Repeatable. [default: the config's]",
)
@click.option("--judge-model", metavar="ENGINE", help="The judge to check. [default: the config's]")
@options.sandbox
@click.option("--timeout", metavar="SECONDS", help="How long the attempt may take. [default: the config's]")
@options.rehearse
@options.as_json
@click.pass_obj
def doctor(cancellation: Cancellation, /, repo: Path, rehearse: bool, as_json: bool, **flags: Any) -> int:
    """Check that your agent, key and sandbox work.

    It pays for one small attempt, unless you add --rehearse.
    """
    from caliper_ci.agents.registry import parse_engine
    from caliper_ci.cli.progress import Lines, outside_world
    from caliper_ci.config import config_of
    from caliper_ci.onboarding.doctor import examine

    root = find_root(repo) or repo.resolve()
    config = config_of(WholeCheckout(root), parse_engine).overridden(options.given(flags))
    findings = []
    with outside_world(cancellation, Lines(), rehearse=rehearse) as world:
        for finding in examine(config, root, world):
            if rehearse and (finding.check, finding.state) == ("key", "ok"):
                finding = replace(finding, state="skipped", detail="The model is scripted.")
            findings.append(finding)
            if not as_json:
                click.echo(f"{finding.state:9}{finding.check:12}{log(f'{finding.detail} {finding.fix}')}")
    if as_json:
        click.echo(json.dumps({"checks": list(map(vars, findings))}, indent=2))
    return ExitCode.NOT_MEASURED if any(finding.state == "failed" for finding in findings) else ExitCode.OK


@click.command()
@options.out
@click.pass_obj
def demo(cancellation: Cancellation, out: Path | None) -> int:
    """See an example run, with no key.

    It checks a sample pull request on a scripted model. It uses Claude Code from PATH, or installs it
    in the cache folder.
    """
    from caliper_ci.agents import claude_code
    from caliper_ci.agents.install import AGENTS_FOLDER_VARIABLE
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
