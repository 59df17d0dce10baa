"""Builds a run's result, once, from its plan and from whatever was found."""

from dataclasses import dataclass, field, replace

from caliper_ci.changes.fingerprint import digest, task_key
from caliper_ci.changes.skill_diff import diffs_by_spec
from caliper_ci.errors import ExpectedError, Problem
from caliper_ci.model import SCRIPTED_MODEL
from caliper_ci.results.lift import Lift, LiftVerdict
from caliper_ci.results.result import Forecast, Provenance, Result, Setup, SuiteResult, Waiting
from caliper_ci.stages import Plan, Spent
from caliper_ci.verdict.exit_code import Hold, decide


@dataclass(frozen=True)
class Findings:
    """What a run adds to its plan. The defaults stand for a run that started no agent."""

    suites: tuple[SuiteResult, ...] = ()
    problems: tuple[Problem, ...] = ()
    unsettled: tuple[Problem, ...] = ()
    stopped_by: ExpectedError | None = None
    held: tuple[Hold, Forecast] | None = None
    lift: Lift | None = None
    spent: Spent = field(default_factory=Spent)
    served_models: tuple[str, ...] = ()
    cli_version: str | None = None
    isolation: str = ""
    read_files: tuple[str, ...] = ()
    unread_files: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    first_notes: tuple[str, ...] = ()
    """These go before the plan's notes."""
    notes: tuple[str, ...] = ()


def build_result(plan: Plan, found: Findings) -> Result:
    impact, origin, spent = plan.impact, plan.origin, found.spent
    suites = found.suites
    if plan.settled.results and not plan.shard:  # the merge adds them to its shards' suites
        suites = tuple(sorted((*suites, *plan.settled.results), key=lambda suite: suite.spec))
    if plan.settled.standing and not plan.suites:
        earlier = plan.settled.standing
        found = replace(
            found, read_files=earlier.read_files, unread_files=earlier.unread_files, cautions=earlier.cautions
        )
    lift = found.lift
    if origin.lift and lift is None:
        lift = Lift(verdict=LiftVerdict.INCONCLUSIVE, subject=origin.lift.subject)
    skills = plan.changed_skills
    cautions = tuple(dict.fromkeys((*plan.cautions, *found.cautions)))
    hold, waiting = None, None
    warnings = (*(warning for skill in skills for warning in skill.warnings), *impact.warnings)
    if found.held:
        hold, forecast = found.held
        waiting = Waiting(why=hold.why, command=hold.command, plan=forecast)
        # A held run stays one, so that a maintainer can still accept what cannot be measured.
        warnings += forecast.problems
    verdict, exit_code = decide(
        suites, found.problems, stopped_by=found.stopped_by, hold=hold, lift=lift, skills=skills
    )
    return Result(
        exit_code=exit_code,
        verdict=verdict,
        attempts=spent.attempts,
        cost=spent.dollars,
        tokens=spent.tokens,
        cost_is_estimate=spent.is_estimate,
        seconds=spent.seconds,
        saved_attempts=spent.saved_attempts,
        saved_cost=spent.saved_dollars,
        suites=suites,
        changed_skills=skills,
        setup=_setup(plan, found),
        untested=impact.untested,
        deleted=impact.deleted,
        inert=impact.inert,
        removed_suites=impact.removed_suites,
        config_changes=origin.config_changes,
        skipped=impact.skipped,
        unused=unused_parts(plan),
        other_tools=dict(impact.other_tools),
        unread_files=found.unread_files,
        read_files=found.read_files,
        faults=dict(spent.faults),
        problems=found.problems,
        warnings=warnings,
        notes=(*found.first_notes, *plan.notes, *cautions, *found.notes),
        cautions=cautions,
        unsettled=found.unsettled,
        waiting=waiting,
        shard=plan.shard.shard if plan.shard else None,
        lift=lift,
        versus=origin.versus,
        comment_template=origin.comment_template,
        provenance=provenance(plan),
        diffs=diffs_by_spec(plan.suites) if found.suites else {},
    )


def unused_parts(plan: Plan) -> tuple[Problem, ...]:
    """What the plan's eval files hold and no task uses. A file that runs on several engines counts once."""
    suites = (
        planned.suite for planned in (*plan.suites, *plan.settled.planned) if not planned.has_the_bases_tasks
    )
    return tuple(dict.fromkeys([*plan.impact.unused, *(each for suite in suites for each in suite.unused)]))


def _setup(plan: Plan, found: Findings) -> Setup:
    base, head = plan.origin.base or "", plan.origin.head
    if plan.settled.setup and not plan.suites:  # all that the result shows was measured by an earlier run
        return replace(plan.settled.setup, base=base, head=head)
    return Setup(
        base=base,
        head=head,
        model=", ".join(map(str, plan.engines)),
        judge_model=str(plan.judge),
        served_models=found.served_models,
        cli_version=found.cli_version,
        isolation=found.isolation,
        scripted=plan.rehearse or SCRIPTED_MODEL in found.served_models,
    )


def provenance(plan: Plan) -> Provenance:
    """The hashes and settings that tie a result to what was measured."""
    protocol: dict[str, str] = {}
    skills: dict[str, dict[str, str]] = {}
    for planned in (*plan.suites, *plan.settled.planned):
        name = planned.suite.path
        if planned.has_the_bases_tasks:
            name += " (removed)" if planned.has_removed_tasks else " (protected)"
        protocol[name] = digest([task_key(planned, task) for task in planned.suite.tasks])
        for arm in planned.arm_names:
            hashes = skills.setdefault(arm, {})
            for skill in planned.skills_of(arm):
                if skill.folder not in hashes:
                    hashes[skill.folder] = digest(skill.files)
    return Provenance(protocol, skills, plan.config.model_dump(mode="json"))
