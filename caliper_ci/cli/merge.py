from pathlib import Path

import click


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="DIR...")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="For the joined reports.")
def merge(folders: tuple[Path, ...], out: Path | None) -> int:
    """Join the results of `diff --shard` into one comment and one exit code."""
    from caliper_ci.cli.running import print_result
    from caliper_ci.jobs import shards
    from caliper_ci.jobs.evidence import save_reports
    from caliper_ci.store.out_folder import OutFolder

    result = shards.merge(folders)
    print_result(result)
    if out:
        save_reports(OutFolder(out), result)
    return result.exit_code
