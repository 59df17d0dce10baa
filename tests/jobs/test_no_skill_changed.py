"""A change that is far from every skill is answered from git alone, and just as the whole job would."""

import sys

import pytest

from caliper_ci.jobs.job import Job
from caliper_ci.jobs.no_skill_changed import result_if_no_skill_changed
from caliper_ci.prepare.request import Request, TwoCommits
from caliper_ci.report.terminal import render_terminal
from caliper_ci.verdict.build_result import Findings, build_result
from tests.support.cli import run_cli
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, Link, agentic_evals, evals, skill, spec, task
from tests.support.results import plan_diff

BASE = {
    SKILL: skill(),
    SPEC: spec(),
    CONFIG: GATED,
    "README.md": "old",
    "package.json": "{}",
    "lib/a.txt": "old",
}
EDIT = {"lib/a.txt": "new"}
OUTER_SPEC = spec(task(setup='cp -r "$CALIPER_SPEC_DIR" .'), skills=[f"../{SKILL}"])


def quick_answer(repo, head):
    result = result_if_no_skill_changed(Job(Request(TwoCommits(repo.path, "main", head))))
    return result and render_terminal(result, 140, colour=False)


def whole_answer(repo, head):
    plan = plan_diff(repo, head=head)
    if plan.suites or plan.impact.errors:
        return "runs or fails"
    return render_terminal(build_result(plan, Findings()), 140, colour=False)


@pytest.mark.parametrize("head", ["HEAD", None])
@pytest.mark.parametrize(
    "change", [{}, EDIT, {"README.md": None}, {"package.json": "[]", ".github/workflows/ci.yml": "on: push"}]
)
def test_an_unrelated_change_gets_the_same_words(repo, change, head):
    repo.change(BASE, change)
    assert quick_answer(repo, head) == whole_answer(repo, head)


@pytest.mark.parametrize(
    ("base", "change"),
    [
        pytest.param({}, {"skills/greet/notes.txt": "new"}, id="a skill's file"),
        pytest.param({}, {SKILL: None, SPEC: None}, id="a deleted skill"),
        pytest.param({}, {"new/skill.md": skill("new")}, id="a misnamed skill"),
        pytest.param({"SKILL.md": skill("top")}, EDIT, id="a skill at the root"),
        pytest.param({}, {CONFIG: "k: 1"}, id="the config"),
        pytest.param({}, {"evals/greet/evals.json": evals()}, id="evals elsewhere"),
        pytest.param({}, agentic_evals(), id="targets"),
        pytest.param({SKILL: skill(shell="cat ../../lib/a.txt")}, EDIT, id="a file that a skill names"),
        pytest.param({"skills/greet/a": Link("../../lib/a.txt")}, EDIT, id="a linked file"),
        pytest.param({"skills/greet/a": Link("../../lib")}, EDIT, id="a linked folder"),
        pytest.param({"lib/x.eval.yaml": OUTER_SPEC}, EDIT, id="a file beside a spec"),
        pytest.param(
            {SPEC: spec(task(setup='cp "$CALIPER_SPEC_DIR/../../lib/a.txt" .'))}, EDIT, id="a fixture"
        ),
        pytest.param({CONFIG: "skills: {skills/greet: {watch: lib}}"}, EDIT, id="a watched path"),
        pytest.param({CONFIG: "comment_template: gone.j2"}, EDIT, id="a missing template"),
    ],
)
def test_a_change_that_the_plan_remarks_on_is_left_to_it(repo, base, change):
    repo.change(BASE | base, change)
    assert quick_answer(repo, "HEAD") is None
    assert whole_answer(repo, "HEAD").partition("\n")[0] != "⚪ No skill changed."


def test_it_loads_no_heavy_library(repo, env, tmp_path):
    repo.change(BASE, EDIT)
    command = [sys.executable, "-X", "importtime", "-m", "caliper_ci"]
    run = run_cli(
        "diff", "--base", "main", "--out", tmp_path / "out", env=env, cwd=repo.path, command=command
    )
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert run.stdout.startswith("⚪ No skill changed.")
    assert imported & {"click", "pydantic", "yaml", "rich", "jinja2", "regex", "urllib3"} == {"click"}


def test_a_workflow_with_a_threshold_as_an_input_needs_no_planner(repo):
    repo.change(BASE, EDIT)
    request = Request(TwoCommits(repo.path, "main", "HEAD"), {"regressions": "fail", "must_pass": ["hello"]})

    result = result_if_no_skill_changed(Job(request))

    assert render_terminal(result, 140, colour=False) == whole_answer(repo, "HEAD")


@pytest.mark.parametrize("config", ["model: command", "model: nope:x", "k: many", "k: ["])
def test_a_config_that_the_change_does_not_need_blocks_it_by_no_route(repo, cli, tmp_path, config):
    repo.change(BASE | {CONFIG: config}, {"README.md": "new"})
    routes = [["diff"], ["diff", "--out", tmp_path / "out"], ["diff", "--shard", "1/1"], ["plan"]]

    runs = [cli(*route, "--base", "main", cwd=repo.path) for route in routes]

    assert [run.code for run in runs] == [0, 0, 0, 0]
    assert [run.stdout.splitlines()[0] for run in runs] == [*["⚪ No skill changed."] * 3, "Nothing to run."]


@pytest.mark.slow
@pytest.mark.parametrize("flag", [["--model", "command"], ["--judge-model", "command"], ["--k", "0"]])
def test_a_bad_flag_is_refused_though_nothing_would_run(repo, cli, flag):
    repo.change(BASE, {"README.md": "new"})

    assert [cli(name, "--base", "main", *flag, cwd=repo.path).code for name in ("diff", "plan")] == [1, 1]
