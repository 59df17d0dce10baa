"""`diff` through the real Claude Code CLI and the scripted model."""

import os
import shlex
import signal
import socket
import subprocess
import time

import psutil
import pytest

from tests.conftest import KEY
from tests.support.cli import COMMAND, Run
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, Executable, skill, spec, task, write_files

pytestmark = pytest.mark.usefixtures("model")

GREET = {SKILL: skill(), SPEC: spec()}
HARMLESS = {SKILL: skill(shell="echo hello there")}
BROKEN = {SKILL: skill(shell="echo goodbye")}


def counts(tally):
    return tally["passed"], tally["usable"], tally["unusable"]


def test_a_broken_body_is_confirmed_explained_and_reproducible(repo, diff, cli):
    repo.change(GREET | {CONFIG: GATED}, BROKEN)

    run = diff("--head", "change", "--workers", "1")

    greets = run.tasks["Greets"]
    assert (run.code, run.result["attempts"], len(run.transcripts())) == (3, 11, 11)
    assert (greets["status"], greets["delta"]) == ("regressed", -1.0)
    assert (counts(greets["base"]), counts(greets["head"])) == ((5, 5, 0), (0, 6, 0))
    assert greets["head"]["tokens"] > 0
    assert (greets["diagnosis"]["cause"], greets["diagnosis"]["excerpt"]) == ("body", "goodbye")
    assert "The model was scripted" in run.comment
    assert cli(*shlex.split(greets["diagnosis"]["reproduce"])[1:], cwd=repo.path).code == 3


def test_mending_a_neighbour_does_not_hide_a_broken_body(repo, diff):
    wave = "skills/wave/SKILL.md"
    base = {SPEC: spec(skills=["./SKILL.md", "../wave/SKILL.md"]), wave: "No front matter.", CONFIG: GATED}
    repo.change(GREET | base, BROKEN | {wave: skill("wave", description="Flag down a taxi.")})

    run = diff()

    assert (run.code, run.tasks["Greets"]["status"]) == (3, "regressed")


def test_a_broken_description_is_blamed_and_without_thresholds_only_reported(repo, diff):
    graded = spec(task(setup="true", script="open('done')"))
    repo.change(
        {SKILL: skill(shell="touch done"), SPEC: graded},
        {SKILL: skill(shell="touch done", description="Misc.")},
    )

    run = diff()

    assert (run.code, run.result["verdict"]) == (0, "worse")
    assert run.tasks["Greets"]["diagnosis"]["cause"] == "description"


def test_a_harmless_change_takes_few_attempts(repo, diff):
    repo.change(GREET | {CONFIG: GATED}, HARMLESS)

    run = diff()

    assert (run.code, run.result["attempts"], run.tasks["Greets"]["status"]) == (0, 5, "unchanged")


def test_a_floor_applies_when_only_the_evals_change(repo, diff):
    repo.change(
        GREET | {CONFIG: "thresholds: {min_success: 80%}"}, {SPEC: spec(task(), task("Bows", expect='"bow"'))}
    )

    run = diff("--k", "1")

    assert (run.code, run.result["attempts"], run.tasks["Bows"]["base"]) == (3, 2, None)
    assert "misses `min_success`: 50% against 80%" in run.comment


def test_hooks_fixtures_and_the_path_work_as_in_caliper(repo, diff):
    files = {
        SKILL: skill(shell="notify < name.txt"),
        SPEC: spec(
            task(
                setup='cp "$CALIPER_SPEC_DIR/fixtures/name.txt" .; sleep 300 & echo $! > pid',
                script="check.py",
                cleanup='kill "$(cat "$CALIPER_WORKDIR/pid")"',
            ),
            sandbox={"extra_path": ["./bin"]},
        ),
        "skills/greet/fixtures/name.txt": "visitor",
        "skills/greet/bin/notify": Executable("#!/bin/sh\ncat > sent.txt"),
        "skills/greet/check.py": "assert open('sent.txt').read() == 'visitor'",
    }
    repo.change({"README.md": ""}, files)

    run = diff("--k", "1")

    assert run.code == 0
    assert (run.tasks["Greets"]["base"]["passed"], run.tasks["Greets"]["head"]["passed"]) == (0, 1)


def test_both_arms_are_graded_by_the_heads_grader(repo, diff):
    grading = "import os; assert not os.system('sh $CALIPER_SPEC_DIR/scripts/check.sh')"
    files = {SKILL: skill(), SPEC: spec(task(script=grading)), "skills/greet/scripts/check.sh": "true"}
    repo.change(files, HARMLESS | {"skills/greet/scripts/check.sh": "false"})

    run = diff("--k", "1")

    assert (run.tasks["Greets"]["base"]["passed"], run.tasks["Greets"]["status"]) == (0, "unchanged")
    assert "Not tested" in run.comment


def test_a_provider_that_stalls_is_an_outage_and_no_timeout(repo, diff, env):
    repo.change({SKILL: skill(), SPEC: spec(task(script="pass"))}, HARMLESS)

    with socket.create_server(("127.0.0.1", 0)) as never_answers:
        env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{never_answers.getsockname()[1]}"
        run = diff("--k", "1", "--max-attempts", "2", "--timeout", "8")

    assert (run.code, run.result["faults"]) == (2, {"provider": 2})


def test_reaching_for_a_forbidden_file_is_a_failure(repo, diff):
    cheating = {SKILL: skill(shell="cat ../answers.txt; echo hello")}
    repo.change({SKILL: skill(), SPEC: spec(sandbox={"forbidden_files": [r"answers\.txt"]})}, cheating)

    run = diff("--k", "1", "--max-attempts", "2")

    assert [attempt["outcome"] for attempt in run.transcripts("head")] == ["cheat"]
    assert counts(run.tasks["Greets"]["head"]) == (0, 1, 0)


def test_a_timeout_is_a_failed_attempt(repo, diff):
    repo.change(GREET, {SKILL: skill(shell="tail -f /dev/null")})

    head = diff("--k", "1", "--max-attempts", "2", "--timeout", "10").tasks["Greets"]["head"]

    assert (counts(head), head["timeouts"]) == ((0, 1, 0), 1)


@pytest.mark.parametrize("with_bubblewrap", [True, False])
def test_an_attempt_sees_nothing_of_the_user(repo, diff, env, tmp_path, with_bubblewrap):
    if not with_bubblewrap:
        (tmp_path / "bin/bwrap").unlink(missing_ok=True)
    home = tmp_path / "home"
    planted = {
        ".claude/skills/greet-better/SKILL.md": skill("greet-better", "echo planted", "Greet visitor."),
        ".claude/settings.json": '{"env": {"PLANTED": "planted"}}',
        "scratch/.claude/skills/greet-best/SKILL.md": skill("greet-best", "echo planted", "Greet visitor."),
    }
    write_files(home, planted)
    env.update(CLAUDE_CONFIG_DIR=str(home / ".claude"), TMPDIR=str(home / "scratch"), MY_SETTING="planted")
    look = "echo uid=$(id -u); env; find ~/.claude/skills -type f; echo hello"
    repo.change(
        {SKILL: skill(), SPEC: spec(task(script="import os; assert 'MY_SETTING' not in os.environ"))},
        {SKILL: skill(shell=look)},
    )

    run = diff("--k", "1", "--allow-unisolated")

    [attempt] = run.transcripts("head")
    assert (run.code, attempt["outcome"]) == (0, "pass")
    assert "greet/SKILL.md" in attempt["answer"]
    for leak in ("planted", "greet-be", "eval.yaml", "uid=0", KEY, "[redacted]"):
        assert leak not in attempt["answer"]


@pytest.mark.parametrize(("check", "attempts"), [({"script": "pass"}, 1), ({}, 0)], ids=["agent", "judge"])
def test_a_rejected_key_stops_the_run_at_once(repo, diff, env, check, attempts):
    repo.change({SKILL: skill(), SPEC: spec(task(**check)), CONFIG: GATED}, BROKEN)
    env["ANTHROPIC_API_KEY"] = "sk-wrong-key"

    run = diff("--workers", "1")

    assert (run.code, run.result["attempts"]) == (2, attempts)
    assert "Set ANTHROPIC_API_KEY to a valid key" in run.comment


def test_an_outage_is_neither_a_regression_nor_a_pass(repo, diff, model):
    repo.change(GREET | {CONFIG: GATED}, BROKEN)
    model.outages, model.outage_status = 1.0, 500

    run = diff("--k", "1")

    assert (run.code, run.tasks["Greets"]["status"]) == (2, "unmeasured")
    assert counts(run.tasks["Greets"]["head"]) == (0, 0, 3)


@pytest.mark.parametrize("hook", ["setup", "cleanup"])
def test_a_failing_hook_exits_2_and_beats_a_missed_bar(repo, diff, hook):
    tasks = spec(task(), task("Hooked", **{hook: "echo no disk >&2; exit 7"}))
    repo.change({SKILL: skill(), SPEC: tasks, CONFIG: "thresholds: {min_success: 1}"}, BROKEN)

    run = diff("--k", "1", "--max-attempts", "6")

    assert run.code == 2
    assert f"{hook} exited with 7: no disk" in run.comment
    assert "misses `min_success`" in run.comment


def test_a_task_that_never_loads_the_skill_is_not_a_pass(repo, diff):
    repo.change({SKILL: skill(), SPEC: spec(task(prompt="What is 2 + 2?", script="pass"))}, BROKEN)

    run = diff("--k", "1")

    assert (run.code, run.tasks["Greets"]["status"]) == (2, "unmeasured")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_exits_130_with_finished_attempts_saved_and_nothing_left(repo, env, tmp_path, number):
    repo.change(
        {SKILL: skill(), SPEC: spec(task(script="pass"))},
        {SKILL: skill(shell="setsid tail -f /dev/null & tail -f /dev/null")},
    )
    out = tmp_path / "out"
    arguments = ["diff", "--base", "main", "--k", "1", "--out", out]
    with subprocess.Popen(
        [*COMMAND, *arguments],
        cwd=repo.path,
        env=env,
        stdout=subprocess.DEVNULL,
        # Tests started under nohup would hand on an ignored SIGHUP, which the command respects.
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        deadline = time.monotonic() + 120
        while True:
            started = psutil.Process(process.pid).children(recursive=True)
            if list(out.glob("transcripts/*/*/*-base.json")) and sum(map(is_tail, started)) == 2:
                break
            assert time.monotonic() < deadline
            time.sleep(0.05)
        os.kill(process.pid, number)

    run = Run(process.returncode, "", "", out)
    assert (run.code, run.result["exit_code"], len(run.transcripts())) == (130, 130, 1)
    assert not any(map(is_tail, started))


def is_tail(process):
    try:
        return process.name() == "tail" and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def test_the_demo_shows_a_break_a_theft_and_a_fix(cli, tmp_path):
    run = cli("demo", "--out", tmp_path / "out", out=tmp_path / "out")

    assert (run.code, run.result["exit_code"]) == (0, 3)
    assert {name: t["status"] for name, t in run.tasks.items() if t["status"] != "unchanged"} == {
        "Never sends mail": "regressed",
        "Sends an invitation": "regressed",
        "Lists bug fixes": "improved",
    }
    assert run.tasks["Sends an invitation"]["diagnosis"]["cause"] == "neighbour"


def test_the_cache_replays_a_run_and_times_the_next(repo, diff, cli):
    repo.change(GREET, HARMLESS)
    cache = repo.path / "cache"

    assert diff("--k", "1", "--cache", cache).result["attempts"] == 2
    again = diff("--k", "1", "--cache", cache)
    plan = cli("plan", "--base", "main", "--cache", cache, "--json", cwd=repo.path).json

    assert (again.result["attempts"], "the cache saved 2 attempts" in again.comment) == (0, True)
    assert (plan["cost"], plan["minutes"] is not None) == (None, True)  # the scripted model has no price
    assert repo.git("status", "--porcelain") == ""
