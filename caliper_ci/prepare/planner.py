"""The one planner. It asks the request's source for the arms, and then treats every command alike."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from caliper_ci.agents.registry import configured_engines, parse_engine
from caliper_ci.changes.fingerprint import digest
from caliper_ci.changes.impact import AffectedSuite, Impact
from caliper_ci.config import Config, Thresholds
from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.grading.blind import DEFAULT_RUBRIC, INSTRUCTIONS
from caliper_ci.model import NO_SKILL, Baseline, Engine, Skill
from caliper_ci.prepare.arms import Found
from caliper_ci.prepare.fit_to_arms import fit_to_agent, fit_to_baseline
from caliper_ci.prepare.from_commits import from_commits
from caliper_ci.prepare.from_eval_file import from_eval_file
from caliper_ci.prepare.from_one_skill import from_one_skill
from caliper_ci.prepare.from_two_skills import from_two_skills
from caliper_ci.prepare.only_what_is_asked import about_these_alone
from caliper_ci.prepare.request import EvalFile, OneSkill, Request, TwoCommits, TwoSkills
from caliper_ci.prepare.task_names import held_out_names, is_selected
from caliper_ci.stages import Plan, PlannedSuite

EXAMPLE_NAMES = 10


def prepare(request: Request) -> Plan:
    """Raises an ExpectedError if no plan can be made. Flaws in a change are in the plan's `impact.errors`."""
    found = _find_arms(request)
    engines, judge = _engines(found)
    impact = found.impact
    if request.tasks and not impact.errors:
        impact = about_these_alone(impact, _only_tasks(request.tasks, impact.suites, found.config))
    suites = list(impact.suites)
    if request.keeps_a_stranger_offline:
        suites = [replace(suite, declared_urls=()) for suite in suites]
    fitted = [
        (engine, *fit_to_agent(fit_to_baseline(suite), engine))
        for suite in suites
        for engine in engines
        if bool(suite.new_models) == (engine in found.new_engines)
    ]
    skipped = tuple(skip.problem for _, _, skips in fitted for skip in skips)
    planned = tuple(_planned(suite, engine, found) for engine, suite, _ in fitted if suite.suite.tasks)
    if skipped and not planned and not isinstance(request.source, TwoCommits):
        raise CannotMeasure(Problem("No case can run on this agent.", "Use claude-code."), *skipped)
    return Plan(
        suites=planned,
        impact=_with_skipped(impact, skipped, planned),
        origin=found.origin,
        config=found.config,
        engines=tuple(found.new_engines.get(engine, engine) for engine in engines),
        judge=judge,
        notes=found.notes,
        cautions=found.cautions,
        flags=request.flags,
        cache=None if found.cache_is_committed else request.cache,
        rehearse=request.rehearse,
        from_a_stranger=request.from_a_stranger,
    )


def _with_skipped(impact: Impact, skipped: tuple[Problem, ...], planned: Sequence[PlannedSuite]) -> Impact:
    """A skill whose every case was skipped is untested."""
    if not skipped:
        return impact
    kept = {each.folder for each in planned}
    lost = {
        each.configured_as: each.skill for each in impact.suites if each.changes and each.folder not in kept
    }
    return replace(
        impact,
        skipped=(*impact.skipped, *skipped),
        untested=(*impact.untested, *lost.values()),
        untested_folders=(*impact.untested_folders, *lost),
    )


def _find_arms(request: Request) -> Found:
    match source := request.source:
        case TwoCommits():
            return from_commits(source, request)
        case OneSkill():
            return from_one_skill(source, request)
        case TwoSkills():
            return from_two_skills(source, request)
        case EvalFile():
            return from_eval_file(source, request)


def _engines(found: Found) -> tuple[tuple[Engine, ...], Engine]:
    """The agents and the judge. One that cannot run blocks no change that neither chose nor needs it."""
    config = found.config
    try:
        return configured_engines(config)
    except BadInput:
        if found.impact.suites or not found.base_chose_engines:
            raise
    return tuple(map(parse_engine, config.model)), parse_engine(config.judge_model or config.model[0])


def _only_tasks(names: Sequence[str], suites: Sequence[AffectedSuite], config: Config) -> list[AffectedSuite]:
    all_tasks = [task for affected in suites for task in affected.suite.tasks]
    for name in names:
        if not any(is_selected(task, [name]) for task in all_tasks):
            hidden = {hidden for affected in suites for hidden in held_out_names(affected, config)}
            examples = list(dict.fromkeys(t.name for t in all_tasks if t.name not in hidden))[:EXAMPLE_NAMES]
            fix = f"Name one, as in: {', '.join(examples)}." if examples else "See `caliper-ci plan`."
            raise BadInput(Problem(f"No task that can run is called '{name}'.", fix))
    narrowed = []
    for affected in suites:
        if tasks := tuple(task for task in affected.suite.tasks if is_selected(task, names)):
            narrowed.append(replace(affected, suite=replace(affected.suite, tasks=tasks)))
    return narrowed


def _planned(affected: AffectedSuite, engine: Engine, found: Found) -> PlannedSuite:
    config = found.config
    settings = config.for_skill(affected.configured_as)
    rubric = settings.rubric or DEFAULT_RUBRIC
    thresholds = Thresholds() if affected.has_removed_tasks else settings.thresholds
    # A new skill is compared with having none, which says most on the model that it will run on.
    compares_models = bool(affected.new_models) and affected.baseline is Baseline.BASE
    return PlannedSuite(
        **vars(affected),
        engine=found.new_engines.get(engine, engine),
        old_engine=engine if compares_models else None,
        thresholds=thresholds,
        controls=_controls(affected, thresholds, found),
        held_out=held_out_names(affected, config),
        rubric=rubric,
        rubric_key=digest(INSTRUCTIONS, rubric)[:12] if config.blind else "",
    )


def _controls(affected: AffectedSuite, thresholds: Thresholds, found: Found) -> Mapping[str, Skill | None]:
    """`min_lift` needs an arm without the skill, unless the base already is one."""
    suite = affected.suite
    has_the_bar = thresholds.min_lift is not None
    can_show_lift = bool(suite.skills) and any(task.checks for task in suite.tasks)
    has_the_arm = affected.baseline is Baseline.WITHOUT_SKILL
    if has_the_bar and can_show_lift and not has_the_arm and not found.only_fills_the_cache:
        return {**found.controls, NO_SKILL: None}
    return found.controls
