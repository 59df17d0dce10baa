"""The `edited` event: a new base is measured, and a new title leaves the check as it was."""

import pytest

from caliper_ci.bot import edits
from caliper_ci.bot.bot import Bot
from caliper_ci.bot.step import Step
from caliper_ci.bot.thread import STATE_LINE, State, read_state
from caliper_ci.errors import CannotMeasure
from caliper_ci.github.client import Api
from tests.support.github_fake import NUMBER, REPOSITORY, workflow_run_event
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec

BASE = {SKILL: skill(), SPEC: spec(), CONFIG: "k: 1\nthresholds: {min_success: 1}"}
BREAK, HARMLESS = {SKILL: skill(shell="echo goodbye")}, {SKILL: skill(shell="echo hello there")}
TITLE = {"title": {"from": "An old title"}}
NEW_BASE = {"base": {"ref": {"from": "parent"}}}
FORK = {"head_repository": "contributor/fork"}


def stack(repo, jobs, parent, head):
    """A pull request into `parent`, which is a branch off `main`."""
    repo.change(BASE, parent)
    repo.git("branch", "parent")
    repo.commit(head)
    jobs.pull = {"base_branch": "parent"}


def retarget(jobs, **options):
    jobs.github.merge_bases[jobs.repo.git("rev-parse", "main"), jobs.head] = jobs.repo.git(
        "rev-parse", "main"
    )
    jobs.pull["base_branch"] = "main"
    return jobs.edit(NEW_BASE, **options)


def writes(github):
    return [request for request in github.requests if request.method != "GET" and "/repos/" in request.path]


def forbid_runs(github, run_id):
    """As in a private repository whose workflow lacks `actions: read`."""
    github.fail(403, path=f"/api/v3/repos/{REPOSITORY}/actions/runs/{run_id}")


@pytest.mark.parametrize("check_out", [f"refs/pull/{NUMBER}/merge", "old-merge"])
def test_a_new_base_brings_the_parents_break_even_if_the_merge_is_the_old_one(repo, jobs, model, check_out):
    stack(repo, jobs, BREAK, {"README.md": "hello"})
    jobs.inputs = {"status": "true"}
    assert (jobs.pull_request().code, jobs.status) == (0, "success")
    repo.git("branch", "old-merge", f"refs/pull/{NUMBER}/merge")

    run = retarget(jobs, check_out=check_out)

    assert (run.code, jobs.status, run.result["setup"]["base"]) == (
        3,
        "failure",
        repo.git("rev-parse", "main"),
    )


def test_an_old_merge_on_an_ancestor_of_the_new_base_is_not_used_either(repo, jobs, github):
    stack(repo, jobs, BREAK, {"README.md": "hello"})
    jobs.pull = {}
    jobs.publish()
    repo.git("branch", "old-merge", f"refs/pull/{NUMBER}/merge")
    main, parent = repo.git("rev-parse", "main", "parent").split()
    github.merge_bases.update({(main, parent): main, (parent, main): main, (parent, jobs.head): parent})
    jobs.pull = {"base_branch": "parent"}

    run = jobs.edit(NEW_BASE, "old-merge")

    assert (run.outputs["verdict"], run.result["setup"]["base"]) == ("nothing_to_run", parent)


def test_a_merge_stands_when_its_base_has_moved_on_since(repo, jobs, github):
    repo.change(BASE, {"README.md": "hello"})
    first = repo.git("rev-parse", "main")
    repo.git("switch", "main")
    merged_onto = repo.commit({"a.txt": ""})
    jobs.publish()
    repo.git("branch", "old-merge", f"refs/pull/{NUMBER}/merge")
    repo.git("switch", "main")
    tip = repo.commit({"b.txt": ""})
    github.merge_bases.update({(merged_onto, tip): merged_onto, (first, merged_onto): first})

    assert jobs.pull_request("old-merge").result["setup"]["base"] == merged_onto


def test_a_forks_verdict_and_acceptance_do_not_follow_it_to_a_new_base(repo, jobs):
    stack(repo, jobs, BREAK, {SKILL: skill(shell="echo goodbye again")})
    jobs.pull |= FORK
    jobs.inputs = {"status": "true"}
    completed = workflow_run_event(jobs.head, **FORK)
    jobs.publish()
    jobs.run("workflow_run", completed)
    jobs.comment("/caliper accept only a word more")
    jobs.run("workflow_run", completed)
    assert jobs.status == "success"

    jobs.pull["base_branch"] = "main"
    jobs.comment("/caliper accept of a report on the old base")
    jobs.run("workflow_run", completed)
    assert jobs.status == "pending"

    jobs.comment("/caliper accept all of it")
    assert jobs.status == "success"


@pytest.mark.parametrize(("change", "flakiness", "code"), [(HARMLESS, 0, 0), (BREAK, 0, 3), (HARMLESS, 1, 3)])
def test_a_new_title_repeats_the_verdict_with_no_attempt_and_no_write(
    repo, jobs, github, model, change, flakiness, code
):
    repo.change(BASE, change)
    jobs.inputs, model.flakiness = {"status": "true"}, flakiness
    first = jobs.pull_request()
    model.flakiness, written = 0, writes(github)

    for changes in (TITLE, {"body": {"from": ""}}):
        run = jobs.edit(changes)
        assert (run.code, run.outputs["verdict"], run.outputs["attempts"]) == (
            code,
            first.outputs["verdict"],
            "0",
        )
        assert (writes(github), run.transcripts(), "measures nothing" in run.summary) == (written, [], True)


@pytest.mark.parametrize("can_list_runs", [True, False])
@pytest.mark.parametrize("flaw", ["forged", "another head", "another base", "deleted"])
def test_a_comment_that_is_not_ours_for_this_head_and_base_is_no_verdict(
    repo, jobs, github, flaw, can_list_runs
):
    repo.change(BASE, BREAK)
    head = "1" * 40 if flaw == "another head" else jobs.head
    line = State(
        head=head, base_branch="parent" if flaw == "another base" else "main", verdict="passed"
    ).line()
    if flaw != "deleted":
        github.add_comment(
            f"<!-- caliper-ci -->{line}", login="contributor" if flaw == "forged" else github.login
        )
    if not can_list_runs:
        forbid_runs(github, 100)

    run = jobs.edit(TITLE, status="true")

    assert (run.code, run.outputs["attempts"], writes(github)) == (2, "0", [])
    assert "Re-run all jobs" in run.summary


def test_running_that_job_again_measures(repo, jobs, env, model):
    repo.change(BASE, BREAK)
    env["GITHUB_RUN_ATTEMPT"] = "2"

    assert jobs.edit(TITLE).code == 3


def test_without_leave_to_list_runs_the_comment_still_gives_each_comment_id_its_verdict(
    repo, jobs, github, model
):
    repo.change(BASE, HARMLESS)
    jobs.pull_request(comment_id="good")
    jobs.pull_request(comment_id="bad", min_success="lots")

    for run_id, name, code in [(200, "good", 0), (201, "bad", 1), (202, "new", 2)]:
        forbid_runs(github, run_id)
        run = jobs.edit(TITLE, run_id=run_id, comment_id=name)
        assert (run.code, "`actions: read`" in run.stdout) == (code, True)


def test_a_verdict_too_large_for_the_comment_to_keep_is_repeated_too(repo, jobs, github, model):
    repo.change(BASE, BREAK)
    jobs.pull_request()
    line = State(**{**vars(read_state(jobs.report)), "result": None}).line()
    github.comments[0]["body"] = STATE_LINE.sub(line, jobs.report)

    assert jobs.edit(TITLE).code == 3


@pytest.mark.parametrize(("conclusion", "code"), [("success", 0), ("failure", 2), ("cancelled", 2)])
def test_where_no_comment_could_be_posted_the_job_ends_as_it_last_did(repo, jobs, github, conclusion, code):
    repo.change(BASE, HARMLESS)
    github.start_run(1, jobs.head)
    github.end_run(1, conclusion)
    github.runs[1]["conclusion"] = "failure"  # another job of that workflow failed
    github.jobs[1].insert(0, {"name": "Lint", "conclusion": "failure"})
    github.start_run(2, jobs.head, workflow_id=2)
    github.start_run(3, "1" * 40)

    assert jobs.edit(TITLE).code == code


def test_an_earlier_pass_does_not_hide_a_later_run_that_was_cancelled(repo, jobs, github, model):
    repo.change(BASE, HARMLESS)
    assert jobs.pull_request(run_id=1).code == 0
    github.start_run(2, jobs.head)
    github.end_run(2, "cancelled")

    assert jobs.edit(TITLE).code == 2


@pytest.mark.parametrize(
    ("pull", "change", "inputs", "code"),
    [
        ({}, {"README.md": ""}, {}, 0),
        ({}, BREAK, {}, 2),  # there is no key
        ({"draft": True}, BREAK, {"hold_drafts": "true"}, 0),
        (FORK, {"README.md": ""}, {}, 0),
        (FORK, {SPEC: "["}, {}, 1),
        (FORK, BREAK, {}, 2),
        (FORK, BREAK, {"status": "true"}, 0),
    ],
)
def test_a_run_that_measured_nothing_ends_the_same_way_again(repo, jobs, github, pull, change, inputs, code):
    repo.change(BASE, change)
    jobs.pull, jobs.inputs, github.read_only = pull, inputs, pull == FORK

    assert (jobs.pull_request().code, jobs.edit(TITLE).code) == (code, code)


def test_a_drafts_pass_is_no_verdict_once_it_is_ready(repo, jobs, github):
    repo.change(BASE, BREAK)
    jobs.pull, jobs.inputs = {"draft": True}, {"hold_drafts": "true"}
    jobs.pull_request()
    jobs.pull = {}
    forbid_runs(github, 200)

    assert jobs.edit(TITLE, run_id=200).code == 2


def test_a_sharded_workflow_starts_no_shard_and_its_last_job_repeats_the_verdict(repo, jobs, model, tmp_path):
    repo.change(BASE, BREAK)
    assert jobs.edit(TITLE, shards=8).outputs["shards"] == "[]"
    jobs.pull_request()

    plan, merged = jobs.edit(TITLE, shards=8), jobs.edit(TITLE, merge=tmp_path / "absent")

    assert (plan.code, plan.outputs["shards"], merged.code) == (0, "[]", 3)


def waiting_bot(github, sleep):
    step = Step({"GITHUB_RUN_ID": "2", "RUNNER_NAME": "runner 2"})
    step.api = Api(github.url, "t", REPOSITORY, sleep)
    for run_id in (1, 2, 3):
        github.start_run(run_id, "a" * 40)
    return Bot(step, run=None, emit=print)


def test_it_waits_for_earlier_runs_and_never_for_later_ones(github):
    naps = []

    def sleep(seconds):
        naps.append(seconds)
        if len(naps) == 3:
            github.end_run(1, "failure")

    assert (edits._wait_for_last_job(waiting_bot(github, sleep)), len(naps)) == ("failure", 3)


@pytest.mark.slow
def test_it_gives_up_the_runner_that_a_queued_run_may_need(github):
    bot = waiting_bot(github, lambda seconds: None)
    github.runs[1]["status"] = "queued"

    with pytest.raises(CannotMeasure, match="has not started"):
        edits._wait_for_last_job(bot)
