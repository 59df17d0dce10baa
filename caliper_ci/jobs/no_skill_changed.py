"""The first step of every comparison: most pull requests are far from every skill, and need no plan.

Loading the config's and the eval files' schemas would take longer than all the rest of such a run.
"""

from caliper_ci.changes.unrelated import is_unrelated
from caliper_ci.errors import ExpectedError
from caliper_ci.jobs.job import Job
from caliper_ci.prepare.request import Request, TwoCommits
from caliper_ci.repo.git import open_repo
from caliper_ci.results.result import Result, Setup
from caliper_ci.verdict.without_a_plan import no_skill_changed


def result_if_no_skill_changed(job: Job) -> Result | None:
    """None leaves the change, or the error that it meets, to the planner."""
    request, source = job.request, job.request.source
    if not isinstance(source, TwoCommits) or source.specs or request.tasks or request.names_an_engine:
        return None
    if job.sharding.shard:  # its result has to name the plan
        return None
    try:
        setup = _setup_if_unrelated(source, request)
    except (ExpectedError, OSError):
        return None
    return no_skill_changed(setup, job.notes) if setup else None


def _setup_if_unrelated(source: TwoCommits, request: Request) -> Setup | None:
    with open_repo(source.repo, request.remote) as repo:
        tip, base, head = source.resolved(repo)
        if base is None or base != tip:
            return None
        head_tree = repo.tree(head) if head else repo.working_tree()
        if head_tree.withheld or not is_unrelated(repo.tree(base), head_tree):
            return None
    if request.flags:  # this change may be the one that puts a typo in the workflow's inputs
        from caliper_ci.config import Config

        Config().overridden(request.flags)
    return Setup(base=base, head=source.reported_head or head, scripted=request.rehearse)
