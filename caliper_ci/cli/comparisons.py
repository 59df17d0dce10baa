from pathlib import Path
from typing import Any

import click

from caliper_ci.cli import options
from caliper_ci.system.cancellation import Cancellation


@click.command()
@options.commits
@options.out
@options.cache
@click.option("--spec", "specs", multiple=True, metavar="PATH", help="Run only this eval file. Repeatable.")
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="Run only this name or id. Repeatable.")
@options.rehearse
@click.option("--fresh", is_flag=True, help="Take no attempt from the cache.")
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
    """Run the changed skills' evals on base and head, and compare."""
    from caliper_ci.cli.running import run_locally
    from caliper_ci.jobs.job import Job, Sharding
    from caliper_ci.prepare.request import Request, TwoCommits

    specs = tuple(spec.removeprefix("./") for spec in specs)
    commits = TwoCommits(repo, options.checked_base(base, everything), head, specs)
    request = Request(commits, options.given(flags), tasks, rehearse=rehearse, cache=cache)
    return run_locally(Job(request, fresh=fresh, sharding=Sharding(shard=shard)), out, cancellation).exit_code
