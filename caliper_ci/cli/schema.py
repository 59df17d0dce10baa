import json

import click


@click.command()
@click.argument("name", type=click.Choice(["config", "result"]))
def schema(name: str) -> None:
    """Print the JSON Schema of .caliper-ci.yml or of result.json."""
    from pydantic import TypeAdapter

    from caliper_ci.config import Config
    from caliper_ci.results.result import Result

    if name == "config":
        generated = Config.model_json_schema()
    else:
        generated = TypeAdapter(Result).json_schema()
        # Reports read these two, but result.json does not hold them.
        del generated["properties"]["comment_template"]
        del generated["properties"]["provenance"], generated["$defs"]["Provenance"]
    click.echo(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **generated}, indent=2))
