import json
import shutil

import pytest

from tests.support.github_fake import merge_group_event, push_event
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec

WAVE = {"wave/SKILL.md": skill("wave"), "wave/wave.eval.yaml": spec()}
BASE = {SKILL: skill(), SPEC: spec(), CONFIG: "k: 1\nmax_attempts: 6\nthresholds: {min_success: 1}"} | WAVE
BREAK = {SKILL: skill(shell="echo goodbye")}


def test_a_merge_group_gets_a_status_and_no_comment(repo, jobs, github, model):
    repo.change(BASE, BREAK)

    run = jobs.run(
        "merge_group", merge_group_event(jobs.head, repo.git("rev-parse", "main")), "change", status="true"
    )

    assert (run.code, github.comments) == (3, [])
    assert [status["state"] for status in github.statuses] == ["pending", "failure"]


def test_a_push_seeds_the_next_pull_requests_baseline(repo, jobs, model, tmp_path):
    before, after = repo.commit(BASE), repo.commit({SKILL: skill(shell="echo hello there")})
    jobs.inputs = {"cache": tmp_path / "cache"}

    assert jobs.run("push", push_event(before, after), status="true").result["attempts"] == 1
    assert {status["context"] for status in jobs.github.statuses} == {"caliper-ci/head"}

    repo.change({}, {SKILL: skill(shell="echo hello again")})
    result = jobs.pull_request().result
    assert (result["attempts"], result["saved_attempts"]) == (1, 1)


@pytest.mark.parametrize("name", ["schedule", "workflow_dispatch"])
def test_a_run_of_all_skills_shows_drift_and_replays_nothing(repo, jobs, model, tmp_path, name):
    repo.commit(BASE)
    jobs.inputs = {"cache": tmp_path / "cache"}
    assert jobs.run(name, {}).code == 0

    model.flakiness = 1.0
    drifted = jobs.run(name, {})

    assert (drifted.code, drifted.result["attempts"]) == (3, 2)


def test_any_other_event_is_bad_input(repo, jobs):
    repo.commit(BASE)

    run = jobs.run("pull_request_target", {})

    assert (run.code, "does not run on" in run.summary) == (1, True)


def test_a_job_matrix_gives_one_comment_and_a_missing_shard_exits_2(repo, jobs, github, model, tmp_path):
    repo.change(BASE, BREAK | {"wave/SKILL.md": skill("wave", "echo hello there")})
    jobs.inputs = {"status": "true"}

    shards = json.loads(jobs.pull_request(shards=8).outputs["shards"])
    runs = [
        jobs.pull_request(shard=shard, out=tmp_path / "results" / str(n)) for n, shard in enumerate(shards)
    ]
    assert ([run.code for run in runs], github.comments, jobs.status) == ([0, 0], [], "pending")

    merged = jobs.pull_request(merge=tmp_path / "results")
    assert (merged.code, merged.result["attempts"], jobs.status) == (
        3,
        sum(r.result["attempts"] for r in runs),
        "failure",
    )

    shutil.rmtree(tmp_path / "results/1")
    assert jobs.pull_request(merge=tmp_path / "results").code == 2
    assert "Missing the result of shard 2" in jobs.report


def test_a_job_matrix_with_nothing_to_run_passes(repo, jobs, tmp_path):
    repo.change(BASE, {"README.md": ""})

    assert jobs.pull_request(shards=8).outputs["shards"] == "[]"
    assert (jobs.pull_request(merge=tmp_path / "absent", status="true").code, jobs.status) == (0, "success")
