import json

import click


@click.command()
@click.argument("name", type=click.Choice(["config", "result"]))
def schema(name: str) -> None:
    """Print the JSON Schema of .caliper-ci.yml or of result.json."""
    from caliper_ci.config import Config
    from caliper_ci.results.result import Result

    generated = (Config if name == "config" else Result).model_json_schema()
    click.echo(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **generated}, indent=2))
