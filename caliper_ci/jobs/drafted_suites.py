"""`untested: draft`: once a change's own suites have run, compares its other skills on drafted evals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from caliper_ci.changes.impact import ReviewedSkill
from caliper_ci.errors import BadInput, CannotMeasure, ExitCode
from caliper_ci.jobs.job import Job
from caliper_ci.measure.drafting.for_a_change import Drafted, draft_all
from caliper_ci.measure.gates import budget_for
from caliper_ci.measure.measure import CacheUse, measure
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import TwoCommits
from caliper_ci.report import drafts as messages
from caliper_ci.report.problems import machine_failed
from caliper_ci.results.result import Result
from caliper_ci.stages import Plan, Spent
from caliper_ci.store.cache import Cache
from caliper_ci.store.out_folder import OutFolder
from caliper_ci.verdict.conclude import conclude
from caliper_ci.verdict.drafted import with_cost_of_drafting, with_drafted_run


def with_drafted_suites(
    result: Result, spent: Spent, plan: Plan, job: Job, out: OutFolder, world: OutsideWorld
) -> Result:
    """Nothing that happens here changes the exit code, unless the run is cancelled."""
    wanted = plan.untested_under("draft")
    skills = [skill for skill in wanted if skill.original]
    if new := [skill for skill in wanted if not skill.original]:
        result = _with_notes(result, messages.not_drafted(_names(new), messages.NO_ORIGINAL))
    if not skills:
        return result
    if why := _why_not_now(result, job):
        return _with_notes(result, messages.not_drafted(_names(skills), why))

    budget = budget_for(plan).less(spent.counted_attempts, spent.counted_dollars, spent.seconds)
    cache = Cache(plan.cache, writable=job.writes_cache) if plan.cache else None
    hidden = [*plan.origin.checkouts, *plan.our_folders(out.path)]
    drafted = draft_all(skills, plan, budget, cache, hidden, world)
    result = with_cost_of_drafting(result, drafted.dollars, drafted.tokens, drafted.seconds)
    notes = list(drafted.notes)
    if drafted.drafts:
        try:
            notes += _save(drafted, out)
            result = with_drafted_run(result, _compare_on(drafted, job, out, world))
        except (CannotMeasure, BadInput) as error:
            notes += map(messages.not_measured, error.problems)
        except OSError as error:
            notes.append(messages.not_measured(machine_failed(error)))
    return _with_notes(result, *notes)


def _why_not_now(result: Result, job: Job) -> str:
    if any(job.sharding):
        return messages.NOT_IN_SHARDS
    if job.hold:
        return messages.waiting(job.hold.why, job.hold.command)
    return "" if result.exit_code in (ExitCode.OK, ExitCode.BAR_MISSED) else messages.AFTER_A_FAILURE


def _save(drafted: Drafted, out: OutFolder) -> Iterator[str]:
    """Writes the drafts to the output folder, and yields the notes on that."""
    names = _names([skill for skill, _ in drafted.drafts])
    places = []
    for name, (skill, draft) in zip(names, drafted.drafts, strict=True):
        folder = skill.change.folder
        try:
            places.append(
                (out.save_draft(name if names.count(name) == 1 else folder, draft.files(name)), folder)
            )
        except FileExistsError as error:
            yield messages.in_the_way(error.filename)
    if places:
        yield messages.how_to_keep(places)


def _compare_on(drafted: Drafted, job: Job, out: OutFolder, world: OutsideWorld) -> Result:
    files: dict[str, str] = {}
    for skill, draft in drafted.drafts:
        files |= draft.files(skill.change.after.name, skill.change.folder)
    assert isinstance(job.request.source, TwoCommits)
    plan = prepare(replace(job.request, source=replace(job.request.source, drafts=files)))
    if not plan.suites:
        raise CannotMeasure(*plan.impact.skipped, *plan.impact.warnings)
    plan = replace(plan, budget_left=drafted.budget_left)
    return conclude(measure(plan, CacheUse(job.writes_cache, job.fresh), out, world))


def _names(skills: Sequence[ReviewedSkill]) -> list[str]:
    return [skill.change.after.name for skill in skills]


def _with_notes(result: Result, *notes: str) -> Result:
    return replace(result, notes=(*notes, *result.notes))
