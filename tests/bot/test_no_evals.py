"""A skill with no evals, on a pull request."""

from tests.bot.test_forks import FORK, report_for
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec

BROKEN = {SKILL: skill() + "\nThe `` !`command` `` syntax is in [the guide](guide.md).\n"}


def test_a_forks_own_run_loads_the_skill_and_annotates_it_with_no_key(repo, jobs, github, env, model):
    repo.change({SKILL: skill(), SPEC: spec(), CONFIG: GATED}, BROKEN)
    jobs.pull, github.read_only = FORK, True
    del env["ANTHROPIC_API_KEY"]

    run = jobs.pull_request()

    assert (run.code, run.result["attempts"]) == (3, 0)
    assert "This change keeps greet from loading" in run.summary
    assert f"::error file={SKILL},line=10::claude-code cannot load greet." in run.stdout
    assert f"::warning file={SKILL},line=10::This points to guide.md" in run.stdout


def test_a_forks_broken_skill_is_red_until_a_maintainer_accepts_it(repo, jobs, model):
    repo.change({SKILL: skill(), CONFIG: GATED}, BROKEN)
    jobs.pull, jobs.inputs = FORK, {"status": "true"}

    report_for(jobs)
    assert (jobs.status, "cannot load greet" in jobs.report) == ("failure", True)

    jobs.comment("/caliper accept our settings allow it")
    assert (jobs.status, "Accepted by maintainer" in jobs.report) == ("success", True)

    repo.commit({SKILL: BROKEN[SKILL] + "More.\n"})
    report_for(jobs)
    assert jobs.status == "failure"


def test_no_draft_is_paid_for_until_a_maintainer_asks(repo, jobs, model):
    repo.change({SKILL: skill(), CONFIG: "untested: draft"}, {SKILL: skill(shell="true")})
    jobs.pull, jobs.inputs = FORK, {"status": "true"}
    model.reply_to = None

    report_for(jobs)

    assert jobs.status == "success"
    assert "No evals were drafted for greet." in jobs.report
    assert f"`/caliper run {jobs.head}`" in jobs.report


def test_a_regression_on_drafts_is_a_warning_in_every_output(repo, jobs, model):
    repo.change({SKILL: skill(), CONFIG: GATED}, {SKILL: skill(shell="true")})

    run = jobs.pull_request(untested="draft", status="true")

    assert (run.code, jobs.status, run.outputs["regressed"]) == (0, "success", "0")
    assert ("::warning::On greet's drafted evals" in run.stdout, "::error" in run.stdout) == (True, False)
    assert "On drafted evals" in jobs.report
