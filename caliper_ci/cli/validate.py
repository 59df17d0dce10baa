import json
from pathlib import Path

import click

from caliper_ci.cli import options
from caliper_ci.errors import ExitCode
from caliper_ci.report.escape import log
from caliper_ci.report.numbers import plural


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="PATH...")
@options.as_json
def validate(paths: tuple[Path, ...], as_json: bool) -> int:
    """Check eval files, skills and config. Folders are searched."""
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
