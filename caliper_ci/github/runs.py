"""A workflow's runs, and how their jobs ended."""

from datetime import datetime
from typing import NamedTuple

from github.Repository import Repository

from caliper_ci.github.client import Api

_PERMISSION = "actions: read"


class Run(NamedTuple):
    id: int
    status: str
    conclusion: str | None
    started: datetime
    """When its latest attempt began."""


def earlier_runs(api: Api, run_id: int) -> list[Run]:
    """The runs that the same workflow began before this one, for the same event, branch and commit."""

    def work(repo: Repository) -> list[Run]:
        own = repo.get_workflow_run(run_id)
        workflow = repo.get_workflow(own.workflow_id)
        runs = workflow.get_runs(event=own.event, branch=own.head_branch, head_sha=own.head_sha)
        return [Run(r.id, r.status, r.conclusion, r.run_started_at) for r in runs if r.id < run_id]

    return api.call(work, doing="list this workflow's runs", permission=_PERMISSION)


def conclusion_of_same_job(api: Api, earlier: Run, run_id: int, runner: str) -> str | None:
    """How the job that `runner` has in hand ended in an `earlier` run; or that run, if it had no such job."""

    def work(repo: Repository) -> str | None:
        # A step is told its job's id in the workflow file, and the API knows only the name that is shown.
        own_jobs = repo.get_workflow_run(run_id).jobs()
        names = {job.name for job in own_jobs if job.runner_name == runner and job.status != "completed"}
        for job in repo.get_workflow_run(earlier.id).jobs():
            if job.name in names:
                return job.conclusion
        return earlier.conclusion

    return api.call(work, doing="list a run's jobs", permission=_PERMISSION)
