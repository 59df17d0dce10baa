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
    from caliper_ci.jobs.forecast import failed_forecast, forecast
    from caliper_ci.prepare.planner import Request, prepare
    from caliper_ci.report.forecast import render_forecast

    try:
        expected = forecast(
            prepare(
                Request(repo, options.checked_base(base, everything), head, options.given(flags), cache=cache)
            ),
            shards,
        )
    except ExpectedError as error:
        expected = failed_forecast(error)
    click.echo(
        json.dumps(expected.model_dump(mode="json"), indent=2) if as_json else render_forecast(expected)
    )
    return expected.exit_code
