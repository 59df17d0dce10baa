"""The commands that compare arms (`diff`, `lift`, `versus`), and the two around them (`plan`, `merge`)."""

import json
from pathlib import Path
from typing import Any

import click

from caliper_ci.cli import options
from caliper_ci.cli.running import print_result, run_locally
from caliper_ci.errors import ExpectedError
from caliper_ci.jobs.job import Job, Sharding
from caliper_ci.prepare.request import OneSkill, Request, TwoCommits, TwoSkills
from caliper_ci.results.json_form import to_json_data
from caliper_ci.results.result import Forecast, Result
from caliper_ci.store.out_folder import OutFolder
from caliper_ci.system.cancellation import Cancellation

BESIDE_THE_VERDICT = ("exit_code", "attempts", "cost", "setup", "problems", "warnings")


@click.command()
@options.commits
@options.out
@options.cache
@click.option("--spec", "specs", multiple=True, metavar="PATH", help="Run only this eval file. Repeatable.")
@options.tasks
@options.rehearse
@click.option("--fresh", is_flag=True, help="Do not reuse attempts from the cache.")
@click.option("--shard", metavar="ID", help="Run one of the shards from `plan --shards`, or N/COUNT.")
@options.settings
@click.pass_obj
def diff(
    cancellation: Cancellation,
    /,
    base: str | None,
    everything: bool,
    head: str | None,
    repo: Path,
    out: Path | None,
    cache: Path | None,
    specs: tuple[str, ...],
    tasks: tuple[str, ...],
    rehearse: bool,
    fresh: bool,
    shard: str | None,
    **flags: Any,
) -> int:
    """Run the changed skills' evals before and after a change.

    This costs money, unless you add --rehearse. Use `plan` first to see how much.

    \b
    Example:
      caliper-ci diff --base origin/main --regressions fail
    """
    specs = tuple(spec.removeprefix("./") for spec in specs)
    commits = TwoCommits(repo, options.checked_base(base, everything), head, specs)
    request = Request(commits, options.given(flags), tasks, rehearse=rehearse, cache=cache)
    return run_locally(Job(request, fresh=fresh, sharding=Sharding(shard=shard)), out, cancellation).exit_code


@click.command()
@click.argument("skill_dir", type=options.PATH)
@click.option(
    "--checklist", type=options.PATH, metavar="FILE", help="Also compare with this file of generic advice."
)
@click.option("--baseline", metavar="REF", help="Compare with this commit's version instead of no skill.")
@click.option(
    "--calibrate", is_flag=True, help="List the tasks and checks that prove little. Gives no verdict."
)
@options.out
@options.cache
@options.rehearse
@options.as_json
@options.settings
@click.pass_obj
def lift(
    cancellation: Cancellation,
    /,
    skill_dir: Path,
    checklist: Path | None,
    baseline: str | None,
    calibrate: bool,
    out: Path | None,
    cache: Path | None,
    rehearse: bool,
    as_json: bool,
    **flags: Any,
) -> int:
    """Find out whether a skill helps at all.

    Runs the skill's evals with the skill and without it.

    Exit codes: 0 PASS, 3 FAIL or NO_LIFT, 2 INCONCLUSIVE.
    """
    if calibrate and (checklist or baseline):
        raise click.UsageError("--calibrate compares with no skill, so takes no --checklist or --baseline.")
    skill = OneSkill(skill_dir, checklist, baseline, calibrate)
    job = Job(Request(skill, options.given(flags), rehearse=rehearse, cache=cache))
    show = _print_lift_as_json if as_json else print_result
    return run_locally(job, out, cancellation, show=show).exit_code


def _print_lift_as_json(result: Result) -> None:
    data = to_json_data(result)
    click.echo(json.dumps(data["lift"] | {key: data[key] for key in BESIDE_THE_VERDICT}, indent=2))


@click.command()
@click.argument("a")
@click.argument("b")
@click.option(
    "--spec",
    metavar="FILE",
    help="The eval file to use: a path, or one of the skills' own. [default: B's, else A's]",
)
@options.tasks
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
    """Compare two skills, with no pull request.

    A is the base and B is the head. Each is a skill's folder, or a URL such as
    https://github.com/OWNER/REPO/tree/REF/FOLDER.
    """
    request = Request(TwoSkills(a, b, spec), options.given(flags), tasks, rehearse=rehearse)
    return run_locally(Job(request), out, cancellation).exit_code


@click.command()
@options.commits
@options.cache
@click.option("--shards", type=click.IntRange(1), metavar="N", help="Split the plan over this many jobs.")
@options.as_json
@options.settings
def plan(
    base: str | None,
    everything: bool,
    shards: int | None,
    head: str | None,
    repo: Path,
    cache: Path | None,
    as_json: bool,
    **flags: Any,
) -> int:
    """Show what `diff` would run and cost, for free.

    \b
    Example:
      caliper-ci plan --base origin/main
    """
    from caliper_ci.jobs.forecast import forecast
    from caliper_ci.prepare.planner import prepare
    from caliper_ci.report.terminal import render_forecast

    commits = TwoCommits(repo, options.checked_base(base, everything), head)
    try:
        expected = forecast(prepare(Request(commits, options.given(flags), cache=cache)), shards)
    except ExpectedError as error:
        expected = Forecast(exit_code=error.exit_code, problems=error.problems)
    click.echo(json.dumps(to_json_data(expected), indent=2) if as_json else render_forecast(expected))
    return expected.exit_code


@click.command()
@click.argument("folders", nargs=-1, required=True, type=options.PATH, metavar="DIR...")
@click.option("--out", type=options.PATH, metavar="DIR", help="Where to write the joined reports.")
def merge(folders: tuple[Path, ...], out: Path | None) -> int:
    """Join the results of a sharded run.

    Each DIR holds the output of `diff --shard`. You get one comment and one exit code.
    """
    from caliper_ci.jobs import shards
    from caliper_ci.jobs.save_reports import save_reports

    result = shards.merge(folders)
    folder = OutFolder(out) if out else None  # only now: it may be one of the shards' own
    print_result(result)
    if folder:
        save_reports(folder, result)
    return result.exit_code
