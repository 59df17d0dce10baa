from pathlib import Path
from typing import Any

import click

from caliper_ci.cli import options
from caliper_ci.report.escape import log
from caliper_ci.system.cancellation import Cancellation


@click.command("run")
@click.argument("spec", type=click.Path(path_type=Path))
@click.option("--model", "-m", metavar="ENGINE", help="backend[:model][@effort] [default: claude-code]")
@options.judge_model
@click.option("--k", metavar="N", help="Attempts for each task. [default: 3]")
@options.workers
@click.option("--timeout", metavar="SECONDS", help="For each agent run. [default: 120]")
@click.option(
    "--fail-fast", metavar="N", help="Drop a task after N unusable attempts in a row. [default: off]"
)
@click.option(
    "--ablate", multiple=True, metavar="NAME", help="Run without this skill or MCP server. Repeatable."
)
@options.sandbox
@options.rehearse
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Also save the results here.")
@click.option("--user-customizations/--no-user-customizations", help="Also load your own skills and rules.")
@options.verbose
@click.pass_obj
def run_command(
    cancellation: Cancellation,
    /,
    spec: Path,
    ablate: tuple[str, ...],
    rehearse: bool,
    output: Path | None,
    user_customizations: bool,
    verbose: bool,
    **flags: Any,
) -> int:
    """Run one eval file, and save the results as Caliper does."""
    from caliper_ci.caliper_runs.run import run_spec
    from caliper_ci.caliper_runs.run_report import render_run
    from caliper_ci.caliper_runs.saved_runs import results_folder
    from caliper_ci.caliper_runs.spec import load_spec
    from caliper_ci.cli.outside_world import Counter, outside_world
    from caliper_ci.prepare.request import EvalFile, Request

    request = Request(EvalFile(spec), options.given(flags), rehearse=rehearse)
    loaded = load_spec(request, spec, ablate, Path.home() if user_customizations else None)
    progress = Counter()
    for note in loaded.notes:
        progress.say(f"note: {note}")
    with outside_world(cancellation, progress, rehearse=rehearse) as world:
        ran = run_spec(loaded, results_folder(Path.cwd()), output, world)
    click.echo(render_run(ran.results, verbose))
    for path in ran.saved:
        click.echo(f"Saved {log(str(path))}")
    for problem in ran.problems:
        progress.say(f"error: {problem}")
    return ran.exit_code
