"""`run`, `list`, `report` and `compare`, on the stand-in agent."""

import json
import signal
import subprocess

import pytest

from tests.support.cli import COMMAND
from tests.support.repos import CONFIG, EVALS, SKILL, SPEC, Repo, evals, skill, spec, task, write_files

PASSES = task("Passes", "load greet && echo > f", script="open('f')")
SMALLEST = {
    "run": {"spec": "demo", "timestamp": "2026-01-01T00:00:00Z", "k": 1, "backend": "new", "era": "e"},
    "task_results": [
        {
            "task_id": "task-001",
            "task_name": "::error::\x1b[31m",
            "attempts": [{"attempt": 1, "output": "", "duration_seconds": 0, "outcome": "pass"}],
        }
    ],
    "aggregate": {"avg_score": 1, "scored_tasks": 1, "per_task": []},
}


def test_success_comes_first_and_the_odds_only_when_asked(project):
    project.write({SPEC: spec(PASSES, task("Fails", ":", script="assert False, 'No greeting'"))})
    run, results = project.run("--k", 2)
    assert run.code == 0
    assert run.stdout.startswith("Success 50%")
    assert "Failed in 2 of 2 attempts: assert\n    No greeting\n" in run.stdout
    assert "pass@k" not in run.stdout
    assert "pass@k" in project("report", "greet", "--verbose").stdout
    assert project("report", SPEC, "-f", "json").json["task_results"] == results["task_results"]


def test_an_ablation_compares_as_a_drop_and_exits_0(project):
    project.write({SPEC: spec(PASSES)})
    project.run("--k", 1, output="with.json")
    project.run("--k", 1, "--ablate", "skill:greet")
    run = project("compare", "with.json", "greet")
    assert (run.code, run.stdout.splitlines()[0]) == (0, "Success 100% → 0% (−100 points)")
    assert "warning" not in run.stdout
    first = project("list", "greet").stdout.splitlines()[2].split()[0]
    assert project("report", "greet", "--run", first).stdout.startswith("Success 100%")


@pytest.mark.parametrize(("marker", "root"), [(None, ""), ("skills/.caliper/x", "skills")])
def test_in_git_results_go_to_the_root_and_the_config_applies(project, marker, root):
    Repo(project.path).write({SPEC: spec(PASSES), CONFIG: "k: 2", **({marker: ""} if marker else {})})
    assert project("run", "greet.eval.yaml", cwd="skills/greet").code == 0
    (saved,) = (project.path / root).glob(".caliper/results/greet/*")
    assert json.loads(saved.read_text())["task_results"][0]["successes"] == 2


def test_answers_and_secrets_reach_neither_the_agent_nor_the_results(project):
    key = project.env["ANTHROPIC_API_KEY"]
    listing = task(prompt='say "$(echo $(ls -A ~/.claude/skills/greet))"', script="check.py")
    files = {"check.py": "", ".env": "A=1", "evals/evals.json": evals(), "notes.txt": key}
    project.write({SPEC: spec(listing)} | {f"skills/greet/{name}": text for name, text in files.items()})
    _, results = project.run("--k", 1)
    assert set(results["task_results"][0]["attempts"][0]["output"].split()) == {"SKILL.md", "notes.txt"}
    assert list(results["skill_snapshots"][0]["files"]) == ["SKILL.md", "notes.txt"]
    assert key not in json.dumps(results)


def test_another_format_is_saved_under_its_skills_name(project):
    project.write({EVALS: evals({"id": 1, "prompt": ":", "expectations": ["JUDGE-PASSES"]})})
    assert project("run", EVALS, "--k", 1).stdout.startswith("Success 100%")
    assert "greet-evals" in project("list").stdout


def test_sigterm_saves_the_finished_attempts(project):
    project.write({SPEC: spec(PASSES, task("Hangs", "sleep 600", script="1"))})
    argv = [*COMMAND, "run", SPEC, "--workers", "1", "--output", "out.json"]
    with subprocess.Popen(argv, env=project.env, cwd=project.path, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if "Passes: pass" in line)
        run.send_signal(signal.SIGTERM)
        assert run.wait(60) == 130
    results = json.loads((project.path / "out.json").read_text())
    assert results["run"]["interrupted"]
    assert [len(task["attempts"]) for task in results["task_results"]] == [1, 0]


def test_a_rejected_key_stops_the_run(project):
    refusal = json.dumps({"type": "result", "is_error": True, "api_error_status": 401, "result": "Bad key"})
    project.write({SPEC: spec(task(prompt=f"echo '{refusal}'; exit 1", script="1"))})
    run, results = project.run("--workers", 1)
    assert (run.code, len(results["task_results"][0]["attempts"])) == (2, 1)
    assert "Bad key" in run.stderr


def test_a_throttled_attempt_is_retried_and_saved_once(project):
    refusal = json.dumps({"type": "result", "is_error": True, "api_error_status": 429, "result": "Slow down"})
    project.write({SPEC: spec(task(prompt=f"echo '{refusal}'; exit 1", script="1"))})
    run, results = project.run("--k", 1)
    (attempt,) = results["task_results"][0]["attempts"]
    assert (run.code, attempt["outcome"], attempt["retries"]) == (2, "infra_error", 3)


def test_the_copy_is_saved_even_if_the_results_folder_cannot_be_made(project):
    project.write({SPEC: spec(PASSES), ".caliper": "a file"})
    run, results = project.run("--k", 1)
    assert (run.code, results["aggregate"]["avg_score"]) == (2, 1)
    assert "could not be saved" in run.stderr


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        ({SPEC: None}, [], "There is no such file"),
        ({SPEC: "tasks: 1"}, [], f"{SPEC}:1:"),
        ({SKILL: "No front matter"}, [], f"{SKILL}:1:"),
        ({SPEC: spec(mcp={"greet": {"command": "db"}})}, ["--ablate", "greet"], "both a skill and an MCP"),
        ({SPEC: spec(task(history="turns.yaml"))}, [], "is not in the repository"),
        ({SPEC: spec(skills=[{"repo": "./nowhere"}])}, [], "could not be fetched"),
        ({}, ["--ablate", "mcp:db"], "no skill or MCP server"),
        ({}, ["--ablate", "nope"], "Use one of: skill:greet"),
        ({}, ["--k", "0"], "'k' cannot be '0'"),
    ],
)
def test_bad_input_is_refused_before_any_attempt(project, files, flags, message):
    project.write({SPEC: spec()} | files)
    run = project("run", SPEC, *flags)
    assert (run.code, message in run.stderr) == (1, True), run.stderr
    assert not (project.path / ".caliper").exists()


def test_the_smallest_file_opens_and_its_text_stays_text(project):
    project.write({".caliper/results/demo/1.json": json.dumps(SMALLEST), ".caliper/results/demo/2.json": "{"})
    report, listing = project("report", "demo", "--run", "1"), project("list")
    assert report.stdout.startswith("Success 100%")
    assert "::" not in report.stdout
    assert "\x1b" not in report.stdout
    assert ("100%" in listing.stdout, "2.json" in listing.stderr) == (True, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "missing.json"], "cannot be read"),
        (["report", "odd.json"], "task_results.0.attempts.0.outcome"),
        (["report", "nothing"], "no saved run of 'nothing'"),
        (["list", "nothing"], "no saved run of 'nothing'"),
        (["compare", "a.json", "./a.json"], "the same run"),
        (["compare", "a.json", "old.json"], "different eras"),
    ],
)
def test_unusable_results_are_bad_input(project, arguments, message):
    text = json.dumps(SMALLEST)
    project.write(
        {"a.json": text, "odd.json": text.replace("pass", "won"), "old.json": text.replace('"e"', "null")}
    )
    run = project(*arguments)
    assert (run.code, message in run.stderr) == (1, True), run.stderr


def test_a_rehearsal_runs_the_real_cli_and_says_that_it_was_scripted(repo, env, cli, claude_folder):
    env["PATH"] += f":{claude_folder}"
    repo.write({SKILL: skill(), SPEC: spec(task(expect='It says "hello".', activates=["greet"]))})
    run = cli("run", SPEC, "--k", 1, "--rehearse", cwd=repo.path)
    assert (run.code, run.stdout.partition(":")[0]) == (0, "Success 100%, activation 100%")
    assert "The model was scripted" in cli("report", "greet", cwd=repo.path).stdout


def test_a_skill_can_come_from_another_repository(project, tmp_path):
    Repo(tmp_path / "far").commit({"SKILL.md": skill("far")})
    tasks = [task(prompt="load far", activates=["far"]), task("Quiet", "load far", activates=[])]
    project.write({SPEC: spec(*tasks, skills=[{"repo": "../far"}])})

    _, results = project.run("--k", 1)

    assert [entry["activation_score"] for entry in results["task_results"]] == [1, 0]


@pytest.mark.parametrize("flags", [[], ["--user-customizations"]])
def test_your_own_skills_and_settings_are_loaded_only_when_asked_and_never_your_login(
    project, tmp_path, flags
):
    yours = {
        ".claude/skills/mine/SKILL.md": skill("mine"),
        ".claude/skills/greet/SKILL.md": "An older greet",
        ".claude/settings.json": '{"theme": "dark", "env": {"A": "private"}}',
    }
    write_files(tmp_path / "home", yours)
    look = 'say "$(echo $(ls ~/.claude/skills; grep -rhoE "older|dark|private" ~/.claude))"'
    project.write({SPEC: spec(task(prompt=look, script="pass"))})

    _, results = project.run("--k", 1, *flags)

    assert results["task_results"][0]["attempts"][0]["output"] == ("greet mine dark" if flags else "greet")
    assert results["run"]["user_customizations"] == bool(flags)


def test_a_run_whose_attempts_are_mostly_unusable_exits_2(project):
    project.write({SPEC: spec(PASSES, *(task(name, "exit 1", script="pass") for name in "AB"))})

    run, _ = project.run("--k", 1)

    assert (run.code, "Only 1 of 3 attempts" in run.stderr) == (2, True)


def test_a_preset_is_marked_and_its_tokens_are_not_compared_with_anothers(project):
    project.write({SPEC: spec(PASSES)})
    _, results = project.run("--k", 1, output="a.json")
    project.run("--k", 2, output="again.json")
    project.write({"b.json": json.dumps(results | {"run": results["run"] | {"backend": "cursor"}})})

    for command in (["report", "b.json"], ["compare", "a.json", "b.json"]):
        assert "The cursor preset is written from its docs" in project(*command).stdout
    assert project("compare", "a.json", "again.json", "-f", "json").json["token_delta"] > 0
    assert project("compare", "a.json", "b.json", "-f", "json").json["token_delta"] is None


@pytest.mark.parametrize("phase", ["setup", "cleanup"])
def test_a_failed_hook_is_saved_with_its_exit_code_and_redacted_output(project, phase):
    key = project.env["ANTHROPIC_API_KEY"]
    project.write({SPEC: spec(task(prompt=":", script="1", **{phase: f"echo no: {key}; exit 4"}))})
    _, results = project.run("--k", 1)
    (failure,) = results["run"]["hook_failures"]
    assert (failure["phase"], failure["exit_code"], failure["output"]) == (phase, 4, "no: [redacted]")
