"""The docs, the schemas and action.yml agree with the product."""

import json
import re

import jsonschema
import pytest
import yaml

from caliper_ci.bot.step import SETTING_INPUTS
from caliper_ci.config import Config, SkillSettings, Thresholds
from tests.support.cli import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


@pytest.mark.parametrize("name", ["config", "result"])
def test_the_published_schema_is_the_generated_one(cli, name):
    published = json.loads((ROOT / f"docs/{name}.schema.json").read_text())

    assert published == cli("schema", name).json, f"run: caliper-ci schema {name} > docs/{name}.schema.json"


def test_every_config_in_the_docs_is_valid_for_the_product_and_the_schema():
    blocks = [
        block for page in PAGES for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    configs = [
        d
        for d in map(yaml.safe_load, blocks)
        if isinstance(d, dict) and "tasks" not in d and d.keys() & Config.model_fields.keys()
    ]

    assert configs
    for config in configs:
        Config.model_validate(config)
        jsonschema.validate(config, json.loads((ROOT / "docs/config.schema.json").read_text()))


def test_every_key_input_and_output_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    names = {*Config.model_fields, *SkillSettings.model_fields, *Thresholds.model_fields, *ACTION["outputs"]}
    names |= ACTION["inputs"].keys() - set(SETTING_INPUTS)

    assert [name for name in sorted(names) if f"`{name}`" not in text] == []
    assert set(SETTING_INPUTS) <= ACTION["inputs"].keys()


def test_links_between_pages_lead_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    ]

    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
