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
from caliper_ci.report.tables import paragraphs, table
from caliper_ci.system.cancellation import Cancellation
from caliper_ci.text.decoding import to_text

if TYPE_CHECKING:
    from caliper_ci.caliper_runs.results_file import RunResults

form = click.option(
    "--format",
    "-f",
    "form",
    type=click.Choice(["table", "json"]),
    default="table",
    help="How to print it. [default: table]",
)


@click.command("run")
@click.argument("spec", type=options.PATH)
@options.tasks
@click.option(
    "--regrade",
    is_flag=True,
    help="After an edit to checks alone, grade the last run's attempts again. Starts no agent.",
)
@click.option(
    "--keep/--no-keep", default=True, help="Keep each attempt's files, for --regrade. [default: keep]"
)
@click.option(
    "--model", "-m", metavar="ENGINE", help="The agent, as backend[:model][@effort]. [default: claude-code]"
)
@options.judge_model
@click.option("--k", metavar="N", help="Attempts for each task. [default: 3]")
@options.workers
@click.option("--timeout", metavar="SECONDS", help="How long the agent may take. [default: 120]")
@click.option(
    "--fail-fast", metavar="N", help="Give up a task after N attempts in a row with no grade. [default: off]"
)
@click.option(
    "--ablate", multiple=True, metavar="NAME", help="Run without this skill or MCP server. Repeatable."
)
@options.sandbox
@options.rehearse
@click.option(
    "--output", type=click.Path(dir_okay=False, path_type=Path), help="Also save the results in this file."
)
@click.option(
    "--user-customizations/--no-user-customizations",
    help="Also give the agent your own skills and rules. [default: no]",
)
@options.verbose
@click.pass_obj
def run_command(
    cancellation: Cancellation,
    /,
    spec: Path,
    tasks: tuple[str, ...],
    regrade: bool,
    keep: bool,
    ablate: tuple[str, ...],
    rehearse: bool,
    output: Path | None,
    user_customizations: bool,
    verbose: bool,
    **flags: Any,
) -> int:
    """Run an eval file's tasks, and say which checks fail and why.

    SPEC is an eval file in any format, such as NAME.eval.yaml or evals/evals.json. Its skills are taken as
    they are on disk. The results are saved in .caliper/results, for `list`, `report` and `compare`.

    A failing task does not change the exit code. To test a change against a commit, use `diff`.
    """
    from caliper_ci.caliper_runs.next_step import next_step
    from caliper_ci.caliper_runs.recorder import Places
    from caliper_ci.caliper_runs.regrade import regrade_spec
    from caliper_ci.caliper_runs.run import run_spec
    from caliper_ci.caliper_runs.run_report import render_run
    from caliper_ci.caliper_runs.saved_runs import results_folder
    from caliper_ci.caliper_runs.spec import load_spec
    from caliper_ci.cli.progress import Counter, outside_world

    request = Request(EvalFile(spec), options.given(flags), tasks, rehearse=rehearse)
    loaded = load_spec(request, spec, ablate, Path.home() if user_customizations else None)
    progress = Counter()
    for note in loaded.notes:
        progress.say(f"note: {note}")
    places = Places(results_folder(Path.cwd()), output)
    with outside_world(cancellation, progress, rehearse=rehearse) as world:
        if regrade:
            ran = regrade_spec(loaded, places, world, tasks_were_named=bool(tasks))
        else:
            ran = run_spec(loaded, places, world, keeps=keep)
    click.echo(render_run(ran.results, verbose=verbose))
    for path in ran.saved:
        click.echo(f"Saved {log(str(path))}")
    for problem in ran.problems:
        progress.say(f"error: {problem}")
    if advice := next_step(ran.results, Path.cwd(), was_kept=keep):
        click.echo(f"\n{advice}")
    return ran.exit_code


@click.command("list")
@click.argument("spec", required=False)
def list_runs(spec: str | None) -> None:
    """List the runs that `run` has saved.

    Alone, it shows the latest run of each eval file. With SPEC, a name from that list or an eval file's
    path, it shows every run of that file.
    """
    from caliper_ci.caliper_runs.saved_runs import find_run, results_folder, runs_of

    folder = results_folder(Path.cwd())
    rows = []
    if spec:
        header = ["Run", "Success", "k", "Tasks", "Ablated", "Regraded"]
        for path, results in _readable(runs_of(folder, find_run(folder, spec).parent.name)):
            figures = [percent(results.aggregate.success), str(results.run.k), results.task_count]
            rows.append([path.stem, *figures, ", ".join(results.run.ablated), _regraded(results)])
    else:
        header = ["Spec", "Success", "Tasks", "Latest run", "Runs"]
        for name in sorted({path.parent.name for path in folder.glob("*/*.json")}):
            runs = runs_of(folder, name)
            if latest := next(_readable(reversed(runs)), None):
                path, results = latest
                figures = [percent(results.aggregate.success), results.task_count]
                rows.append([name, *figures, path.stem, str(len(runs))])
    click.echo(table(header, rows) or log(f"No run is saved in {folder}. `caliper-ci run SPEC` saves one."))


@click.command()
@click.argument("reference", metavar="REF")
@click.option(
    "--run", "run_id", metavar="ID", help="Which run, as `list SPEC` names it. [default: the latest]"
)
@form
@options.verbose
def report(reference: str, run_id: str | None, form: str, verbose: bool) -> None:
    """Show a saved run again, with each failing check and its reason.

    REF is a results file. For an eval file's latest run, give that file's path, or its name in `list`.
    """
    from caliper_ci.caliper_runs.next_step import next_step
    from caliper_ci.caliper_runs.run_report import render_run
    from caliper_ci.caliper_runs.saved_runs import find_run, read_run, results_folder

    path = find_run(results_folder(Path.cwd()), reference, run_id)
    results = read_run(path)
    if form == "json":
        stored = json.loads(to_text(path.read_bytes()))
        click.echo(json.dumps(stored | {"usage_totals": results.usage_totals}, indent=2))
    else:
        click.echo(paragraphs(render_run(results, verbose=verbose), next_step(results, Path.cwd())))


@click.command()
@click.argument("references", nargs=2, metavar="A B")
@form
@options.verbose
def compare(references: tuple[str, str], form: str, verbose: bool) -> None:
    """Show how saved run B differs from saved run A, task by task.

    Each is a results file. For an eval file's latest run, give that file's path, or its name in `list`.
    Only tasks that both runs have are compared. A drop may be noise: `diff` tests whether it is.
    """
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


def _regraded(results: "RunResults") -> str:
    return "yes" if results.run.regraded_from else ""


def _readable(paths: Iterable[Path]) -> Iterator[tuple[Path, "RunResults"]]:
    """The runs that can be read. A broken file gets a warning, so that it does not hide the others."""
    from caliper_ci.caliper_runs.saved_runs import read_run

    for path in paths:
        try:
            yield path, read_run(path)
        except BadInput as error:
            click.echo(f"warning: {log(str(error))}", err=True)
