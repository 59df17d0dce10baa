"""The command that the GitHub Action runs."""

import os

import click

from caliper_ci.cli.running import print_result, run_job
from caliper_ci.errors import ExitCode
from caliper_ci.system.cancellation import Cancellation


@click.command()
@click.pass_obj
def action(cancellation: Cancellation) -> int:
    """Run as the GitHub Action. Only workflows call this."""
    from caliper_ci.bot.bot import Bot
    from caliper_ci.bot.events import handle_event
    from caliper_ci.bot.step import Step

    step = Step(os.environ)
    result = handle_event(Bot(step, lambda job, out: run_job(job, out, cancellation), click.echo))
    if result is None:
        click.echo("This event asks for no run.")
        return ExitCode.OK
    print_result(result)
    if step.is_partial and result.exit_code is not ExitCode.CANCELLED:
        return ExitCode.OK  # of a sharded run, only the merge gives the verdict
    return result.exit_code
