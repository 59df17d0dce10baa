"""What the first release stored opens, whole, in every later one. Never regenerate `format-1/`."""

import json
import shutil
from pathlib import Path

from caliper_ci.bot.thread import read_state
from caliper_ci.report.comment import render_comment
from caliper_ci.results.json_form import from_json, to_json_data
from caliper_ci.results.result import Result
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec, task
from tests.support.results import scripted_result

STORED = Path(__file__).parent / "format-1"
BASE, HEAD = {SKILL: skill(), SPEC: spec(task("A"), task("B")), CONFIG: GATED}, {SKILL: skill(shell="true")}


def contains(whole, part):
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


def test_a_result_opens_with_nothing_lost():
    text = (STORED / "result.json").read_text()

    result = from_json(Result, text)

    assert contains(to_json_data(result), json.loads(text))
    assert "makes 1 task worse" in render_comment(result)


def test_a_comments_state_opens():
    state = read_state((STORED / "state.md").read_text())

    assert (state.run, state.earlier[0].regressed, state.result.exit_code) == (7, 1, 3)


def test_a_journal_replays(repo, tmp_path):
    shutil.copytree(STORED / "cache", tmp_path / "cache")

    result = scripted_result(repo.change(BASE, HEAD), {}, tmp_path / "cache")

    assert (result.exit_code, result.attempts, result.saved_attempts) == (3, 0, 22)


def test_a_baseline_is_used(repo, tmp_path):
    shutil.copytree(STORED / "cache", tmp_path / "cache")

    result = scripted_result(
        repo.change(BASE, {SKILL: skill(shell="false")}), {}, tmp_path / "cache", clock=lambda: 60, k=3
    )

    assert result.saved_attempts == 6
