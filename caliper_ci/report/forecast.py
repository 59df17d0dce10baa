"""Words a plan and its price for a terminal."""

from collections.abc import Iterator

from caliper_ci.report.escape import log
from caliper_ci.report.numbers import dollars, duration, plural
from caliper_ci.report.remarks import skills_not_run
from caliper_ci.results.result import Forecast

ASSUMED_DOLLARS_AN_ATTEMPT = 0.10


def render_forecast(forecast: Forecast) -> str:
    return "\n".join(_lines(forecast))


def _lines(forecast: Forecast) -> Iterator[str]:
    several_engines = len({run.model for run in forecast.suites}) > 1
    for run in forecast.suites:
        tasks = plural(run.tasks, "task")
        if run.sampled_tasks != run.tasks:
            tasks = f"{run.sampled_tasks} of {tasks}"
        arms = "base and head" if run.baseline.is_run else "head alone"
        title = f"* {log(run.skill)} ({log(run.reason)})"
        yield f"{title}, on {log(run.model)}" if several_engines else title
        yield f"  runs {log(run.spec)}: {tasks}, {arms}, {plural(run.attempts, 'attempt')}"
    yield from (f"- {log(remark)}" for remark in (*skills_not_run(forecast), *forecast.notes))
    yield from (f"skipped: {log(str(problem))}" for problem in forecast.skipped)
    yield from (f"warning: {log(str(problem))}" for problem in forecast.warnings)
    yield from (f"error: {log(str(problem))}" for problem in forecast.problems)
    if forecast.problems:
        yield "Nothing would run until that is fixed."
    elif forecast.suites:
        yield price_of(forecast)
        yield from (f"shard: {shard}" for shard in forecast.shards)
    else:
        yield "Nothing to run."


def price_of(forecast: Forecast) -> str:
    screening = f"{plural(forecast.attempts, 'attempt')} to screen, at k={forecast.k}"
    if forecast.minutes is None:
        guess = ASSUMED_DOLLARS_AN_ATTEMPT
        price = f"{dollars(forecast.attempts * guess)} at a guessed {dollars(guess)} each"
    elif forecast.cost is None:
        price = f"about {duration(forecast.minutes * 60)}, going by earlier runs"
    else:
        price = f"about {dollars(forecast.cost)} and {duration(forecast.minutes * 60)}, going by earlier runs"
    most = f"{forecast.max_attempts} attempts or {dollars(forecast.max_cost)}"
    return f"{screening}: {price}. Suspects get more, up to {most} in all."
