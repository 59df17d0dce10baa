from pathlib import Path

import click


@click.command()
@click.option("--repo", type=click.Path(path_type=Path), default=".", metavar="DIR", help="The repository.")
@click.option("--bot", is_flag=True, help="Serve forks and `/caliper` commands, through one commit status.")
@click.option("--merge-queue", is_flag=True, help="Also run in GitHub's merge queue.")
@click.option("--seed-baseline", is_flag=True, help="Also run changed skills once merged, to fill the cache.")
@click.option("--schedule", is_flag=True, help="Also run every skill weekly, and on request.")
@click.option("--action", metavar="OWNER/caliper-ci@REF", help="Where the workflows find the action.")
@click.option("--skill", type=click.Path(path_type=Path), metavar="DIR", help="Write only a starter spec.")
def init(repo: Path, action: str | None, skill: Path | None, **flows: bool) -> None:
    """Write the workflows and a config, and say what they will cost. Overwrites nothing."""
    if skill:
        if action or any(flows.values()):
            raise click.UsageError("--skill writes no workflow. Run init again, without it, for those.")
        _start_spec(repo / skill)
        return

    from caliper_ci.onboarding.init import set_up
    from caliper_ci.onboarding.next_steps import render_next_steps
    from caliper_ci.onboarding.setup_files import PLACEHOLDER_ACTION, Setup

    setup = Setup(PLACEHOLDER_ACTION if action is None else action, **flows)
    click.echo("Reading the repository and its recent history...", err=True)
    click.echo(render_next_steps(set_up(repo, setup)))


def _start_spec(folder: Path) -> None:
    import shlex

    from caliper_ci.onboarding.starter_spec import write_starter_spec
    from caliper_ci.report.escape import log

    spec = log(shlex.quote(str(write_starter_spec(folder))))
    click.echo(f"Wrote {spec}. It tests only when the skill loads: fill in its other tasks.")
    click.echo(f"Then run it: caliper-ci run {spec}")
