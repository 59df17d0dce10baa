"""The last lines of a report: what the run cost, and what it compared."""

from caliper_ci.report.numbers import dollars, duration, plural
from caliper_ci.results.result import Result

REHEARSAL = "The model was scripted: this is a rehearsal."


def footer(result: Result) -> str:
    return " · ".join([*_setup(result), *_costs(result), f"caliper-ci {result.version}"])


def setup_line(result: Result) -> str:
    return " · ".join([*_setup(result), f"caliper-ci {result.version}"])


def cost_line(result: Result) -> str:
    return f"Cost: {', '.join(_costs(result)) or 'nothing'}."


def _setup(result: Result) -> list[str]:
    setup, parts = result.setup, []
    if setup.base:
        head = setup.head[:7] if setup.head else "working tree"
        parts.append(f"{setup.base[:7]} → {head}")
    elif setup.head:
        parts.append(setup.head[:7])
    if any(suite.tasks for suite in result.suites):
        old_models = dict.fromkeys(suite.base_model for suite in result.suites if suite.base_model)
        agent = f"agent {', '.join(old_models)} → {setup.model}" if old_models else f"agent {setup.model}"
        if setup.served_models and not setup.scripted:
            agent += f" ({', '.join(setup.served_models)})"
        if setup.cli_version:
            agent += f", CLI {setup.cli_version}"
        parts += [agent, f"judge {setup.judge_model}", f"isolation: {setup.isolation}"]
    return parts


def _costs(result: Result) -> list[str]:
    is_paid, parts = not result.setup.scripted, []
    has_run = result.attempts or any(suite.tasks for suite in result.suites)
    if has_run:
        parts.append(plural(result.attempts, "attempt"))
    estimate = " (partly estimated)" if result.cost_is_estimate else ""
    if result.cost and is_paid:
        parts.append(dollars(result.cost) + estimate)
    elif result.tokens and is_paid:
        parts.append(plural(result.tokens, "token") + estimate)
    if has_run:
        parts.append(duration(result.seconds))
    if result.saved_attempts:
        saving = f"the cache saved {plural(result.saved_attempts, 'attempt')}"
        if result.saved_cost and is_paid:
            saving += f" ({dollars(result.saved_cost)})"
        parts.append(saving)
    return parts
