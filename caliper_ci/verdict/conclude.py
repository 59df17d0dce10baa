"""From a measurement, or the lack of one, to the result and its exit code."""

from collections.abc import Iterator, Sequence

from caliper_ci.agents.caveats import caveats, crowded_listing, hidden_descriptions, untried
from caliper_ci.errors import Cancelled, CannotMeasure, ExpectedError, Problem
from caliper_ci.faults import Fault
from caliper_ci.measure.judge_trial import is_unproven, trial_problems
from caliper_ci.measure.measure import Measurement
from caliper_ci.measure.spend import Spend
from caliper_ci.model import SCRIPTED_MODEL, Attempt
from caliper_ci.prepare.planner import Prepared
from caliper_ci.report.notes import network_notes
from caliper_ci.report.problems import stop_problem
from caliper_ci.results.result import Cause, Result, SuiteResult
from caliper_ci.text.redact import listed
from caliper_ci.verdict.coverage import changed_files_read, half_tested
from caliper_ci.verdict.exit_code import (
    ended_by,
    machine_problem,
    measured_verdict,
    unknown_task_problems,
    unmeasured_result,
)
from caliper_ci.verdict.held_out import with_totals_only
from caliper_ci.verdict.lift import with_lift
from caliper_ci.verdict.suite_result import measuring_problems, suite_result

ABOUT_LOADING = (Cause.DESCRIPTION, Cause.NEIGHBOUR, Cause.OVER_TRIGGERS)


def conclude(prepared: Prepared, measurement: Measurement, cancelled: bool) -> Result:
    result = _gated(prepared, measurement, cancelled)
    if prepared.request.lift:
        result = with_lift(result, prepared, measurement)
    return with_totals_only(result, prepared)


def _gated(prepared: Prepared, measurement: Measurement, cancelled: bool) -> Result:
    stop = _why_it_stopped(prepared, measurement.spend, cancelled)
    gated = list(zip(prepared.plan.suites, measurement.gates, strict=True))
    suites = [
        suite_result(prepared, planned, gate, stop is not None).model_copy(
            update={"judge_unproven": is_unproven(measurement.judge_trial, gate)}
        )
        for planned, gate in gated
    ]
    result = unmeasured_result(prepared).model_copy(update={"suites": tuple(suites)})
    result = _with_facts(result, prepared, measurement)
    if stop:
        return ended_by(stop, result)
    problems = [
        p
        for (planned, gate), suite in zip(gated, suites, strict=True)
        for p in measuring_problems(planned, gate, suite)
    ]
    problems += unknown_task_problems(prepared)
    problems += trial_problems(measurement.judge_trial, measurement.gates)
    if not any(suite.tasks for suite in suites):
        problems.append(Problem("The budget allows no pair of attempts.", "Raise `max_attempts`."))
    unsettled = tuple(_unsettled(prepared, measurement))
    return measured_verdict(result.model_copy(update={"problems": tuple(problems), "unsettled": unsettled}))


def _why_it_stopped(prepared: Prepared, spend: Spend, cancelled: bool) -> ExpectedError | None:
    cause = spend.stopped_by
    if cancelled:
        return Cancelled()
    if cause is None or isinstance(cause, ExpectedError):
        return cause
    return CannotMeasure(
        stop_problem(cause, prepared.key_variables) if isinstance(cause, Fault) else machine_problem(cause)
    )


def _with_facts(result: Result, prepared: Prepared, measurement: Measurement) -> Result:
    spend, attempts = measurement.spend, list(_attempts(measurement))
    served = sorted({model for a in attempts if a.usable for model in (a.model, *a.subagent_models) if model})
    versions = dict.fromkeys(attempt.cli_version for attempt in attempts if attempt.cli_version)
    read = changed_files_read(prepared.plan.suites, measurement.gates)
    setup = {
        "served_models": tuple(served),
        "cli_version": ", ".join(versions) or None,
        "isolation": measurement.isolation,
        "scripted": result.setup.scripted or SCRIPTED_MODEL in served,
    }
    return result.model_copy(
        update={
            "attempts": spend.attempts,
            "cost": None if spend.dollars is None else round(spend.dollars, 4),
            "saved_attempts": spend.saved.attempts,
            "saved_cost": None if spend.saved.dollars is None else round(spend.saved.dollars, 4),
            "seconds": round(spend.seconds, 1),
            "setup": result.setup.model_copy(update=setup),
            "faults": {str(kind): count for kind, count in spend.faults.items()},
            "read_files": tuple(path for path, seen in read.items() if seen),
            "unread_files": tuple(path for path, seen in read.items() if not seen),
            "notes": (
                *network_notes(attempts, prepared.config, from_a_stranger=prepared.request.from_a_stranger),
                *result.notes,
                *measurement.notes,
                *dict.fromkeys(half_tested(prepared.plan.suites, measurement.gates)),
                *_unseen_notes(measurement),
                *_caveats(prepared, result.suites),
                *_budget_notes(prepared, measurement),
            ),
        }
    )


def _caveats(prepared: Prepared, suites: Sequence[SuiteResult]) -> list[str]:
    found = [note for engine in prepared.engines for note in caveats(engine)]
    found += untried([prepared.judge.backend])
    for planned, suite in zip(prepared.plan.suites, suites, strict=True):
        engine = prepared.engine_of(planned)
        found += crowded_listing(engine, [skill.description for skill in planned.head])
        for change in planned.changes:
            found += caveats(engine, *change.descriptions)
        if any(task.diagnosis and task.diagnosis.cause in ABOUT_LOADING for task in suite.tasks):
            found += hidden_descriptions(engine)
    return list(dict.fromkeys(found))


def _attempts(measurement: Measurement) -> Iterator[Attempt]:
    for log in (log for gate in measurement.gates for log in gate.logs):
        for pair in (*log.pairs, *log.void):
            yield from pair.values()


def _unseen_notes(measurement: Measurement) -> Iterator[str]:
    """A break in what the judge never saw would pass for no change."""
    unseen = list(dict.fromkeys(name for attempt in _attempts(measurement) for name in attempt.unseen))
    if unseen:
        yield (
            f"Evidence was cut to fit or could not be shown, so the judge did not see all of: "
            f"{listed(unseen)}. An `assert` can check such output whole."
        )


def _unsettled(prepared: Prepared, measurement: Measurement) -> Iterator[Problem]:
    limit = measurement.spend.limit_reached
    for planned, gate in zip(prepared.plan.suites, measurement.gates, strict=True):
        if prepared.config.thresholds_for(planned.configured_as).regressions == "fail":
            for index in gate.open_suspects():
                task = gate.logs[index].task
                ended = "the budget ran out" if limit else "an outage set in"
                cause = f"'{task.name}' looks worse, but {ended} before that was confirmed or cleared."
                settle = f"About {2 * gate.losses.pairs_to_settle(index)} more attempts would settle it"
                fix = f"{settle}: {f'raise `{limit}`' if limit else 'run the check again'}."
                yield Problem(cause, fix, planned.suite.path, task.line)


def _budget_notes(prepared: Prepared, measurement: Measurement) -> Iterator[str]:
    if measurement.k < prepared.config.k:
        yield f"To fit max_attempts ({prepared.config.max_attempts}), k was lowered to {measurement.k}."
    if measurement.spend.limit_reached:
        yield f"The run was cut short by {measurement.spend.limit_reached}."
