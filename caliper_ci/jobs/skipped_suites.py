"""Suites that need not run: a maintainer accepted them, or their earlier verdict stands.

A `rerun` command cannot write the cache, so its verdict is kept in the comment, with a fingerprint of all
that it depends on.
"""

from collections.abc import Mapping
from dataclasses import replace

from caliper_ci.changes.fingerprint import digest, skills_key, suite_key, task_key
from caliper_ci.errors import BadInput, Problem
from caliper_ci.jobs.job import Job
from caliper_ci.measure.conditions import conditions_keys
from caliper_ci.report.notes import RERUN_STANDS
from caliper_ci.results.changed_skills import Acceptance
from caliper_ci.results.result import Result, SuiteResult, ThresholdState
from caliper_ci.stages import Plan, PlannedSuite, Settled

SuiteId = tuple[str, str]
"""A suite's key and its engine."""
OPEN_STATES = (ThresholdState.MISSED, ThresholdState.UNMEASURED, ThresholdState.WARNED)


def without_settled_suites(plan: Plan, job: Job, environ: Mapping[str, str]) -> Plan:
    """The plan, with the suites that need not run moved to `settled`."""
    _refuse_unknown_skill(plan, job)
    previous = job.history.previous
    earlier_results = {(suite.key, suite.model): suite for suite in previous.suites} if previous else {}
    rerun_stands = _reruns_that_stand(plan, job, environ)
    is_same_commit = previous is not None and previous.setup.head == plan.origin.head

    to_run, settled, results = [], [], []
    for planned in plan.suites:
        key, model = _id_of(planned)
        earlier = earlier_results.get((key, model))
        is_left_alone = is_same_commit and job.rerun is not None and not job.rerun.covers(planned.skill)
        may_stand = is_left_alone or (key, model) in rerun_stands
        if acceptance := job.history.acceptances.get(key):
            results.append(_accepted(earlier or _never_run(planned), acceptance))
        elif may_stand and previous and earlier and _is_final(earlier, previous):
            results.append(earlier)
        else:
            to_run.append(planned)
            continue
        settled.append(planned)

    notes = plan.notes
    if not job.fresh and any(_id_of(planned) in rerun_stands for planned in settled):
        notes += (RERUN_STANDS,)
    setup = previous.setup if previous and any(suite.tasks for suite in results) else None
    standing = previous if any(not suite.accepted for suite in results) else None
    not_to_run = Settled(tuple(settled), tuple(results), setup, standing)
    return replace(plan, suites=tuple(to_run), settled=not_to_run, notes=notes)


def with_fingerprints(plan: Plan, environ: Mapping[str, str]) -> Plan:
    known = _fingerprints(plan, environ)
    suites = [replace(planned, fingerprint=known.get(_id_of(planned), "")) for planned in plan.suites]
    return replace(plan, suites=tuple(suites))


def _id_of(planned: PlannedSuite) -> SuiteId:
    return suite_key(planned), str(planned.engine)


def _refuse_unknown_skill(plan: Plan, job: Job) -> None:
    skills = sorted({planned.skill for planned in plan.suites})
    if job.rerun and job.rerun.skill and job.rerun.skill not in skills:
        cause = f"This change runs no skill called '{job.rerun.skill}'."
        raise BadInput(Problem(cause, f"Name one of: {', '.join(skills)}."))


def _fingerprints(plan: Plan, environ: Mapping[str, str]) -> dict[SuiteId, str]:
    """A suite with skills from other repositories has none, since those can move."""
    config = plan.config.model_dump(mode="json")
    found = {}
    for planned, conditions in zip(plan.suites, conditions_keys(plan, environ), strict=True):
        if not planned.suite.git_skills:
            tasks = [task_key(planned, task) for task in planned.suite.tasks]
            suite_id = _id_of(planned)
            found[suite_id] = digest(suite_id, skills_key(planned.base), tasks, conditions, config)[:24]
    return found


def _reruns_that_stand(plan: Plan, job: Job, environ: Mapping[str, str]) -> set[SuiteId]:
    """The suites that a `rerun` command measured, and whose fingerprints are still the same."""
    # The jobs of a sharded run have different variables, and have to agree on the plan.
    if job.history.previous is None or job.hold or any(job.sharding):
        return set()
    candidates = [suite for suite in job.history.previous.suites if suite.fingerprint]
    if job.rerun:
        candidates = [suite for suite in candidates if not job.rerun.covers(suite.skill)]
    if not candidates:
        return set()
    now = _fingerprints(plan, environ)
    return {(s.key, s.model) for s in candidates if now.get((s.key, s.model)) == s.fingerprint}


def _is_final(suite: SuiteResult, previous: Result) -> bool:
    """An acceptance that no longer holds, or a failure to measure, leaves a suite still to run."""
    still_open = (*previous.problems, *previous.unsettled)
    was_measured = bool(suite.tasks) and all(problem.path not in (None, suite.spec) for problem in still_open)
    return was_measured and not suite.accepted


def _never_run(planned: PlannedSuite) -> SuiteResult:
    key, model = _id_of(planned)
    return SuiteResult(
        skill=planned.skill, spec=planned.suite.path, tasks=(), key=key, model=model, reason=planned.reason
    )


def _accepted(suite: SuiteResult, acceptance: Acceptance) -> SuiteResult:
    thresholds = tuple(
        replace(bar, state=ThresholdState.ACCEPTED) if bar.state in OPEN_STATES else bar
        for bar in suite.thresholds
    )
    measured = sum(task.size for task in suite.tasks)
    return replace(suite, accepted=acceptance, thresholds=thresholds, total_tasks=measured)
