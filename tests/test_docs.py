"""The docs, the schemas and action.yml agree with the product."""

import ast
import json
import re

import jsonschema
import pytest
import yaml

from caliper_ci.bot.step import SETTING_INPUTS
from caliper_ci.config import Config, SkillSettings, Thresholds
from tests.support.cli import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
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


def without_code_blocks(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links_of(page):
    """The file and the anchor, which may be empty, of each link into the repository."""
    for link in re.findall(r"\]\((?!http)([^)]+)\)", without_code_blocks(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    """The ids that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", without_code_blocks(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_lead_to_a_file_and_a_heading(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]

    assert broken == []


def test_every_page_is_listed_for_users_or_for_maintainers():
    listed = {target for name in ("README.md", "CONTRIBUTING.md") for target, _ in links_of(ROOT / name)}

    assert set(ROOT.glob("docs/**/*.md")) - listed == set()


def texts_in_the_source():
    """Every string in the package but the docstrings. An f-string gives its fixed parts."""
    for path in ROOT.glob("caliper_ci/**/*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                yield node.value


def test_every_message_on_the_troubleshooting_page_is_still_in_the_source():
    """The first cell of a row quotes messages. In a quote, … stands for a part that varies."""
    page = (ROOT / "docs/troubleshooting.md").read_text()
    first_cells = re.findall(r"^\|([^|]*)\|", page, re.MULTILINE)
    quotes = [quote for cell in first_cells for quote in re.findall(r'"([^"]+)"', cell)]
    source = "\n".join(texts_in_the_source())

    assert len(quotes) > 30
    assert [quote for quote in quotes if any(part.strip() not in source for part in quote.split("…"))] == []
