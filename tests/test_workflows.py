"""action.yml and this repository's own workflows, as GitHub's linters see them."""

from pathlib import Path

import pytest

from tests.support.linters import lint

ROOT = Path(__file__).parents[1]
WORKFLOWS = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob(".github/workflows/*.yml"))
LINTERS = {
    "actionlint": ["actionlint", *WORKFLOWS],
    "zizmor": [
        "zizmor",
        "--offline",
        "--strict-collection",
        "action.yml",
        ".github/dependabot.yml",
        *WORKFLOWS,
    ],
    "action schema": ["check-jsonschema", "--builtin-schema", "vendor.github-actions", "action.yml"],
    "workflow schema": ["check-jsonschema", "--builtin-schema", "vendor.github-workflows", *WORKFLOWS],
    "dependabot schema": [
        "check-jsonschema",
        "--builtin-schema",
        "vendor.dependabot",
        ".github/dependabot.yml",
    ],
}


@pytest.mark.parametrize("command", LINTERS.values(), ids=LINTERS)
def test_linter_finds_nothing(command):
    lint(command, ROOT)
