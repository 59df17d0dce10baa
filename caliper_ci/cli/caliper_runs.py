"""The commands that match Caliper's: `run`, and `list`, `report` and `compare` for saved runs."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from caliper_ci.cli import options
from caliper_ci.errors import BadInput, Problem
from caliper_ci.prepare.request import EvalFile, Request
from caliper_ci.report.escape import log
from caliper_ci.report.numbers import percent
from caliper_ci.report.tables import table
from caliper_ci.system.cancellation import Cancellation
from caliper_ci.text.decoding import to_text

if TYPE_CHECKING:
    from caliper_ci.caliper_runs.results_file import RunResults

form = click.option("--format", "-f", "form", type=click.Choice(["table", "json"]), default="table")


@click.command("run")
@click.argument("spec", type=options.PATH)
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
    from caliper_ci.cli.progress import Counter, outside_world

    request = Request(EvalFile(spec), options.given(flags), rehearse=rehearse)
    loaded = load_spec(request, spec, ablate, Path.home() if user_customizations else None)
    progress = Counter()
    for note in loaded.notes:
        progress.say(f"note: {note}")
    with outside_world(cancellation, progress, rehearse=rehearse) as world:
        ran = run_spec(loaded, results_folder(Path.cwd()), output, world)
    click.echo(render_run(ran.results, verbose=verbose))
    for path in ran.saved:
        click.echo(f"Saved {log(str(path))}")
    for problem in ran.problems:
        progress.say(f"error: {problem}")
    return ran.exit_code


@click.command("list")
@click.argument("spec", required=False)
def list_runs(spec: str | None) -> None:
    """List the specs that have saved runs, or one spec's runs."""
    from caliper_ci.caliper_runs.saved_runs import find_run, results_folder, runs_of

    folder = results_folder(Path.cwd())
    rows = []
    if spec:
        header = ["Run", "Success", "k", "Tasks", "Ablated"]
        for path, results in _readable(runs_of(folder, find_run(folder, spec).parent.name)):
            figures = [percent(results.aggregate.success), str(results.run.k), str(len(results.task_results))]
            rows.append([path.stem, *figures, ", ".join(results.run.ablated)])
    else:
        header = ["Spec", "Success", "Latest run", "Runs"]
        for name in sorted({path.parent.name for path in folder.glob("*/*.json")}):
            runs = runs_of(folder, name)
            if latest := next(_readable(reversed(runs)), None):
                path, results = latest
                rows.append([name, percent(results.aggregate.success), path.stem, str(len(runs))])
    click.echo(table(header, rows) or log(f"No run is saved in {folder}. `caliper-ci run SPEC` saves one."))


@click.command()
@click.argument("reference", metavar="REF")
@click.option(
    "--run", "run_id", metavar="ID", help="One of the spec's runs, as listed. [default: the latest]"
)
@form
@options.verbose
def report(reference: str, run_id: str | None, form: str, verbose: bool) -> None:
    """Show a saved run. REF is a results file, or a spec's name or path."""
    from caliper_ci.caliper_runs.run_report import render_run
    from caliper_ci.caliper_runs.saved_runs import find_run, read_run, results_folder

    path = find_run(results_folder(Path.cwd()), reference, run_id)
    results = read_run(path)
    if form == "json":
        stored = json.loads(to_text(path.read_bytes()))
        click.echo(json.dumps(stored | {"usage_totals": results.usage_totals}, indent=2))
    else:
        click.echo(render_run(results, verbose=verbose))


@click.command()
@click.argument("references", nargs=2, metavar="A B")
@form
@options.verbose
def compare(references: tuple[str, str], form: str, verbose: bool) -> None:
    """Compare saved run B with A. Each is a results file, or a spec's name or path."""
    from caliper_ci.caliper_runs.comparison import comparison, render_comparison
    from caliper_ci.caliper_runs.saved_runs import find_run, read_run, results_folder

    paths = [find_run(results_folder(Path.cwd()), reference) for reference in references]
    a, b = map(read_run, paths)
    if paths[0].samefile(paths[1]):
        fix = "A spec's name means its latest run, so give the older one by its path."
        raise BadInput(Problem("A and B are the same run.", fix, str(paths[0])))
    if a.run.era != b.run.era:
        eras = f"{a.run.era} and {b.run.era}"
        cause = f"The runs are of different eras ({eras}), which load skills differently."
        raise BadInput(Problem(cause, "Run the older one again."))
    if form == "json":
        click.echo(json.dumps(comparison(a, b), indent=2))
    else:
        click.echo(render_comparison(a, b, verbose=verbose))


def _readable(paths: Iterable[Path]) -> Iterator[tuple[Path, "RunResults"]]:
    """The runs that can be read. A broken file gets a warning, so that it does not hide the others."""
    from caliper_ci.caliper_runs.saved_runs import read_run

    for path in paths:
        try:
            yield path, read_run(path)
        except BadInput as error:
            click.echo(f"warning: {log(str(error))}", err=True)
