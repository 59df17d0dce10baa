"""`init --skill`."""

import re

import pytest

from tests.support.repos import SKILL, SPEC, skill


@pytest.fixture
def start(cli, repo):
    return lambda *flags: cli("init", "--skill", "skills/greet", *flags, cwd=repo.path)


def test_the_starter_runs_and_passes_as_it_is(cli, repo, start, model, tmp_path):
    repo.commit({SKILL: skill()})

    started = start()
    run = cli("diff", "--all", "--repo", repo.path, "--k", 1, "--out", tmp_path / "out", out=tmp_path / "out")

    assert SPEC in started.stdout
    assert repo.git("status", "--short") == f"?? {SPEC}"
    assert [task["head"]["passed"] for task in run.tasks.values()] == [1, 1]


@pytest.mark.parametrize(
    ("front_matter", "tasks"),
    [
        ({"name": "My Skill", "description": 'Says: "hi" {x} #1\n- 你好 🎉'}, 5),
        ({"disable-model-invocation": True}, 4),
    ],
)
def test_it_is_valid_with_its_commented_tasks_switched_on(cli, repo, start, front_matter, tasks):
    repo.commit({SKILL: skill(**front_matter)})
    start()
    (spec,) = repo.path.glob("skills/greet/*.eval.yaml")
    spec.write_text(re.sub(r"(?m)^  # (?=- |  )", "  ", spec.read_text()))

    (checked,) = cli("validate", "--json", spec).json["files"]

    assert (checked["tasks"], checked["errors"]) == (tasks, [])


@pytest.mark.parametrize(
    ("files", "flags", "complaint"),
    [
        ({}, [], "no SKILL.md in skills/greet"),
        ({SKILL: "Hello."}, [], "skills/greet/SKILL.md:1"),
        ({SKILL: skill(), SPEC: "mine"}, [], "exists already"),
        ({SKILL: skill()}, ["--bot"], "writes no workflow"),
    ],
)
def test_bad_input_changes_nothing(repo, start, files, flags, complaint):
    repo.commit(files)

    run = start(*flags)

    assert run.code == 1
    assert complaint in run.stderr
    assert repo.git("status", "--short") == ""
