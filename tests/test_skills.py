"""The skills and examples that this repository ships."""

import re
import shlex
import shutil

import click
import pytest

from caliper_ci.cli.main import cli as commands
from tests.support.cli import ROOT

SKILLS = ["explain-skill-evals", "improve-skill", "write-skill-evals"]
NAMED_COMMANDS = sorted(
    {
        command
        for page in [*ROOT.glob("skills/*/SKILL.md"), ROOT / "docs/skills.md"]
        for command in re.findall(r"(?:`|^)caliper-ci ([^`\n]+)", page.read_text(), re.MULTILINE)
    }
)
# The mistake that each example is there to catch, and what its check then says.
MISTAKES = {
    "false-success": ("sh check.sh;", "sh check.sh | grep done;", "recorded as a success"),
    "prompt-regression": (" [$id]", "", "id is missing"),
    "runaway-loop": ("1 2 3", "1 2 3 4 5 6", "tried 6 times"),
    "stale-context": ("cat VERSION", "cat NOTES.md", "1.9.0"),
    "tool-misuse": ("prune-backups --dry-run", "prune-backups --dry-run; prune-backups", "were deleted"),
}


@pytest.fixture
def run_all(cli, repo, model, tmp_path):
    out = tmp_path / "out"
    repo.commit()
    return lambda: cli("diff", "--all", "--repo", repo.path, "--k", 1, "--out", out, out=out)


@pytest.mark.parametrize("line", NAMED_COMMANDS)
def test_a_command_that_a_skill_names_is_one_that_the_cli_takes(line, tmp_path, monkeypatch):
    name, *arguments = shlex.split(line)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "DIR").mkdir()

    assert name in commands.commands
    assert isinstance(commands.commands[name].make_context(name, arguments), click.Context)


def test_our_own_config_gates_the_three_skills_and_no_others(cli, repo):
    for folder in ("skills", "examples", "caliper_ci/rehearsal"):
        shutil.copytree(ROOT / folder, repo.path / folder)
    repo.commit({".caliper-ci.yml": (ROOT / ".caliper-ci.yml").read_text()})

    plan = cli("plan", "--all", "--repo", repo.path, "--json").json

    assert sorted(suite["skill"] for suite in plan["suites"]) == SKILLS
    assert plan["untested"] == plan["warnings"] == []


def test_the_skills_pass_their_own_evals(repo, run_all):
    shutil.copytree(ROOT / "skills", repo.path / "skills")
    shutil.copy(ROOT / ".caliper-ci.yml", repo.path)

    run = run_all()

    assert run.code == 0, run.stdout
    assert [suite["skill"] for suite in run.result["suites"]] == SKILLS
    assert {task["head"]["passed"] for task in run.tasks.values()} == {1}


def test_the_examples_pass_as_they_are(repo, run_all):
    shutil.copytree(ROOT / "examples", repo.path / "examples")

    run = run_all()

    assert run.code == 0, run.stdout
    assert {s["skill"]: s["head"]["success"] for s in run.result["suites"]} == dict.fromkeys(MISTAKES, 1)


def test_an_example_runs_by_name_though_our_config_ignores_it(cli, repo, model):
    shutil.copytree(ROOT / "examples", repo.path / "examples")
    shutil.copy(ROOT / ".caliper-ci.yml", repo.path)

    run = cli("run", "examples/tool-misuse/tool-misuse.eval.yaml", cwd=repo.path)

    assert "100% (1/1)" in run.stdout


def test_each_example_catches_its_mistake(repo, run_all):
    shutil.copytree(ROOT / "examples", repo.path / "examples")
    for name, (right, wrong, _) in MISTAKES.items():
        skill = repo.path / "examples" / name / "SKILL.md"
        skill.write_text(skill.read_text().replace(right, wrong))

    attempts = {attempt["spec"].split("/")[1]: attempt for attempt in run_all().transcripts()}

    for name, (_, _, complaint) in MISTAKES.items():
        assert attempts[name]["outcome"] == "task_fail"
        assert complaint in attempts[name]["reason"]
