"""One suite's part of the result, and what in it could not be measured."""

from collections.abc import Iterator

from caliper_ci.changes.arms import size_notes
from caliper_ci.changes.fingerprint import suite_key
from caliper_ci.changes.impact import PlannedSuite
from caliper_ci.errors import Problem
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.gate.trends import increase, seconds, tokens
from caliper_ci.model import BASE, HEAD
from caliper_ci.prepare.planner import Prepared
from caliper_ci.report.problems import described, fix_for
from caliper_ci.results.result import SuiteResult, TaskResult, ThresholdState
from caliper_ci.verdict import task_result as summary
from caliper_ci.verdict.blind import blind_comparison
from caliper_ci.verdict.diagnosis import diagnose
from caliper_ci.verdict.thresholds import check_thresholds

PATHS_ADVICE = "Have each task read a file that the skill's `paths` matches, or set `load: explicit`."


def suite_result(prepared: Prepared, planned: PlannedSuite, gate: SuiteGate, stopped: bool) -> SuiteResult:
    """A task that the budget left out is not listed. One that a stop cut off is, as unmeasured."""
    listed = [i for i, log in enumerate(gate.logs) if log.screening or log.void or (stopped and log.planned)]
    head = summary.screening_rates(gate, HEAD, planned.folder)
    base = summary.screening_rates(gate, BASE, planned.folder) if gate.compared else None
    known = base and base.success is not None and head.success is not None
    # A probe may be cut short, so its tokens and time say little.
    screening = [log.screening for log in gate.logs if log.task.checks]
    result = SuiteResult(
        skill=planned.skill,
        spec=planned.suite.path,
        tasks=tuple(_task_result(prepared, planned, gate, index) for index in listed),
        reason=planned.reason,
        format=planned.suite.format,
        model=str(prepared.engine_of(planned)),
        key=suite_key(planned),
        baseline=planned.baseline,
        regressed=gate.losses.flagged,
        improved=bool(gate.gains and gate.gains.flagged),
        evidence=round(gate.losses.e_value(), 2) if gate.compared else None,
        base=base,
        head=head,
        delta=round((head.success or 0) - (base.success or 0), 6) if base and known else None,
        lift=summary.lift_over(gate, planned.arm_without_skill),
        token_increase=increase(screening, tokens),
        wall_increase=increase(screening, seconds),
        total_tasks=len(gate.logs),
        removed_tasks=tuple(task.name for task in planned.removed_tasks),
        blind=blind_comparison(prepared, planned, gate),
        checks_first=planned.suite.checks_first,
        notes=(*planned.suite.notes, *size_notes(planned.head), *_not_offered(prepared, planned, gate)),
    )
    thresholds = check_thresholds(prepared.config.thresholds_for(planned.configured_as), result, gate)
    # Of a suite that sampling left out, only a task that must pass is missed.
    kept = tuple(bar for bar in thresholds if result.tasks or bar.name == "must_pass")
    return result.model_copy(update={"thresholds": kept})


def _task_result(prepared: Prepared, planned: PlannedSuite, gate: SuiteGate, index: int) -> TaskResult:
    result = summary.task_result(gate, index, planned.baseline, planned.suite)
    diagnosis = diagnose(prepared, planned, gate.logs[index], result.checks)
    return result.model_copy(update={"edit": planned.task_edits.get(result.name), "diagnosis": diagnosis})


def _not_offered(prepared: Prepared, planned: PlannedSuite, gate: SuiteGate) -> Iterator[str]:
    attempts = [pair[HEAD] for log in gate.logs for pair in log.screening]
    for skill in planned.head:
        if attempts and all(skill.folder in attempt.not_found for attempt in attempts):
            agent = prepared.engine_of(planned).backend
            if skill.needs_paths:
                yield f"{agent} never offered {skill.name}, since it has `paths`. {PATHS_ADVICE}"
            else:
                yield f"{agent} would not load the head's {skill.name}. Check its front matter."


def measuring_problems(planned: PlannedSuite, gate: SuiteGate, result: SuiteResult) -> Iterator[Problem]:
    """An outage must read neither as a regression nor as a pass, so each of these means exit 2."""
    path = planned.suite.path
    outages = [(log, fault) for log in gate.logs if (fault := log.outage)]
    for log, fault in outages:
        yield Problem(f"'{log.task.name}' met {described(fault)}.", fix_for(fault), path, log.task.line)
    for log in gate.logs:
        attempts = (attempt for pair in log.pairs for attempt in pair.values())
        if broken := next((attempt.cleanup_fault for attempt in attempts if attempt.cleanup_fault), None):
            cause = f"In '{log.task.name}', {broken.detail.rstrip('.')}."
            yield Problem(cause, "Mend the hook.", path, log.task.line)
    run = [log for log in gate.logs if log.screening or log.void]
    # A skill that never loads leaves a change untested, but that is a finding about its lift.
    should_load = bool(planned.head) and not gate.proves_lift
    reasons = [reason for log in run if (reason := summary.why_unmeasured(log, should_load))]
    if not outages and 2 * len(reasons) > len(run) and not result.regressed:
        cause = f"{len(reasons)} of {len(run)} tasks could not be measured: {reasons[0]}."
        if "timed out" in reasons[0]:
            fix = "Raise `timeout`."
        elif planned.head and planned.head[0].needs_paths:
            fix = PATHS_ADVICE
        else:
            fix = "Make the prompts fit the skill's description."
        yield Problem(cause, fix, path)
    elif not outages:
        for threshold in result.thresholds:
            if threshold.state is ThresholdState.UNMEASURED:
                cause = f"`{threshold.name}` could not be measured: {threshold.note}."
                yield Problem(cause, "Raise the budget, or remove the threshold for this skill.", path)
