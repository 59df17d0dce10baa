"""The command `simulate`."""

import json

import click

from caliper_ci.cli import options

Rates = list[list[float]]


def _rates(context: click.Context, parameter: click.Parameter, text: str) -> Rates:
    try:
        rates = [[float(rate) for rate in task.split("+")] for task in text.split(",")]
    except ValueError:
        rates = []
    if not rates or not all(0 <= rate <= 1 for task in rates for rate in task):
        raise click.BadParameter("Give a rate from 0 to 1 for each task, with + between checks: 1,.9+.8,.5")
    return rates


def _count(flag: str, default: int | None, meaning: str) -> options.Decorator:
    return click.option(flag, type=click.IntRange(1), default=default, show_default=True, help=meaning)


def _as_judged(rates: Rates, checks: int, judge_error: float) -> Rates:
    """The rate at which each check is seen to pass."""
    by_check = [task * checks if len(task) == 1 else task for task in rates]
    return [[rate * (1 - judge_error) + (1 - rate) * judge_error for rate in task] for task in by_check]


@click.command()
@click.option(
    "--base-rates",
    required=True,
    callback=_rates,
    metavar="RATES",
    help="Each task's pass rate, as in 1,.9,.8. Write 1+.9 for a task with two checks.",
)
@click.option(
    "--head-rates", required=True, callback=_rates, metavar="RATES", help="The pass rates after the change."
)
@_count("--trials", 2000, "How many pull requests to simulate.")
@_count("--max-attempts", None, "The budget in attempts. [default: none]")
@_count("--workers", 1, "How many attempts run at once.")
@_count("--suites", 1, "How many suites share the 5% limit on false alarms.")
@_count("--k", None, "Run each task this many times on each side. [default: as needed]")
@_count("--checks", 1, "Give each task that has one rate this many checks at that rate.")
@click.option("--judge-error", type=click.FloatRange(0, 1), default=0.0, help="How often the judge is wrong.")
@click.option("--cached-base", is_flag=True, help="Assume that the base's results are cached.")
@click.option("--seed", type=int, default=0, show_default=True)
@options.as_json
def simulate(
    base_rates: Rates,
    head_rates: Rates,
    trials: int,
    max_attempts: int | None,
    workers: int,
    suites: int,
    k: int | None,
    checks: int,
    judge_error: float,
    cached_base: bool,
    seed: int,
    as_json: bool,
) -> None:
    """Estimate what a suite can catch, for free.

    It runs the real gate on random outcomes, at the pass rates that you give.

    \b
    Example:
      caliper-ci simulate --base-rates 1,.9 --head-rates 1,.2 --max-attempts 40
    """
    from caliper_ci.gate.budget import UNLIMITED
    from caliper_ci.jobs import simulate as job

    base, head = (_as_judged(rates, checks, judge_error) for rates in (base_rates, head_rates))
    if list(map(len, base)) != list(map(len, head)):
        raise click.BadParameter(
            "Give as many tasks and checks as in --base-rates.", param_hint="--head-rates"
        )
    coins = job.CoinSuite(base, head, cached=base if cached_base else None)
    scenario = job.Scenario([coins], max_attempts or UNLIMITED, k, workers, share=1 / suites)
    found = job.simulate(scenario, trials=trials, seed=seed)
    if as_json:
        click.echo(json.dumps(vars(found)))
    else:
        flagged = f"Flagged {found.flag_rate:.1%} of {trials:,} pull requests"
        click.echo(f"{flagged}, with {found.mean_attempts:.1f} attempts on average.")
        click.echo(f"With those that could not be settled, {found.red_rate:.1%} were red.")
