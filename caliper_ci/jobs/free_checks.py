"""Adds to a plan what can be said of each changed skill with no key."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from caliper_ci.jobs.job import Job
from caliper_ci.measure.loading.check import check_loading
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.results.changed_skills import Load
from caliper_ci.stages import Plan
from caliper_ci.verdict.changed_skills import changed_skill


def with_free_checks(plan: Plan, job: Job, out: Path, world: OutsideWorld) -> Plan:
    reviewed = plan.impact.reviewed
    loads: Sequence[tuple[Load, ...]] = [()] * len(reviewed)
    if reviewed and not plan.impact.errors and _loads_in_this_job(job):
        loads = check_loading(plan, reviewed, plan.our_folders(out), world)
    both = zip(reviewed, loads, strict=True)
    skills = tuple(changed_skill(skill, load, plan, job.history.acceptances) for skill, load in both)
    return replace(plan, changed_skills=skills)


def _loads_in_this_job(job: Job) -> bool:
    """In a sharded run, the first shard loads the skills, and so does the merge, in case no shard ran."""
    if job.sharding.shard:
        return job.sharding.shard.startswith("1/")
    return not job.sharding.split_into
