import json
from pathlib import Path
from typing import Any

import click

from caliper_ci.cli import options
from caliper_ci.errors import ExpectedError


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
    """Show what a diff would run, and why. Starts no agent."""
    from caliper_ci.jobs.forecast import forecast
    from caliper_ci.prepare.planner import prepare
    from caliper_ci.prepare.request import Request, TwoCommits
    from caliper_ci.report.forecast import render_forecast
    from caliper_ci.results.json_form import to_json_data
    from caliper_ci.results.result import Forecast

    commits = TwoCommits(repo, options.checked_base(base, everything), head)
    try:
        expected = forecast(prepare(Request(commits, options.given(flags), cache=cache)), shards)
    except ExpectedError as error:
        expected = Forecast(exit_code=error.exit_code, problems=error.problems)
    click.echo(json.dumps(to_json_data(expected), indent=2) if as_json else render_forecast(expected))
    return expected.exit_code
