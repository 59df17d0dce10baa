import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from caliper_ci.cli import options
from caliper_ci.errors import ExitCode
from caliper_ci.report.escape import log
from caliper_ci.system.cancellation import Cancellation


@click.command()
@click.option(
    "--repo",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    default=".",
    metavar="DIR",
    help="Where the config is.",
)
@click.option("--model", "-m", multiple=True, metavar="ENGINE", help="Repeatable. [default: the config's]")
@click.option("--judge-model", metavar="ENGINE", help="[default: the config's]")
@options.sandbox
@click.option("--timeout", metavar="SECONDS", help="For the round trip. [default: the config's]")
@click.option("--rehearse", is_flag=True, help="Use the scripted model, which needs no key.")
@options.as_json
@click.pass_obj
def doctor(cancellation: Cancellation, /, repo: Path, rehearse: bool, as_json: bool, **flags: Any) -> int:
    """Check the agent's CLI, its version, the key and the sandbox, with one small attempt."""
    from caliper_ci.agents.registry import parse_engine
    from caliper_ci.cli.outside_world import Lines, outside_world
    from caliper_ci.config import config_of
    from caliper_ci.onboarding.doctor import examine
    from caliper_ci.repo.git import find_root
    from caliper_ci.repo.tree import FolderTree

    root = find_root(repo) or repo.resolve()
    config = config_of(FolderTree(root), parse_engine).overridden(options.given(flags))
    findings = []
    with outside_world(cancellation, Lines(), rehearse=rehearse) as world:
        for finding in examine(config, root, world):
            if rehearse and (finding.check, finding.state) == ("key", "ok"):
                finding = replace(finding, state="skipped", detail="The model is scripted.")
            findings.append(finding)
            if not as_json:
                click.echo(f"{finding.state:9}{finding.check:12}{log(f'{finding.detail} {finding.fix}')}")
    if as_json:
        click.echo(json.dumps({"checks": list(map(vars, findings))}, indent=2))
    return ExitCode.NOT_MEASURED if any(finding.state == "failed" for finding in findings) else ExitCode.OK
