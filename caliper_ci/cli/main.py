"""The entry point, and the one place where errors become exit codes."""

import gc
import io
import sys
from collections.abc import Sequence

import click

from caliper_ci import __version__
from caliper_ci.cli.action import action
from caliper_ci.cli.caliper_runs import compare, list_runs, report, run_command
from caliper_ci.cli.comparisons import diff, lift, merge, plan, versus
from caliper_ci.cli.onboarding import demo, doctor, draft, init
from caliper_ci.cli.simulate import simulate
from caliper_ci.cli.validate import schema, validate
from caliper_ci.errors import Cancelled, ExitCode, ExpectedError
from caliper_ci.report.escape import log
from caliper_ci.system.cancellation import Cancellation

FIRST_STEPS = [init, draft, doctor, demo]
OUR_COMMANDS = [*FIRST_STEPS, diff, lift, versus, plan, merge, validate, schema, simulate, action]
CALIPERS_COMMANDS = [run_command, list_runs, report, compare]


@click.group(
    commands=OUR_COMMANDS + CALIPERS_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="caliper-ci")
def cli() -> None:
    """Find out whether a change makes an Agent Skill worse.

    It runs the skill's evals before the change (the base) and after it (the head), through a real agent.

    \b
    Start here:
      caliper-ci demo                     see an example, with no key
      caliper-ci plan --base origin/main  see what would run, for free
      caliper-ci diff --base origin/main  run it

    \b
    Exit codes: 0 passed, 1 bad input, 2 could not measure,
    3 a threshold was missed, 130 cancelled.
    """


def run(arguments: Sequence[str], cancellation: Cancellation) -> int:
    try:
        return int(cli.main(list(arguments), "caliper-ci", standalone_mode=False, obj=cancellation) or 0)
    except click.ClickException as error:  # Click's own code for these is 2, which means an outage here
        error.show()
        return ExitCode.BAD_INPUT
    except (Cancelled, click.Abort):
        click.echo("Cancelled.", err=True)
        return ExitCode.CANCELLED
    except ExpectedError as error:
        for problem in error.problems:
            click.echo(f"error: {log(str(problem))}", err=True)
        return error.exit_code
    except OSError as error:
        click.echo(f"error: This machine failed: {log(str(error))}.", err=True)
        return ExitCode.NOT_MEASURED
    except Exception:
        import traceback

        click.echo("error: This is a bug in caliper-ci. Please report it.", err=True)
        click.echo("\n".join(map(log, traceback.format_exc().splitlines())), err=True)
        return ExitCode.NOT_MEASURED


def main() -> None:
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    cancellation = Cancellation()
    cancellation.listen()
    exit_code = run(sys.argv[1:], cancellation)
    gc.freeze()  # or Python would search them all for garbage on its way out
    sys.exit(exit_code)
