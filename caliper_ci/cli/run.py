from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from caliper_ci.cli import options
from caliper_ci.cli.rehearsing import model_environment
from caliper_ci.report.escape import log
from caliper_ci.system.cancellation import Cancellation

if TYPE_CHECKING:
    from caliper_ci.model import Attempt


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
    from caliper_ci.measure.outside_world import Surroundings
    from caliper_ci.prepare.from_eval_file import load_spec

    loaded = load_spec(spec, options.given(flags), ablate)
    if user_customizations:
        loaded = loaded.with_customizations(Path.home())
    progress = _Counter()
    for note in (*loaded.suite.notes, *(skip.problem.cause for skip in loaded.suite.skipped)):
        progress.say(f"note: {note}")
    with model_environment(rehearse) as environ:
        around = Surroundings(environ, cancellation, progress)
        ran = run_spec(loaded, results_folder(Path.cwd()), output, around)
    click.echo(render_run(ran.results, verbose))
    for path in ran.saved:
        click.echo(f"Saved {log(str(path))}")
    for problem in ran.problems:
        progress.say(f"error: {problem}")
    return ran.exit_code


class _Counter:
    """Progress, as a line for each attempt."""

    _done = _total = 0

    def say(self, message: str) -> None:
        click.echo(log(message), err=True)

    def expect(self, screening_attempts: int) -> None:
        self._total = screening_attempts

    def advance(self, label: str, attempt: "Attempt", confirming: bool) -> None:
        self._done += 1
        self._total = max(self._total, self._done)  # throttled attempts come round again
        activation = {True: ", right skills", False: ", wrong skills", None: ""}[attempt.activation_passed]
        self.say(f"[{self._done}/{self._total}] {label}: {attempt.outcome}{activation}")
