"""The third stage: from a measurement to its result."""

from collections.abc import Sequence

from caliper_ci.agents.caveats import caveats, crowded_listing, hidden_descriptions, untried
from caliper_ci.errors import Problem
from caliper_ci.grading.judge import Trial
from caliper_ci.model import BASE, HEAD
from caliper_ci.report import notes, plugin_notes, problems
from caliper_ci.results.result import Cause, Result, SuiteResult
from caliper_ci.stages import Measurement, Plan
from caliper_ci.verdict.build_result import Findings, build_result
from caliper_ci.verdict.coverage import bodies_not_tested, changed_files_read
from caliper_ci.verdict.exit_code import still_matter
from caliper_ci.verdict.lift import calibration_of, judge_lift
from caliper_ci.verdict.plugin_coverage import plugin_errors
from caliper_ci.verdict.power import sights_of_run
from caliper_ci.verdict.suite_result import conclude_suite, judges_verdicts

CAUSES_ABOUT_LOADING = (Cause.DESCRIPTION, Cause.NEIGHBOUR, Cause.OVER_TRIGGERS)


def conclude(measurement: Measurement) -> Result:
    plan = measurement.plan
    with_sights = zip(measurement.suites, sights_of_run(measurement), strict=True)
    concluded = [conclude_suite(measured, measurement, sight) for measured, sight in with_sights]
    suites = tuple(each.result for each in concluded)

    unsettled: list[Problem] = []
    if measurement.stopped_by:
        failures = list(measurement.stopped_by.problems)
    else:
        unsettled = [problem for each in concluded for problem in each.unsettled]
        unsettled += _skills_left_out(measurement, suites)
        failures = [problem for each in concluded for problem in each.problems]
        failures += _problems_of_the_run(measurement, suites)

    lift = None
    if plan.origin.lift and not plan.calibrates:
        lift, failures = judge_lift(measurement, plan.origin.lift.subject, suites, failures, unsettled)
    else:
        failures += still_matter(unsettled, (*suites, *plan.settled.results))
        if plan.origin.lift:
            lift = calibration_of(measurement, plan.origin.lift.subject)

    attempts = list(measurement.attempts())
    served = {model for a in attempts if a.usable for model in (a.model, *a.subagent_models) if model}
    versions = dict.fromkeys(attempt.cli_version for attempt in attempts if attempt.cli_version)
    was_read = changed_files_read(measurement.suites)
    findings = Findings(
        suites=suites,
        problems=tuple(failures),
        unsettled=tuple(unsettled),
        stopped_by=measurement.stopped_by,
        lift=lift,
        spent=measurement.spent,
        served_models=tuple(sorted(served)),
        cli_version=", ".join(versions) or None,
        isolation=measurement.isolation,
        read_files=tuple(path for path in was_read if was_read[path]),
        unread_files=tuple(path for path in was_read if not was_read[path]),
        cautions=tuple(_cautions(measurement)),
        first_notes=tuple(notes.obstacles(attempts, plan.config, from_a_stranger=plan.from_a_stranger)),
        notes=tuple(_notes(measurement, suites)),
    )
    return build_result(plan, findings)


def _problems_of_the_run(measurement: Measurement, suites: Sequence[SuiteResult]) -> list[Problem]:
    found = [problems.unknown_must_pass(name) for name in measurement.plan.impact.unknown_tasks]
    verdicts = [verdict for _, gate in measurement.suites for verdict in judges_verdicts(gate)]
    if verdicts and measurement.judge_trial is Trial.UNREACHED:
        found.append(problems.JUDGE_UNREACHED)
    # A judge that fails everything finds no difference between the arms.
    if verdicts and not any(verdicts) and measurement.judge_trial is Trial.FAILED_A_PASS:
        found.append(problems.JUDGE_FAILS_EVERYTHING)
    if not any(suite.tasks for suite in suites):
        found.append(problems.nothing_afforded(measurement.spent.limit_reached))
    return found


def _skills_left_out(measurement: Measurement, suites: Sequence[SuiteResult]) -> list[Problem]:
    """Green would say that a changed skill was tested, so one that got no attempt cannot be green."""
    changed, tried = {}, set()
    for planned, suite in zip(measurement.plan.suites, suites, strict=True):
        if planned.has_to_run:
            changed[planned.folder] = planned.skill
        if suite.tasks and not suite.removed:
            tried.add(planned.folder)
    names = [name for folder, name in changed.items() if folder not in tried]
    return [problems.skills_left_out(names, measurement.spent.limit_reached)] if names and tried else []


def _cautions(measurement: Measurement) -> list[str]:
    untested = measurement.plan.impact.untested
    unread_bodies = [name for name in bodies_not_tested(measurement.suites) if name not in untested]
    return [
        *notes.judge_doubts(measurement.judge_trial),
        *map(notes.body_not_tested, unread_bodies),
        *notes.unseen_evidence(measurement.attempts()),
        *plugin_notes.failed_parts(*(plugin_errors(measurement.suites, arm) for arm in (BASE, HEAD))),
    ]


def _notes(measurement: Measurement, suites: Sequence[SuiteResult]) -> list[str]:
    plan = measurement.plan
    found = [*measurement.notes, *_agents_caveats(plan, suites)]
    logs = [log for _, gate in measurement.suites for log in gate.logs]
    if limit := measurement.spent.limit_reached:
        short_rounds = [len(log.planned) for log in logs if 0 < len(log.planned) < log.slots]
        found.append(notes.cut_short(plan.config, limit, min(short_rounds, default=None)))
    if plan.calibrates and any(len(log.planned) == 1 for log in logs):
        found.append(notes.RAN_ONCE)
    return found


def _agents_caveats(plan: Plan, suites: Sequence[SuiteResult]) -> list[str]:
    found = [note for engine in plan.engines for note in caveats(engine)]
    found += untried([plan.judge.backend])
    for planned, suite in zip(plan.suites, suites, strict=True):
        found += crowded_listing(planned.engine, [skill.description for skill in planned.head])
        for change in planned.changes:
            found += caveats(planned.engine, *change.descriptions)
        if any(task.diagnosis and task.diagnosis.cause in CAUSES_ABOUT_LOADING for task in suite.tasks):
            found += hidden_descriptions(planned.engine)
    return list(dict.fromkeys(found))
