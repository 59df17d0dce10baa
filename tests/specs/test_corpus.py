"""Real files from public repositories, read where they lie beside the clone."""

import csv

import pytest

from caliper_ci.jobs.validate import validate
from tests.support.cli import ROOT

CORPUS = ROOT.parent / "shared/corpus"
INDEX = CORPUS / "index.tsv"
ROWS = list(csv.DictReader(INDEX.read_text().splitlines(), delimiter="\t")) if INDEX.exists() else []

pytestmark = pytest.mark.skipif(not ROWS, reason="the corpus is not beside this clone")


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["path"])
def test_a_real_file_reads_with_its_task_count(row):
    [checked] = validate([CORPUS / row["path"]])

    expected_format = row["dialect"].split()[0] if row["format"] == "foreign" else row["format"]
    assert (checked.format, checked.tasks) == (expected_format, int(row["tasks"]))
    assert checked.runs == (row["format"] not in ("foreign", "waza", "dotnet"))
    if row["dialect"] == "invalid-json":
        assert [problem.line for problem in checked.errors] == [35]
