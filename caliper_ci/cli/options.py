"""Flags that commands share. Their values are checked by the config, as the action's inputs are."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH = click.Path(path_type=Path)


def _all_of(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


repo = click.option("--repo", type=PATH, default=".", metavar="DIR", help="The repository.")
commits = _all_of(
    click.option("--base", metavar="REF", help="What to compare with, such as origin/main."),
    click.option(
        "--all", "everything", is_flag=True, help="In place of --base: every suite, on the head alone."
    ),
    click.option("--head", metavar="REF", help="The change. [default: the working tree]"),
    repo,
)

judge_model = click.option(
    "--judge-model", metavar="ENGINE", help="Grades `expect`. [default: the agent's backend]"
)
workers = click.option("--workers", metavar="N", help="Agents at once. [default: 4]")
sandbox = _all_of(
    click.option("--sandbox", metavar="auto|docker|local", help="Where attempts run. [default: auto]"),
    click.option("--network", metavar="public|none|open", help="What they can reach. [default: public]"),
    click.option(
        "--allow-unisolated",
        is_flag=True,
        default=None,
        help="Run them even where they could reach your files, keys or network.",
    ),
)

model = click.option(
    "--model",
    "-m",
    multiple=True,
    metavar="ENGINE",
    help="backend[:model][@effort]. Repeatable. [default: claude-code]",
)
timeout = click.option("--timeout", metavar="SECONDS", help="For each agent run. [default: 600]")
budget = _all_of(
    click.option("--max-attempts", metavar="N", help="Budget in agent runs. [default: 200]"),
    click.option("--max-cost", metavar="DOLLARS", help="Budget in money. [default: 10]"),
    click.option("--max-minutes", metavar="N", help="Budget in time. [default: 60]"),
)

settings = _all_of(
    model,
    judge_model,
    click.option("--k", metavar="N", help="Attempts for each task and arm. [default: as few as will do]"),
    workers,
    timeout,
    click.option(
        "--fail-fast", metavar="N", help="Drop a task after N fruitless tries in a row. [default: off]"
    ),
    sandbox,
    click.option("--confirm-gains", is_flag=True, default=None, help="Test gains as strictly as losses."),
    click.option(
        "--blind", is_flag=True, default=None, help="Have the judge compare answers that tie on checks."
    ),
    budget,
    click.option("--regressions", metavar="fail|warn", help="What a confirmed regression does."),
    click.option("--min-success", metavar="RATE", help="The least success rate of the head."),
    click.option("--min-checks", metavar="RATE", help="The least share of checks that it passes."),
    click.option("--min-activation", metavar="RATE", help="The least rate of loading the right skills."),
    click.option("--min-lift", metavar="RATE", help="The least that success must gain over having no skill."),
    click.option("--min-power", metavar="RATE", help="The least chance of catching a broken task."),
    click.option("--max-drop", metavar="RATE", help="The most that success may fall."),
    click.option("--max-token-increase", metavar="RATE", help="The most that tokens may grow."),
    click.option("--max-wall-increase", metavar="RATE", help="The most that time may grow."),
    click.option("--must-pass", multiple=True, metavar="TASK", help="It must always pass. Repeatable."),
    click.option("--protect-tasks", is_flag=True, default=None, help="Also run edited tasks as they were."),
    click.option(
        "--untested", metavar="list|draft|fail", help="For a changed skill with no evals. [default: list]"
    ),
)

out = click.option(
    "--out",
    type=PATH,
    metavar="DIR",
    help="For the reports and transcripts. [default: a new temporary folder]",
)
cache = click.option("--cache", type=PATH, metavar="DIR", help="Keeps attempts from one run to the next.")
tasks = click.option(
    "--task", "tasks", multiple=True, metavar="NAME", help="Only this name or id. Repeatable."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, whatever the exit code.")
rehearse = click.option("--rehearse", is_flag=True, help="Use the scripted model, which needs no key.")
verbose = click.option("--verbose", "-v", is_flag=True, help="Add pass@k, pass^k and every attempt.")


def checked_base(base: str | None, everything: bool) -> str | None:
    if (base is None) != everything:
        raise click.UsageError("Give either --base REF or --all.")
    return base


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    present = {key: value for key, value in flags.items() if value not in (None, ())}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in present.items()}
