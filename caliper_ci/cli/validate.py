"""The commands that help to write our files: `validate`, and `schema` for editors."""

import json
from pathlib import Path

import click

from caliper_ci.cli import options
from caliper_ci.errors import ExitCode
from caliper_ci.report.escape import log
from caliper_ci.report.numbers import plural
from caliper_ci.results.result import Result


@click.command()
@click.argument("paths", nargs=-1, type=options.PATH, metavar="PATH...")
@options.as_json
def validate(paths: tuple[Path, ...], as_json: bool) -> int:
    """Check your eval files, skills and config, for free.

    Each PATH is a file, or a folder to search. The default is the current folder.
    """
    from caliper_ci.jobs import validate as job

    files = job.validate(paths or [Path()])
    if as_json:
        records = [
            {**vars(file), "errors": list(map(str, file.errors)), "warnings": list(map(str, file.warnings))}
            for file in files
        ]
        click.echo(json.dumps({"files": records}, indent=2))
    else:
        for file in files:
            if not file.errors:
                tasks = f", {plural(file.tasks, 'task')}" if file.tasks else ""
                click.echo(f"{'ok' if file.runs else 'not run'}: {log(file.path)} ({file.format}{tasks})")
            if file.ignored_keys:
                click.echo(f"  ignored keys: {log(', '.join(file.ignored_keys))}")
            for level, problems in (("error", file.errors), ("warning", file.warnings)):
                for problem in problems:
                    click.echo(f"{level}: {log(str(problem))}")
    return ExitCode.BAD_INPUT if any(file.errors for file in files) else ExitCode.OK


@click.command()
@click.argument("name", type=click.Choice(["config", "result"]))
def schema(name: str) -> None:
    """Print the JSON Schema of the config or the result."""
    from pydantic import TypeAdapter

    from caliper_ci.config import Config

    if name == "config":
        generated = Config.model_json_schema()
    else:
        generated = TypeAdapter(Result).json_schema()
        # Reports read these three, but result.json does not hold them.
        del generated["properties"]["comment_template"], generated["properties"]["diffs"]
        del generated["properties"]["provenance"], generated["$defs"]["Provenance"]
    click.echo(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **generated}, indent=2))
