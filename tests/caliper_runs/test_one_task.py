"""`run --task`, and what `run` and `report` say about a failure."""

import json
import shlex

import pytest

from tests.support import plugins, vally
from tests.support.repos import EVALS, SKILL, SPEC, evals, skill, spec, task

THREE = spec(*(task(name, ":", script=f"assert {name != 'B'}") for name in "ABC"))


def contains(text, **keys):
    return {"type": "contains", "value": text, "text": f"Says {text}", **keys}


def case(number, *assertions, prompt="Greet; say hello", **keys):
    return {"id": number, "prompt": prompt, "assertions": list(assertions or [contains("hello")]), **keys}


def test_a_task_keeps_the_id_of_a_whole_run_and_can_be_named_by_it(project):
    project.write({SPEC: THREE})
    _, results = project.run("--k", 1, "--task", "C", "--task", "task-002")
    assert [(each["task_id"], each["task_name"]) for each in results["task_results"]] == [
        ("task-002", "B"),
        ("task-003", "C"),
    ]
    assert [row["task_id"] for row in results["aggregate"]["per_task"]] == ["task-002", "task-003"]


def test_a_narrowed_run_is_not_taken_for_a_whole_one(project):
    project.write({SPEC: THREE})
    project.run("--k", 1, output="whole.json")
    run, _ = project.run("--k", 1, "--task", "C")

    assert "1 of 3 tasks" in run.stdout.splitlines()[0]
    assert run.stdout.endswith(f"run the other tasks too:\n  caliper-ci run {SPEC} --k 1\n")
    for command in (["list"], ["list", "greet"], ["report", "greet"], ["compare", "whole.json", "greet"]):
        assert "1 of 3" in project(*command).stdout
    facts = project("compare", "whole.json", "greet", "-f", "json").json
    assert (facts["aggregate_delta"], facts["token_delta"], facts["wall_delta"]) == (0, None, None)


@pytest.mark.parametrize(
    ("name", "message"), [("9", "No task that can run is called '9'. Name one of: '1'."), ("2", "is skipped")]
)
def test_a_task_that_cannot_run_is_refused(project, name, message):
    project.write({EVALS: evals(case(1), case(2, files=["gone.txt"]))})
    run = project("run", EVALS, "--task", name)
    assert (run.code, message in run.stderr) == (1, True), run.stderr


def test_only_the_notes_on_the_chosen_task_are_shown(project):
    lossy = contains("hello", command="ls")
    cases = [
        case(1, lossy, workdir="a", timeout_ms="soon"),
        case(2, files=["gone.txt"]),
        case(3, lossy),
        case(4, workdir="b"),
    ]
    project.write({EVALS: evals(*cases)})

    def notes(*flags):
        lines = project("run", EVALS, "--k", 1, *flags).stderr.splitlines()
        return "\n".join(line for line in lines if line.startswith("note: "))

    whole, third, fourth = notes(), notes("--task", 3), notes("--task", 4)
    assert "never counted as passed: '1', '3'." in whole
    assert "Case '2' is skipped" in whole
    assert "`command` in an assertion is not used" in third
    assert "never counted as passed: '3'." in third
    assert "`workdir` is not used" in fourth
    assert [text for text in ("`command`", "timeout_ms", "skipped", "passed") if text in fourth] == []
    assert "timeout_ms" in notes("--task", 1)
    assert "1 × not_checked. It passed the checks that can be graded" in project("report", EVALS).stdout


def test_each_failing_check_is_named_with_its_reason_and_the_last_command_runs_that_task(project):
    project.write({EVALS: evals(case(7, contains("hello"), contains("bye"), contains("soon")), case(8))})

    run = project("run", EVALS, "--k", 2)

    expected = """\
* 7: Greet; say hello
  1 of 3 checks passed in every attempt.
  Failed in 2 of 2 attempts: Says bye
    The answer lacks 'bye'.
  Failed in 2 of 2 attempts: Says soon
    The answer lacks 'soon'.
"""
    assert expected in run.stdout
    assert expected in project("report", EVALS).stdout
    *_, command, last = run.stdout.splitlines()
    assert "--regrade" in last
    assert "1 of 2 tasks" in project(*shlex.split(command)[1:]).stdout


@pytest.mark.parametrize(
    ("files", "path", "expected"),
    [
        ({SPEC: spec(task(prompt=":", expect="JUDGE-FAILS"))}, SPEC, "expect: JUDGE-FAILS\n    It did not."),
        (
            {vally.SUITE: vally.suite(vally.stimulus(vally.grader("file-exists", path="a"), prompt=":"))},
            vally.SUITE,
            "\n    There is no file a",
        ),
        (plugins.plugin() | plugins.case(prompt=":"), "evals/warm", "attempt: g0\n    "),
    ],
)
def test_every_format_names_its_failing_check(project, files, path, expected):
    project.write(files)
    run = project("run", path, "--k", 1)
    assert "0 of 1 check passed." in run.stdout, run.stderr
    assert expected in run.stdout


def test_a_file_without_checks_still_gives_its_reasons(project):
    project.write({SPEC: spec(task(prompt=":", script="assert False, 'No greeting'"))})
    _, results = project.run("--k", 1)
    del results["task_results"][0]["attempts"][0]["checks"], results["run"]["eval_file"]
    project.write({"old.json": json.dumps(results)})
    assert "1 × task_fail. No greeting." in project("report", "old.json").stdout


@pytest.mark.parametrize(
    ("arguments", "times"),
    [
        (["run", SPEC, "--k", 1], 1),
        (["diff", "--base", "main"], 1),
        (["lift", "skills/greet", "--k", 1], 1),
        (["doctor"], 1),
        (["diff", "--base", "HEAD"], 0),
    ],
)
def test_a_rehearsal_says_once_that_it_runs_code_blocks(repo, env, cli, claude_folder, arguments, times):
    env["PATH"] += f":{claude_folder}"
    repo.change({SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell="echo hello there")})
    run = cli(*arguments, "--rehearse", cwd=repo.path)
    assert run.stderr.count("install examples included, in the sandbox") == times, run.stderr
