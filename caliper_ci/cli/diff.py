from pathlib import Path
from typing import Any

import click

from caliper_ci.cli import options
from caliper_ci.errors import ExitCode
from caliper_ci.system.cancellation import Cancellation


@click.command()
@options.commits
@options.out
@options.cache
@click.option("--spec", "specs", multiple=True, metavar="PATH", help="Run only this eval file. Repeatable.")
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="Run only this task. Repeatable.")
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
    from caliper_ci.jobs.shortcut import quick_answer

    # Files and settings need the schemas that the shortcut does without.
    plain = not (out or cache or shard or everything or specs or tasks or rehearse or options.given(flags))
    if base and plain and (answer := quick_answer(repo, base, head)):
        click.echo(answer)
        return ExitCode.OK

    from caliper_ci.cli.running import diff_locally
    from caliper_ci.prepare.planner import Request

    specs = tuple(spec.removeprefix("./") for spec in specs)
    request = Request(
        repo,
        options.checked_base(base, everything),
        head,
        options.given(flags),
        specs,
        tasks,
        rehearse=rehearse,
        cache=cache,
        fresh=fresh,
        shard=shard,
    )
    return diff_locally(request, out, cancellation).exit_code
