from pathlib import Path

import click


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="DIR...")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="For the joined reports.")
def merge(folders: tuple[Path, ...], out: Path | None) -> int:
    """Join the results of `diff --shard` into one comment and one exit code."""
    from caliper_ci.cli.running import print_result
    from caliper_ci.jobs import shards
    from caliper_ci.jobs.save_reports import save_reports
    from caliper_ci.store.out_folder import OutFolder

    result = shards.merge(folders)
    folder = OutFolder(out) if out else None  # only now: it may be one of the shards' own
    print_result(result)
    if folder:
        save_reports(folder, result)
    return result.exit_code
