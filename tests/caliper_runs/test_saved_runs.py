"""Reading a saved run."""

import json

import pytest

from caliper_ci.caliper_runs.saved_runs import read_run

RUN = {
    "run": {"spec": "问候", "timestamp": "2026-01-01T00:00:00Z", "k": 1, "backend": "codex"},
    "task_results": [],
    "aggregate": {"avg_score": 0, "per_task": []},
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_results_file_opens_in_any_unicode_encoding(tmp_path, encoding):
    path = tmp_path / "run.json"
    path.write_text(json.dumps(RUN, ensure_ascii=False), encoding=encoding)

    assert read_run(path).run.spec == "问候"
