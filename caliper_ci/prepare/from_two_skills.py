"""The plan for A against B: two skills from anywhere, as the base and the head of the same suites."""

import contextlib
from dataclasses import replace
from pathlib import Path

from caliper_ci.agents.registry import configured_engines
from caliper_ci.changes.arms import load_fixtures, load_skill
from caliper_ci.changes.impact import Impact, PlannedSuite
from caliper_ci.changes.probes import with_probes
from caliper_ci.changes.skill_change import SkillChange, compare_skill
from caliper_ci.config import Config
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Baseline, Suite
from caliper_ci.prepare.choose_evals import Evals, choose_evals, skill_around
from caliper_ci.prepare.other_repos import OtherRepos
from caliper_ci.prepare.planner import Prepared, with_lift_arms
from caliper_ci.prepare.request import Request
from caliper_ci.prepare.skill_source import Source, open_source
from caliper_ci.prepare.skill_url import fetch_source, is_url
from caliper_ci.results.result import Versus

REASON = "A against B"


def prepare_versus(request: Request, versus: Versus) -> Prepared:
    with contextlib.ExitStack() as stack:
        others = stack.enter_context(OtherRepos(Path.cwd(), request.remote))

        checkouts: list[Path] = []

        def opened(place: str) -> Source:
            if is_url(place):
                return fetch_source(place, others)
            source = stack.enter_context(open_source(request, Path(place)))
            checkouts.append(source.checkout)
            return source

        a, b = opened(versus.a), opened(versus.b)
        if errors := (*a.skills[a.folder].errors, *b.skills[b.folder].errors):
            raise BadInput(*errors)
        spec = next(iter(request.specs), None)
        around = skill_around(spec) if spec else None
        evals = choose_evals([opened(str(around))] if around else [b, a], spec)
        change = compare_skill(a.catalog, a.folder, b.catalog, b.folder)
        suites = _planned_suites(evals, a, b, change, request.tasks)
        if not others.fetched:
            suites = [replace(planned, declared_urls=planned.suite.server_urls) for planned in suites]
        notes = others.notes("A skill was fetched")
        notes += dict.fromkeys([*a.withheld_notes(), *b.withheld_notes()])
        config = _settings(evals.owner.config, request, is_fetched=bool(others.fetched))
    if not change.files:
        notes.append("A and B are the same to an agent, so any difference is noise.")
    engines, judge = configured_engines(config)
    tasks = [task for planned in suites for task in planned.suite.tasks]
    plan = Impact(
        tuple(replace(p, engine=engine) for p in with_lift_arms(suites, config) for engine in engines),
        skipped=tuple(skip.problem for suite in evals.suites for skip in suite.skipped),
        unknown_tasks=tuple(
            n for n in config.thresholds.must_pass if not any(t.is_called([n]) for t in tasks)
        ),
    )
    prepared = Prepared(request, evals.owner.checkout, None, None, config, engines, judge, plan, tuple(notes))
    return replace(prepared, checkouts=tuple(checkouts), has_fetched_code=bool(others.fetched))


def _settings(config: Config, request: Request, is_fetched: bool) -> Config:
    """A config's thresholds are about its own pull requests, and what it opens up is not for strangers."""
    kept = config.model_dump(
        exclude_unset=True, exclude={"thresholds": True, "skills": {"__all__": {"thresholds"}}}
    )
    if is_fetched:
        for key in ("pass_env", "network_allow", "allow_unisolated"):
            kept.pop(key, None)
        if config.network == "open":
            del kept["network"]
    return request.applied_to(Config.model_validate(kept | {"confirm_gains": True}))


def _planned_suites(
    evals: Evals, a: Source, b: Source, change: SkillChange, names: tuple[str, ...]
) -> list[PlannedSuite]:
    owner, planned, found = evals.owner, [], set()
    # Tasks know a skill by its folder, so both stand where the suite's own would.
    change = replace(change, after=replace(change.after, folder=owner.folder))
    for suite in evals.suites:
        suite = _without_rivals(suite, owner, {side.skills[side.folder].install_name for side in (a, b)})
        if change.front_matter_changed and not change.after.loads_only_when_named:
            suite = with_probes(suite)
        found |= {name for name in names for task in suite.tasks if name in (task.name, task.id)}
        suite = replace(suite, tasks=tuple(t for t in suite.tasks if not names or {t.name, t.id} & found))
        if suite.tasks:
            neighbours = [load_skill(owner.catalog, folder, folder, suite) for folder in suite.skills[1:]]
            base, head = ((load_skill(s.catalog, s.folder, owner.folder, suite), *neighbours) for s in (a, b))
            fixtures = load_fixtures(evals.catalog, owner.catalog, suite)
            planned.append(
                PlannedSuite(suite, change.after.name, REASON, Baseline.BASE, base, head, fixtures, (change,))
            )
    if unknown := sorted(set(names) - found):
        known = ", ".join(task.name for suite in evals.suites for task in suite.tasks[:10])
        raise BadInput(
            Problem(f"No task that can run is called '{unknown[0]}'.", f"Name one, as in: {known}.")
        )
    if not planned:
        skipped = (skip.problem for suite in evals.suites for skip in suite.skipped)
        raise BadInput(Problem("No case of these evals can run.", "Name another file with --spec."), *skipped)
    return planned


def _without_rivals(suite: Suite, owner: Source, compared: set[str]) -> Suite:
    """One of the two may be the other's neighbour, and would then be on both arms."""
    rivals = {folder for folder in suite.skills[1:] if owner.skills[folder].install_name in compared}
    for task in suite.tasks:
        if task.trigger and task.trigger.required & rivals:
            cause = f"'{task.name}' needs A and B installed side by side."
            raise BadInput(Problem(cause, "Name another file with --spec.", suite.path, task.line))
    return replace(suite, skills=tuple(folder for folder in suite.skills if folder not in rivals))
