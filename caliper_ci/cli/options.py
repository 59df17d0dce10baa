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


repo = click.option("--repo", type=PATH, default=".", metavar="DIR", help="The repository. [default: .]")
commits = _all_of(
    click.option("--base", metavar="REF", help="The branch to compare with, such as origin/main."),
    click.option(
        "--all", "everything", is_flag=True, help="Instead of --base, run every suite with no comparison."
    ),
    click.option("--head", metavar="REF", help="The commit to test. [default: the working tree]"),
    repo,
)

judge_model = click.option(
    "--judge-model", metavar="ENGINE", help="The model that grades prose checks. [default: the same agent]"
)
workers = click.option("--workers", metavar="N", help="How many agents run at once. [default: 4]")
sandbox = _all_of(
    click.option("--sandbox", metavar="auto|docker|local", help="Where attempts run. [default: auto]"),
    click.option("--network", metavar="public|none|open", help="What attempts can reach. [default: public]"),
    click.option(
        "--allow-unisolated",
        is_flag=True,
        default=None,
        help="Run even if no sandbox protects your files, keys and network.",
    ),
)

model = click.option(
    "--model",
    "-m",
    multiple=True,
    metavar="ENGINE",
    help="The agent, as backend[:model][@effort]. Repeatable. [default: claude-code]",
)
timeout = click.option("--timeout", metavar="SECONDS", help="How long one attempt may take. [default: 600]")
budget = _all_of(
    click.option("--max-attempts", metavar="N", help="Stop after this many agent runs. [default: 200]"),
    click.option("--max-cost", metavar="DOLLARS", help="Stop at about this cost. [default: 10]"),
    click.option("--max-minutes", metavar="N", help="Start no attempt after this long. [default: 60]"),
)

settings = _all_of(
    model,
    judge_model,
    click.option("--k", metavar="N", help="Run each task this many times on each side. [default: as needed]"),
    workers,
    timeout,
    click.option(
        "--fail-fast",
        metavar="N",
        help="Give up on a task after N faults or timeouts in a row. [default: off]",
    ),
    sandbox,
    click.option("--confirm-gains", is_flag=True, default=None, help="Test gains as strictly as losses."),
    click.option(
        "--blind", is_flag=True, default=None, help="Have the judge compare answers that tie on checks."
    ),
    budget,
    click.option("--regressions", metavar="fail|warn", help="Whether a confirmed regression fails the run."),
    click.option("--min-success", metavar="RATE", help="Fail under this success rate, such as 0.8 or 80%."),
    click.option("--min-checks", metavar="RATE", help="Fail if a smaller share of checks passes."),
    click.option("--min-activation", metavar="RATE", help="Fail if the right skills load less often."),
    click.option("--min-lift", metavar="RATE", help="Fail if the skill beats having no skill by less."),
    click.option(
        "--min-power", metavar="RATE", help="Exit 2 if the chance of catching a broken task is lower."
    ),
    click.option("--max-drop", metavar="RATE", help="Fail if the success rate falls by more."),
    click.option("--max-token-increase", metavar="RATE", help="Fail if token use grows by more."),
    click.option("--max-wall-increase", metavar="RATE", help="Fail if the time taken grows by more."),
    click.option(
        "--must-pass", multiple=True, metavar="TASK", help="Fail if this task ever fails. Repeatable."
    ),
    click.option(
        "--protect-tasks",
        is_flag=True,
        default=None,
        help="Also gate on the base's version of edited and removed tasks.",
    ),
    click.option(
        "--untested",
        metavar="list|draft|fail",
        help="What to do with a changed skill that has no evals. [default: list]",
    ),
)

out = click.option(
    "--out",
    type=PATH,
    metavar="DIR",
    help="Where to write the reports and transcripts. [default: a new temporary folder]",
)
cache = click.option(
    "--cache", type=PATH, metavar="DIR", help="Save attempts here, and reuse them in later runs."
)
tasks = click.option(
    "--task",
    "tasks",
    multiple=True,
    metavar="NAME",
    help="Run only the task with this name or id. Repeatable.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, whatever the exit code.")
rehearse = click.option("--rehearse", is_flag=True, help="Use a free scripted model, to test your setup.")
verbose = click.option("--verbose", "-v", is_flag=True, help="Add pass@k, pass^k and every attempt.")


def checked_base(base: str | None, everything: bool) -> str | None:
    if (base is None) != everything:
        raise click.UsageError("Give either --base REF or --all.")
    return base


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    present = {key: value for key, value in flags.items() if value not in (None, ())}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in present.items()}
