"""`run --regrade`, on the stand-in agent, which runs its prompt as shell and judges one check at a time."""

import json

import pytest

from caliper_ci.sandbox.snapshot import MAX_SNAPSHOT_MIB
from tests.support import plugins, vally
from tests.support.cli import COMMAND
from tests.support.isolations import as_ordinary_user
from tests.support.repos import CONFIG, EVALS, SKILL, SPEC, Repo, evals, skill, spec, task

SAYS_A_NONCE = 'say "$(cat /proc/sys/kernel/random/uuid)"'
FAILS = "assert False, 'Not yet'"


def attempts(results):
    return [attempt for task in results["task_results"] for attempt in task["attempts"]]


def outcomes(results):
    return [attempt["outcome"] for attempt in attempts(results)]


def graded(project, path, *flags):
    """Each check's name and verdict, of the one attempt."""
    run = project("run", path, "--k", 1, "--output", "../out.json", *flags)
    assert run.code == 0, run.stdout + run.stderr
    [attempt] = attempts(json.loads((project.path.parent / "out.json").read_text()))
    return [(check["name"], check["passed"], check["evidence"]) for check in attempt["checks"]]


def kept_files(project):
    return sorted(path for path in (project.path / ".caliper/attempts").rglob("*") if path.is_file())


def test_an_edited_assert_grades_the_same_attempts_with_no_agent_and_no_key(project):
    project.write({SPEC: spec(task(prompt=SAYS_A_NONCE, script=FAILS))})
    _, first = project.run("--k", 2, output="first.json")
    project.write({SPEC: spec(task(prompt=SAYS_A_NONCE, script="pass"))})
    del project.env["ANTHROPIC_API_KEY"]

    run, second = project.run("--regrade")

    assert (run.code, outcomes(first), outcomes(second)) == (0, ["task_fail"] * 2, ["pass"] * 2)
    for key in ("output", "transcript", "usage"):
        assert [each[key] for each in attempts(second)] == [each[key] for each in attempts(first)]
    assert (second["run"]["k"], bool(second["run"]["regraded_from"])) == (2, True)
    assert "No agent ran" in project("report", "greet").stdout
    assert project("list", "greet").stdout.rstrip().endswith("yes")
    assert "Run B was regraded" in project("compare", "first.json", "greet").stdout


def test_no_keep_writes_no_attempt_and_offers_no_regrade(project):
    project.write({SPEC: spec(task(prompt=SAYS_A_NONCE, script=FAILS))})

    run, results = project.run("--k", 1, "--no-keep")

    assert (outcomes(results), kept_files(project)) == (["task_fail"], [])
    assert "--regrade" not in run.stdout


def test_a_new_assert_finds_the_box_as_the_agent_left_it(project):
    setup = "echo old > gone; echo old > stays; touch -d 2001-01-01 stays"
    work = (
        "rm gone; mkdir -p empty locked; echo a > locked/f; chmod 500 locked; ln -s $PWD/stays link; "
        "ln stays twin; printf '\\377' > \"$(printf 'b\\377')\"; chmod +x b*; "
        "echo b > ~/note; echo c > /tmp/t; rm ~/.gitconfig"
    )
    script = """\
import os, pathlib
home = pathlib.Path.home()
assert sorted(os.listdir(b".")) == [b"b\\xff", b"empty", b"link", b"locked", b"stays", b"twin"]
assert os.access(b"b\\xff", os.X_OK) and open(b"b\\xff", "rb").read() == b"\\xff"
assert os.path.islink("link") and os.path.samefile("link", "twin")
assert os.stat("stays").st_mtime < 1e9 and not os.access("locked", os.W_OK)
assert (home / "note").read_text() + open("/tmp/t").read() == "b\\nc\\n"
assert not (home / ".gitconfig").exists()
assert "hello" in (home / ".claude/skills/greet/SKILL.md").read_text()
"""
    spoils = "import os; os.remove('stays')"
    project.write({SPEC: spec(task(prompt=work, setup=setup, cleanup="rm -f ~/note", script=spoils))})
    project.run("--k", 1)
    project.write({SPEC: spec(task(prompt=work, setup=setup, cleanup="rm -f ~/note", script=script))})
    assert graded(project, SPEC, "--regrade") == graded(project, SPEC) == [("assert", True, "")]


def evals_json(*assertions):
    prompt = "Greet; echo new > out.txt; say hello"  # the skill's name is put before its first word
    case = {"id": 1, "prompt": prompt, "files": ["evals/in.txt"], "assertions": list(assertions)}
    return {EVALS: evals(case), "skills/greet/evals/in.txt": "old"}


def vally_suite(*graders):
    return {vally.SUITE: vally.suite(vally.stimulus(*graders, prompt="echo new > out.txt; say hello"))}


def plugin_case(*graders):
    prompt = "echo new > out.txt; call Bash command ls; say hello"
    return plugins.plugin() | plugins.case(prompt=prompt, graders=list(graders))


@pytest.mark.parametrize(
    ("path", "files", "first", "added", "verdicts"),
    [
        (
            EVALS,
            evals_json,
            {"type": "contains", "value": "hello"},
            [
                {"type": "file_exists", "path": "out.txt"},
                {"type": "file_exists", "path": "other.txt"},
                {"type": "file_contains", "path": "out.txt", "value": "new"},
                {"type": "file_contains", "path": "out.txt", "value": "old"},
                {"type": "regex", "pattern": "bye"},
            ],
            [True, True, False, True, False, False],
        ),
        (
            vally.SUITE,
            vally_suite,
            vally.grader("run-command", command="cp out.txt built.txt"),
            [
                vally.grader("file-contains", path="built.txt", value="new"),
                vally.grader("file-exists", path="other.txt"),
                vally.grader("output-contains", substring="hello"),
            ],
            [True, True, False, True],
        ),
        (
            "evals/warm",
            plugin_case,
            plugins.regex(),
            [
                {"type": "file_exists", "path": "out.txt"},
                plugins.regex("new", target={"source": "file", "path": "out.txt"}),
                plugins.tool_used("Bash"),
                plugins.tool_used("Write"),
            ],
            [True, True, True, True, False],
        ),
    ],
)
def test_added_checks_get_the_verdicts_of_a_new_run(project, path, files, first, added, verdicts):
    project.write(files(first))
    graded(project, path)
    project.write(files(first, *added))
    regraded = graded(project, path, "--regrade")
    assert [passed for _, passed, _ in regraded] == verdicts
    assert regraded == graded(project, path)


def test_the_judge_is_asked_only_about_a_new_check_and_only_once(project):
    project.write(evals_json("JUDGE-PASSES"))
    graded(project, EVALS)
    project.write(evals_json("JUDGE-PASSES", "JUDGE-FAILS"))
    expected = [("JUDGE-PASSES", True, "It did."), ("JUDGE-FAILS", False, "It did not.")]

    assert graded(project, EVALS, "--regrade") == expected
    del project.env["ANTHROPIC_API_KEY"]
    assert graded(project, EVALS, "--regrade") == expected
    assert (
        "ANTHROPIC_API_KEY" in project("run", EVALS, "--regrade", "--judge-model", "claude-code:opus").stderr
    )


def test_a_first_judged_check_sees_the_files_of_a_real_agent(repo, env, cli, claude_folder):
    env["PATH"] += f":{claude_folder}"
    repo.write({SKILL: skill(shell="echo olleh | rev > card.txt"), SPEC: spec(task(activates=["greet"]))})
    cli("run", SPEC, "--k", 1, "--rehearse", cwd=repo.path)
    checks = {"expect": 'It wrote "hello".', "script": "assert open('card.txt').read() == 'hello\\n'"}
    repo.write({SPEC: spec(task(activates=[], **checks))})

    run = cli("run", SPEC, "--regrade", "--rehearse", cwd=repo.path)

    assert run.stdout.startswith("Success 100%, activation 0%"), run.stdout + run.stderr
    assert "install examples" not in run.stderr
    assert "--rehearse (was on, is off)" in cli("run", SPEC, "--regrade", cwd=repo.path).stderr


def test_a_broken_assert_can_be_mended_and_a_task_with_nothing_to_grade_is_left_out(project):
    others = [task("Crashes", "exit 1", script="pass"), task("Fine", ":", script="pass")]
    project.write({SPEC: spec(task(prompt=":", script="misspelt()"), *others)})
    _, first = project.run("--k", 1)
    project.write({SPEC: spec(task(prompt=":", script="pass"), *others)})

    run, second = project.run("--regrade")

    assert (outcomes(first), outcomes(second)) == (["judge_error", "infra_error", "pass"], ["pass", "pass"])
    assert "Left out, having no kept attempt: 'Crashes'." in run.stderr
    assert "2 of 3 tasks" in run.stdout


def test_an_attempt_that_ended_before_its_checks_stays_as_it_was(project):
    project.write({SPEC: spec(task(prompt=":", script=FAILS))})
    project.run("--k", 2)
    [index] = (path for path in kept_files(project) if path.name == "index.json")
    kept = json.loads(index.read_text())  # the stand-in has no memory, so it cannot time out only once
    kept["attempts"][1] |= {"can_be_graded": False, "attempt": {"outcome": "timeout"}}
    index.write_text(json.dumps(kept))
    project.write({SPEC: spec(task(prompt=":", script="pass"))})
    assert outcomes(project.run("--regrade")[1]) == ["pass", "timeout"]


def test_an_edit_to_a_file_that_an_assert_reads_counts_as_an_edited_check(project):
    script = "import os; assert open(os.environ['CALIPER_SPEC_DIR'] + '/golden.txt').read() == 'b'"
    project.write({SPEC: spec(task(prompt=":", script=script)), "skills/greet/golden.txt": "a"})
    project.run("--k", 1)
    project.write({"skills/greet/golden.txt": "b"})
    assert graded(project, SPEC, "--regrade") == [("assert", True, "")]


@pytest.mark.parametrize(
    ("files", "flags", "named"),
    [
        ({SKILL: skill(shell="echo bye")}, [], "the skill's file greet/SKILL.md"),
        ({SPEC: spec(task(prompt="true", script=FAILS))}, [], "the prompt"),
        ({SPEC: spec(task(prompt=":", script=FAILS, setup="true"))}, [], "`setup`"),
        (
            {CONFIG: "k: 1"},
            ["--model", "claude-code:opus"],
            "the model (was claude-code, is claude-code:opus)",
        ),
        ({}, ["--ablate", "greet"], "--ablate (was off, is greet)"),
        ({}, ["--k", 2], "--k (was 1, is 2)"),
    ],
)
def test_any_other_change_is_refused_by_name(project, files, flags, named):
    project.write({SPEC: spec(task(prompt=":", script=FAILS))})
    project.run("--k", 1)
    project.write(files)
    run = project("run", SPEC, "--regrade", *flags)
    assert (run.code, named in run.stderr, "Run again" in run.stderr) == (1, True, True), run.stderr


def test_a_changed_input_file_is_refused(project):
    project.write(evals_json("JUDGE-PASSES"))
    graded(project, EVALS)
    project.write({"skills/greet/evals/in.txt": "edited"})
    assert "the input file" in project("run", EVALS, "--regrade").stderr


def test_a_task_of_an_earlier_run_is_left_out_once_the_skill_has_changed(project):
    project.write({SPEC: spec(task("A", ":", script="pass"), task("B", ":", script="pass"))})
    assert "Run once without --regrade" in project("run", SPEC, "--regrade").stderr
    project.run("--k", 1)
    project.write({SKILL: skill(shell="echo bye")})
    project.run("--k", 1, "--task", "B")

    run, results = project.run("--regrade")

    assert [each["task_id"] for each in results["task_results"]] == ["task-002"]
    assert "since the last run of 'A'" in run.stderr
    assert project("run", SPEC, "--regrade", "--task", "A").code == 1


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"prompt": f"truncate -s {MAX_SNAPSHOT_MIB + 1}M big"}, f"over {MAX_SNAPSHOT_MIB} MiB"),
        ({"prompt": ":", "setup": "sleep 600 &"}, "`sleep`, which `setup` started, was still running"),
        ({"prompt": "echo > /dev/shm/x"}, "'/dev/shm/x' was written outside"),
        ({"prompt": "echo > f; chmod 0 f"}, "could not be copied"),
    ],
)
def test_a_script_is_not_run_on_what_could_not_be_kept_though_the_judge_is_asked(project, keys, why):
    project.write({SPEC: spec(task(script="pass", **keys))})
    project.run("--k", 1)
    project.write({SPEC: spec(task(script="pass", expect="JUDGE-PASSES", **keys))})
    assert [passed for _, passed, _ in graded(project, SPEC, "--regrade")] == [True, True]

    project.write({SPEC: spec(task(script="1", **keys))})
    run = project("run", SPEC, "--regrade")
    assert (run.code, why in run.stderr) == (1, True), run.stderr


def test_an_attempt_that_cannot_be_regraded_gets_no_grade_beside_those_that_can(project):
    def tasks(script):
        return spec(task("A", ":", script=script), task("B", ":", script=script, setup="sleep 600 &"))

    project.write({SPEC: tasks(FAILS)})
    project.run("--k", 1)
    project.write({SPEC: tasks("pass")})
    run, results = project.run("--regrade")
    assert (run.code, outcomes(results)) == (2, ["pass", "judge_error"])
    assert "1 attempt of 'B' cannot be regraded" in run.stderr


@pytest.mark.parametrize(
    ("prompt", "check", "why"),
    [
        (
            "Greet; echo $DB_TOKEN > f",
            {"type": "file_contains", "path": "f", "value": "x"},
            "f holds a secret",
        ),
        ("Greet; say $DB_TOKEN", {"type": "contains", "value": "x"}, "its transcript holds a secret"),
    ],
)
def test_no_secret_is_kept_and_no_check_is_graded_on_a_mask(project, prompt, check, why):
    project.env["DB_TOKEN"] = secret = "a-password-of-the-user"
    Repo(project.path).write({CONFIG: "pass_env: [DB_TOKEN]"})
    project.write({EVALS: evals({"id": 1, "prompt": prompt, "assertions": ["JUDGE-PASSES"]})})
    graded(project, EVALS)
    for path in kept_files(project):
        assert secret.encode() not in path.read_bytes()

    project.write({EVALS: evals({"id": 1, "prompt": prompt, "assertions": [check]})})
    assert why in project("run", EVALS, "--regrade").stderr


def test_a_skill_at_the_root_is_installed_without_them_and_git_ignores_them(project):
    repo = Repo(project.path)
    looks = task(prompt='say "$(echo $(ls -A ~/.claude/skills/greet))"', script="pass")
    files = {"SKILL.md": skill(), "greet.eval.yaml": spec(looks), SKILL: None, "skills/other/SKILL.md": None}
    repo.commit(files | {".caliper/.gitignore": "# The results are committed here."})
    for _ in range(2):
        project("run", "greet.eval.yaml", "--k", 1)

    assert attempts(project("report", "greet", "-f", "json").json)[0]["output"] == "SKILL.md"
    assert kept_files(project)
    assert "attempts" not in repo.git("status", "--porcelain", "--untracked-files=all")


def test_only_the_last_run_of_each_existing_task_is_kept(project):
    project.write({SPEC: spec(task("A", ":", script="pass"))})
    project.run("--k", 1)
    count = len(kept_files(project))
    project.run("--k", 3)
    project.run("--k", 1)
    assert len(kept_files(project)) == count
    project.write({SPEC: spec(task("Renamed", ":", script="pass"))})
    project.run("--k", 1)
    assert len(kept_files(project)) == count


def test_an_ordinary_users_box_shows_what_was_written_at_its_root(project):
    command = [*as_ordinary_user(), *COMMAND]

    def tasks(script):
        return spec(task("In", "echo > f", script=script), task("Out", "echo > /f", script=script))

    project.write({SPEC: tasks(FAILS)})
    project.run("--k", 1, command=command)
    project.write({SPEC: tasks("open('f')")})
    run, results = project.run("--regrade", command=command)
    assert outcomes(results) == ["pass", "judge_error"]
    assert "'/f' was written outside" in run.stderr


def test_a_script_is_not_run_once_cleanup_may_have_changed_the_users_service(project):
    project.env["DATABASE"] = "the-users-own"
    Repo(project.path).write({CONFIG: "pass_env: [DATABASE]"})
    project.write({SPEC: spec(task(prompt=":", cleanup="true", script=FAILS))})
    project.run("--k", 1)
    project.write({SPEC: spec(task(prompt=":", cleanup="true", script="pass"))})
    assert "`cleanup` may have undone" in project("run", SPEC, "--regrade").stderr


def test_a_damaged_attempt_is_bad_input(project):
    project.write({SPEC: spec(task(prompt=":", script="pass"))})
    project.run("--k", 1)
    next(path for path in kept_files(project) if path.suffix == ".tar").write_bytes(b"junk")
    run = project("run", SPEC, "--regrade")
    assert (run.code, "missing or damaged" in run.stderr) == (1, True), run.stderr


@pytest.mark.parametrize(
    ("keys", "hints"),
    [
        ({}, False),
        ({"script": "1"}, True),
        ({"activates": []}, True),
        ({"script": "1", "prompt": "true"}, False),
    ],
)
def test_a_run_hints_at_a_regrade_if_only_checks_changed(project, keys, hints):
    project.write({SPEC: spec(task(prompt=":", script="pass"))})
    project.run("--k", 1)
    project.write({SPEC: spec(task(**{"prompt": ":", "script": "pass", **keys}))})
    run, _ = project.run("--k", 1)
    assert run.stderr.startswith("hint: Only checks changed") == hints
