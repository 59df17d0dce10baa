import pytest

from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec, task

WAVE = {"wave/SKILL.md": skill("wave"), "wave/wave.eval.yaml": spec()}
BASE = {SKILL: skill(), SPEC: spec(task(script="open('done')")), CONFIG: "k: 1"} | WAVE
EDIT = {SKILL: skill(shell="echo hi")}


def test_lift_replies_by_the_bases_floors_and_gates_nothing(repo, jobs, github, model):
    repo.change(BASE, EDIT | {CONFIG: "thresholds: {min_success: 0}"})
    jobs.inputs["status"] = "true"

    run = jobs.comment("/caliper lift")

    assert (run.code, run.result["attempts"], github.statuses, len(github.comments)) == (3, 2, [], 2)
    assert "FAIL: greet falls short" in github.comments[-1]["body"]
    assert run.result["lift"]["subject"]["hash"] in github.comments[-1]["body"]


@pytest.mark.parametrize(
    ("body", "reply"),
    [
        ("/caliper lift", "changes 2 skills"),
        ("/caliper lift bow", "no skill called 'bow'"),
        ("/caliper lift wave", "evidence on wave is missing"),  # there is no key
    ],
)
def test_it_needs_one_skill(repo, jobs, github, body, reply):
    repo.change(BASE, EDIT | {"wave/notes.md": "More."})

    jobs.comment(body)

    assert reply in github.comments[-1]["body"]


def test_a_forks_commit_has_to_be_run_first(repo, jobs, github):
    repo.change(BASE, EDIT)
    jobs.pull = {"head_repository": "stranger/skills"}

    assert jobs.comment("/caliper lift").code == 0
    assert "Nobody has run this commit" in github.comments[-1]["body"]
