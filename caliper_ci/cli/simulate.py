"""The command `simulate`."""

import json

import click

from caliper_ci.cli import options


def _rates(context: click.Context, parameter: click.Parameter, text: str) -> list[float]:
    try:
        rates = [float(part) for part in text.split(",")]
    except ValueError:
        rates = []
    if not rates or not all(0 <= rate <= 1 for rate in rates):
        raise click.BadParameter("Give one rate from 0 to 1 for each task, as in 1,.9,.5")
    return rates


def _count(flag: str, default: int, meaning: str) -> options.Decorator:
    return click.option(flag, type=click.IntRange(1), default=default, show_default=True, help=meaning)


@click.command()
@click.option("--base-rates", required=True, callback=_rates, metavar="RATES", help="Each task's true rate.")
@click.option(
    "--head-rates", required=True, callback=_rates, metavar="RATES", help="The same, after the change."
)
@_count("--trials", 2000, "Pull requests to simulate.")
@_count("--suites", 1, "The suite is one of this many in the pull request.")
@_count("--k", 3, "Screening attempts for each task and arm.")
@_count("--checks", 1, "Checks for each task; the rates are then each check's.")
@click.option(
    "--judge-error", type=click.FloatRange(0, 1), default=0.0, help="The share of verdicts that are wrong."
)
@click.option("--cached-base", is_flag=True, help="The base's screening attempts come from the cache.")
@click.option("--seed", type=int, default=0, show_default=True)
@options.as_json
def simulate(
    base_rates: list[float],
    head_rates: list[float],
    trials: int,
    suites: int,
    k: int,
    checks: int,
    judge_error: float,
    cached_base: bool,
    seed: int,
    as_json: bool,
) -> None:
    """What a suite can detect, and at what cost: the real gate on coin flips."""
    from caliper_ci.jobs import simulate as job

    if len(base_rates) != len(head_rates):
        raise click.BadParameter("Give as many as in --base-rates.", param_hint="--head-rates")
    coins = job.Coins(base_rates, head_rates, checks, judge_error)
    found = job.simulate(coins, trials=trials, k=k, suites=suites, cached_base=cached_base, seed=seed)
    if as_json:
        click.echo(json.dumps(vars(found)))
    else:
        flagged = f"Flagged {found.flag_rate:.1%} of {trials:,} pull requests"
        click.echo(f"{flagged}, with {found.mean_attempts:.1f} attempts on average.")
