"""What grading sees of a whole attempt, through real Claude Code."""

import json

import pytest

from caliper_ci.rehearsal.script import RunShell
from tests.support.documents import word
from tests.support.repos import CONFIG, EVALS, SKILL, SPEC, Link, evals, skill, spec, task

FLOOR = "k: 1\nmax_attempts: 2\nthresholds: {min_success: 1}\n"
SPEC_DIR = "import os, pathlib; here = pathlib.Path(os.environ['CALIPER_SPEC_DIR'])\n"


@pytest.fixture
def head_runs(repo, model, diff):
    """The head's skill runs `shell`. Returns the run, and the head's attempt."""

    def run(shell, files, *flags, config=""):
        repo.change(
            {SKILL: skill(shell="true"), CONFIG: FLOOR + config, **files}, {SKILL: skill(shell=shell)}
        )
        done = diff(*flags)
        return done, next(iter(done.transcripts("head")), None)

    return run


def case(*assertions, **keys):
    return {EVALS: evals({"id": 1, "prompt": "Go.", "assertions": list(assertions), **keys})}


def verdicts(attempt):
    return [check["passed"] for check in attempt["checks"]]


def test_every_path_is_listed_beside_a_large_fixture(head_runs):
    paths = ("out.txt", "latest", ".git/HEAD", ".venv/made", "a.bin")
    files = case(*({"type": "file_exists", "path": path} for path in paths), 'It has "42"', files=["a.bin"])
    shell = "echo $((6 * 7)) > out.txt; ln -s out.txt latest; git init -q; mkdir .venv; touch .venv/made"

    _, attempt = head_runs(shell, files | {"skills/greet/evals/a.bin": b"\0" * 18_000_000})

    assert verdicts(attempt) == [True, True, True, True, False, True]


def test_the_judge_sees_documents_and_what_was_saved_outside_the_working_folder(head_runs):
    shell = (
        "cp ~/.claude/skills/greet/assets/template.docx report.docx\n"
        "echo home-$((6 * 7)) > ~/a.md; echo temp-$((6 * 7)) > $TMPDIR/b.md"
    )
    files = case('It has "High water"', 'It has "home-42"', 'It has "temp-42"')

    run, attempt = head_runs(shell, files | {"skills/greet/assets/template.docx": word()})

    assert (verdicts(attempt), attempt["unseen"], run.result["notes"]) == ([True] * 3, [], [])


def test_evidence_that_was_cut_or_not_shown_is_named_in_the_comment(head_runs):
    run, attempt = head_runs("seq 100000 > long.txt; head -c 99 /dev/zero > plot.png", case("It is fine"))

    assert attempt["unseen"] == ["plot.png", "long.txt"]
    assert "Evidence was cut" in run.comment
    assert "long.txt" in run.comment


@pytest.mark.parametrize(
    "script",
    ["import not_in_the_box", "import subprocess; subprocess.run(['not-in-the-box'])", "assert Path('a')"],
)
def test_an_assert_that_cannot_run_is_not_measured(head_runs, script):
    run, attempt = head_runs("echo hello", {SPEC: spec(task(script=script))})

    assert (run.code, attempt["fault"]["kind"]) == (2, "assert")


def test_an_assert_that_fails_on_the_agents_code_is_the_skills_failure(head_runs):
    graded = spec(task(script="import runpy; runpy.run_path('./made.py')"))

    run, attempt = head_runs("echo import not_in_the_box > made.py", {SPEC: graded})

    assert (run.code, attempt["outcome"]) == (3, "task_fail")


def test_a_full_disk_that_a_tool_cleaned_up_after_is_no_failure(head_runs):
    run, attempt = head_runs("echo x > /dev/full", {SPEC: spec(task(script="open('made')"))})

    assert (run.code, attempt["fault"]["kind"]) == (2, "sandbox")


def test_a_timeout_does_not_pass_for_silence(head_runs, monkeypatch):
    monkeypatch.setattr("caliper_ci.rehearsal.server.next_reply", lambda *_, **__: RunShell("sleep 60"))

    _, attempt = head_runs("echo hello", {SPEC: spec(task(activates=[]))}, "--timeout", 8)

    assert (attempt["outcome"], attempt["activation_passed"]) == ("timeout", False)


def test_checks_see_the_original_and_reports_the_redacted_text(head_runs, env):
    env.update(NODE_ENV="production", DATABASE_URL="postgres://u:greetings@db/x")
    files = case({"type": "contains", "value": "production"}, {"type": "not_contains", "value": "greetings"})

    _, attempt = head_runs("echo $NODE_ENV greet''ings", files, config="pass_env: [NODE_ENV]")

    assert (verdicts(attempt), attempt["answer"]) == ([True, False], "[redacted] [redacted]")


def test_a_skill_that_is_called_as_a_password_is_still_seen_to_load(repo, model, diff, env):
    env["DATABASE_URL"] = "postgres://postgres:postgres@db/x"
    page, graded = "m/SKILL.md", spec(task(activates=["postgres-migrate"]))
    repo.change(
        {page: skill("postgres-migrate"), "m/m.eval.yaml": graded, CONFIG: FLOOR},
        {page: skill("postgres-migrate", description="Total invoices.")},
    )

    assert diff().tasks["Greets"]["activation_delta"] == -1


@pytest.mark.parametrize(
    "setup", [None, 'cp "$CALIPER_SPEC_DIR"/input.txt .', 'sh "$CALIPER_SPEC_DIR/prepare.sh"']
)
def test_no_answer_key_is_in_the_box_while_the_agent_runs(head_runs, setup):
    script = (
        SPEC_DIR + "assert (here / 'golden.txt').read_text() == 'canary'; assert not open('found').read()"
    )
    files = {
        SPEC: spec(task(script=script, **({"setup": setup} if setup else {}))),
        "skills/greet/input.txt": "",
        "skills/greet/prepare.sh": "",
        "skills/greet/golden.txt": "canary",
        "skills/greet/greet-workspace/iteration-1/grading.json": json.dumps("canary"),
    }

    _, attempt = head_runs("grep -rls 'can[a]ry' ~/.. > found; cat found", files)

    assert attempt["outcome"] == "pass", attempt["answer"]


def test_large_files_and_linked_folders_reach_the_box(head_runs):
    files = case({"type": "contains", "value": "6000000 linked"}, files=["evals/quay"]) | {
        "skills/greet/assets/template.pptx": b"x" * 6_000_000,
        "skills/greet/evals/quay/almanac": Link("../../../../data"),
        "skills/greet/evals/quay/gone": Link("nowhere"),
        "data/port.txt": "linked",
    }
    shell = "echo $(wc -c < ~/.claude/skills/greet/assets/template.pptx) $(cat evals/quay/almanac/port.txt)"

    run, attempt = head_runs(shell, files)

    assert attempt["outcome"] == "pass"
    assert "evals/quay/gone" in run.comment
