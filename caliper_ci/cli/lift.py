import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from caliper_ci.cli import options
from caliper_ci.system.cancellation import Cancellation

if TYPE_CHECKING:
    from caliper_ci.results.result import Result

BESIDE_THE_VERDICT = ("exit_code", "attempts", "cost", "setup", "problems", "warnings")


@click.command()
@click.argument("skill_dir", type=click.Path(path_type=Path))
@click.option(
    "--checklist", type=click.Path(path_type=Path), metavar="FILE", help="Generic advice, as a third arm."
)
@click.option("--baseline", metavar="REF", help="Compare with that commit's version, and not with no skill.")
@click.option("--calibrate", is_flag=True, help="No verdict: list the tasks and checks that tell little.")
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
    """Does a skill earn its context? Runs its evals with it and without it.

    Exit codes: 0 PASS, 3 FAIL or NO_LIFT, 2 INCONCLUSIVE.
    """
    from caliper_ci.cli.running import print_result, run_locally
    from caliper_ci.jobs.job import Job
    from caliper_ci.prepare.request import OneSkill, Request

    if calibrate and (checklist or baseline):
        raise click.UsageError(
            "--calibrate compares with no skill, so it takes no --checklist or --baseline."
        )
    skill = OneSkill(skill_dir, checklist, baseline, calibrate)
    job = Job(Request(skill, options.given(flags), rehearse=rehearse, cache=cache))
    return run_locally(job, out, cancellation, show=_print_json if as_json else print_result).exit_code


def _print_json(result: "Result") -> None:
    from caliper_ci.results.json_form import to_json_data

    data = to_json_data(result)
    click.echo(json.dumps(data["lift"] | {key: data[key] for key in BESIDE_THE_VERDICT}, indent=2))
