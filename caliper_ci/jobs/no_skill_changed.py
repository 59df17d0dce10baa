"""The first step of every comparison: most pull requests are far from every skill, and need no plan."""

from caliper_ci.errors import ExpectedError
from caliper_ci.jobs.job import Job
from caliper_ci.prepare.unrelated_change import unrelated_commits
from caliper_ci.results.result import Result, Setup
from caliper_ci.verdict.without_a_plan import no_skill_changed


def result_if_no_skill_changed(job: Job) -> Result | None:
    """None leaves the change, or the error that it meets, to the planner."""
    if job.sharding.shard:  # its result has to name the plan
        return None
    try:
        commits = unrelated_commits(job.request)
    except (ExpectedError, OSError):
        return None
    if commits is None:
        return None
    setup = Setup(base=commits.base, head=commits.head, scripted=job.request.rehearse)
    return no_skill_changed(setup, job.notes)
