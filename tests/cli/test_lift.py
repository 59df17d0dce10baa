"""`lift` through the real Claude Code CLI and the scripted model."""

import pytest

from tests.support.repos import SKILL, SPEC, skill, spec, task, write_files

pytestmark = pytest.mark.usefixtures("model")

WAVES = task("Waves", script="open('waved')")


@pytest.fixture
def lift(cli, tmp_path):
    """On a folder that is in no repository."""

    def run(files, *flags):
        write_files(tmp_path / "plain", files)
        out = tmp_path / "out"
        return cli("lift", tmp_path / "plain/skills/greet", "--out", out, *flags, out=out)

    return run


@pytest.mark.parametrize(
    ("shell", "planted", "verdict", "code"),
    [
        ("touch waved", WAVES, "PASS", 0),
        ("touch bowed", WAVES, "FAIL", 3),
        ("true", WAVES | {"setup": "touch waved"}, "NO_LIFT", 3),
        ("touch waved", WAVES | {"setup": "exit 1"}, "INCONCLUSIVE", 2),
    ],
)
def test_four_planted_skills_get_the_four_verdicts(lift, shell, planted, verdict, code):
    run = lift({SKILL: skill(shell=shell), SPEC: spec(planted)}, "--json", "--k", "2")

    assert (run.json["verdict"], run.code) == (verdict, code)
    assert run.result["lift"]["subject"] == run.json["subject"]
    assert verdict in run.comment.replace("\\", "").splitlines()[1]
    assert run.transcripts("base")


def test_the_checklist_loads_in_the_skills_place_and_a_probe_runs_only_where_it_can_load(lift, tmp_path):
    (tmp_path / "generic.md").write_text("Take care.\n\n```sh\necho careful\n```\n")
    files = {SKILL: skill(shell="echo hi"), SPEC: spec(WAVES, task("Quiet", "Add up.", activates=[]))}

    run = lift(files, "--checklist", tmp_path / "generic.md", "--k", "1")

    assert [record["answer"] for record in run.transcripts("checklist")] == ["careful"]
    assert [record["loaded"] for record in run.transcripts("base")] == [[]]
    assert run.result["attempts"] == 4
    assert "checklist" in run.stdout


def test_calibrating_grades_an_empty_answer_for_real(lift):
    lax = task("Lax", script="import os; assert not os.path.exists('sent')", expect='It says "hello".')

    run = lift({SKILL: skill(), SPEC: spec(lax)}, "--calibrate", "--json", "--k", "1")

    assert (run.code, run.json["verdict"], run.json["attempts"]) == (0, None, 2)
    assert run.json["calibration"]["pass_on_empty_answer"] == ["Lax: “assert”"]
    assert run.json["calibration"]["attempt_seconds"] > 0


def test_with_a_cache_the_same_run_is_replayed_and_another_takes_no_baseline(lift, tmp_path):
    def run(shell):
        files = {SKILL: skill(shell=shell), SPEC: spec(WAVES | {"setup": "touch waved"})}
        return lift(files, "--k", "1", "--cache", tmp_path / "cache").result["attempts"]

    assert [run("true"), run("true"), run("true; true")] == [2, 0, 2]
