"""Suites that need not run: those that a maintainer accepted, or that a rerun settled or leaves alone."""

from collections.abc import Mapping
from dataclasses import replace

from caliper_ci.changes.fingerprint import suite_key
from caliper_ci.changes.impact import PlannedSuite
from caliper_ci.errors import BadInput, Problem
from caliper_ci.jobs.reruns import rerun_verdicts_that_stand
from caliper_ci.prepare.planner import Prepared
from caliper_ci.results.result import Acceptance, Result, SuiteResult, ThresholdState
from caliper_ci.verdict.exit_code import measured_verdict, unmeasured_result


def set_aside(prepared: Prepared, environ: Mapping[str, str]) -> tuple[Prepared, Result | None]:
    """What is left to run, and a result for the rest."""
    request, previous = prepared.request, prepared.request.previous
    skills = sorted({planned.skill for planned in prepared.plan.suites})
    if request.only_skill and request.only_skill not in skills:
        cause = f"This change runs no skill called '{request.only_skill}'."
        raise BadInput(Problem(cause, f"Name one of: {', '.join(skills) or '(none)'}."))
    rerun = rerun_verdicts_that_stand(prepared, environ)
    if not (request.acceptances or request.only_skill or rerun):
        return prepared, None
    known = {(suite.key, suite.model): suite for suite in previous.suites} if previous else {}
    same_commit = previous is not None and previous.setup.head == prepared.head
    remaining, standing = [], []
    for planned in prepared.plan.suites:
        key, model = suite_key(planned), str(prepared.engine_of(planned))
        earlier = known.get((key, model))
        left_alone = request.only_skill not in (None, planned.skill) and same_commit
        left_alone |= (key, model) in rerun
        if acceptance := request.acceptances.get(key):
            standing.append(_accepted(earlier or _not_run(planned, key, model), acceptance))
        elif left_alone and previous and earlier and earlier.tasks and _is_settled(earlier, previous):
            standing.append(earlier)
        else:
            remaining.append(planned)
    if not standing:
        return prepared, None
    result = unmeasured_result(prepared).model_copy(update={"suites": tuple(standing)})
    if previous and any(suite.tasks for suite in standing):
        setup = previous.setup.model_copy(update={"base": result.setup.base, "head": result.setup.head})
        result = result.model_copy(update={"setup": setup})
    if not request.fresh and any((suite.key, suite.model) in rerun for suite in standing):
        note = "The verdict of the last `/caliper rerun` stands, since nothing that it measured has changed."
        result = result.model_copy(update={"notes": (*result.notes, note)})
    plan = replace(
        prepared.plan, suites=tuple(remaining), unknown_tasks=prepared.plan.unknown_tasks if remaining else ()
    )
    return replace(prepared, plan=plan, suites_set_aside=len(standing)), measured_verdict(result)


def _is_settled(suite: SuiteResult, previous: Result) -> bool:
    """An acceptance that no longer holds, or a failure to measure, leaves a suite still to run."""
    still_open = (*previous.problems, *previous.unsettled)
    return not suite.accepted and all(problem.path not in (None, suite.spec) for problem in still_open)


def _not_run(planned: PlannedSuite, key: str, model: str) -> SuiteResult:
    return SuiteResult(
        skill=planned.skill, spec=planned.suite.path, tasks=(), key=key, model=model, reason=planned.reason
    )


def _accepted(suite: SuiteResult, acceptance: Acceptance) -> SuiteResult:
    open_states = (ThresholdState.MISSED, ThresholdState.UNMEASURED, ThresholdState.WARNED)
    thresholds = tuple(
        bar.model_copy(update={"state": ThresholdState.ACCEPTED}) if bar.state in open_states else bar
        for bar in suite.thresholds
    )
    update = {
        "accepted": acceptance,
        "thresholds": thresholds,
        "total_tasks": sum(t.size for t in suite.tasks),
    }
    return suite.model_copy(update=update)
