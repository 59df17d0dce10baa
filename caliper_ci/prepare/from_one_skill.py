"""The plan of a lift run: one skill's suites, with no skill as the base and a checklist as a control."""

from collections.abc import Iterator
from dataclasses import replace

import yaml

from caliper_ci.agents.registry import configured_engines
from caliper_ci.changes.arms import load_fixtures, load_skill
from caliper_ci.changes.catalog import Catalog, concerns
from caliper_ci.changes.fingerprint import digest, folder_hash
from caliper_ci.changes.impact import Impact, PlannedSuite
from caliper_ci.changes.probes import as_probes
from caliper_ci.changes.skill_change import OFFERED_KEYS
from caliper_ci.config import Config, SkillSettings, Thresholds
from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.model import CHECKLIST, NO_ANSWER, Baseline, File, Skill, Suite
from caliper_ci.prepare.other_repos import OtherRepos
from caliper_ci.prepare.planner import Prepared, evals_tree, with_lift_arms
from caliper_ci.prepare.request import LiftRequest, Request
from caliper_ci.prepare.skill_source import Source, open_source
from caliper_ci.results.lift import LIFT_REASON, Subject
from caliper_ci.specs.skill_md import SKILL_FILE, SkillMd

DEFAULT_FLOORS = {"min_success": 0.8, "min_activation": 0.8}
ABOUT_A_CHANGE = {"max_drop", "max_token_increase", "max_wall_increase", "protect_tasks"}


def prepare_lift(request: Request, lift: LiftRequest) -> Prepared:
    with open_source(request, lift.skill) as source, OtherRepos(source.checkout, request.remote) as others:
        folder, header = source.folder, source.skills[source.folder]
        config = _with_lifts_bars(request.applied_to(source.config), folder, lift.calibrate)
        head = Catalog(source.tree, config, source.skills)
        catalogs = [head]
        if config.evals_repo:
            catalogs.append(Catalog(evals_tree(others, config.evals_repo), config, source.skills))
        found = [(catalog, suite) for catalog in catalogs for suite in suites_of(catalog, head, folder)]
        skipped = tuple(skip.problem for _, suite in found for skip in suite.skipped)
        if not any(suite.tasks for _, suite in found):
            fix = "To start some, run `caliper-ci init --skill DIR` on the skill's folder."
            withheld = map(Problem, source.withheld_notes())
            raise CannotMeasure(
                Problem(f"{header.name} has no evals that can run.", fix), *skipped, *withheld
            )
        checklist, controls = _controls(source, config, lift)
        commit, older = _older(source, config, lift.baseline) if lift.baseline else (None, None)
        base = Catalog(source.base, config) if source.base else None
        suites = []
        for catalog, suite in found:
            suite = _with_every_probe(suite) if lift.calibrate and not header.loads_only_when_named else suite
            skills = tuple(load_skill(head, own, own, suite) for own in suite.skills)
            before = (load_skill(*older, folder, suite),) if older else ()
            baseline = Baseline.BASE if older else Baseline.WITHOUT_SKILL
            planned = PlannedSuite(suite, header.name, LIFT_REASON, baseline, (*before, *skills[1:]), skills)
            declaring = base.suite(suite.path) if base and catalog is head else suite
            suites.append(
                replace(
                    planned,
                    fixtures=load_fixtures(catalog, head, suite),
                    controls=controls,
                    declared_urls=declaring.server_urls if declaring else (),
                )
            )
        unknown = _unknown_tasks(head, config.thresholds.must_pass, [suite for _, suite in found])
        subject = Subject(
            skill=header.name, folder=folder, hash=folder_hash(source.tree, folder), checklist=checklist
        )
        notes = (*source.notes, *source.withheld_notes(), *others.notes("Evals were also read"))
    engines, judge = configured_engines(config)
    each = tuple(
        replace(p, engine=engine)
        for p in with_lift_arms(suites, config)
        if p.suite.tasks
        for engine in engines
    )
    plan = Impact(each, skipped=skipped, unknown_tasks=unknown, warnings=header.warnings)
    shown_head = request.reported_head or request.head
    return Prepared(
        request, source.checkout, commit, shown_head, config, engines, judge, plan, notes, subject=subject
    )


def _with_lifts_bars(config: Config, folder: str, calibrate: bool) -> Config:
    declared = config.thresholds_for(folder).model_dump(exclude_none=True, exclude=ABOUT_A_CHANGE)
    bars = Thresholds.model_validate({} if calibrate else DEFAULT_FLOORS | declared | {"regressions": "fail"})
    skills = {
        pattern: SkillSettings(**settings.model_dump(exclude_unset=True, exclude={"thresholds"}))
        for pattern, settings in config.skills.items()
    }
    return config.model_copy(update={"thresholds": bars, "skills": skills})


def suites_of(catalog: Catalog, head: Catalog, folder: str) -> Iterator[Suite]:
    if errors := head.skills[folder].errors:
        raise BadInput(*errors)
    for reading in head.readings_about(folder) if catalog is head else catalog.all_readings():
        if reading.suite and reading.suite.skills[:1] == (folder,):
            if errors := tuple(flaw for own in reading.suite.skills for flaw in head.skills[own].errors):
                raise BadInput(*errors)
            yield reading.suite
        elif reading.errors and not reading.unbound and concerns(reading, folder):
            raise BadInput(*reading.errors)


def _with_every_probe(suite: Suite) -> Suite:
    """A task that names its skill says nothing of whether its prompt would load it."""
    named = replace(suite, tasks=tuple(task for task in suite.tasks if task.names and not task.is_probe))
    return replace(suite, tasks=(*suite.tasks, *as_probes(named).tasks))


def _controls(
    source: Source, config: Config, lift: LiftRequest
) -> tuple[str | None, dict[str, Skill | None]]:
    """With the name of the checklist's file."""
    if lift.calibrate:
        return None, {NO_ANSWER: None}
    if lift.checklist:
        name, content = str(lift.checklist), lift.checklist.read_bytes() if lift.checklist.is_file() else b""
    elif name := config.for_skill(source.folder).checklist or "":
        path = source.config_tree.find_file(name)
        content = source.config_tree.read(path) if path else b""
    else:
        return None, {}
    if not content.strip():
        raise BadInput(Problem(f"The checklist '{name}' is missing or empty.", "Correct the path."))
    return name, {CHECKLIST: _as_skill(content, source.skills[source.folder])}


def _as_skill(checklist: bytes, header: SkillMd) -> Skill:
    """Offered as the skill is, so that it loads as often, and only what it says differs."""
    keys = (*OFFERED_KEYS, "user-invocable")
    offered = {key: value for key, value in header.front_matter.items() if key in keys}
    front_matter = yaml.safe_dump(offered, sort_keys=False, allow_unicode=True, width=float("inf"))
    file = File(SKILL_FILE, f"---\n{front_matter}---\n\n".encode() + checklist)
    return Skill(header.folder, header.install_name, (file,), header.user_invocable, digest(file))


def _older(source: Source, config: Config, ref: str) -> tuple[str, tuple[Catalog, str]]:
    """The commit, its files, and the skill's folder in it."""
    if source.repo is None:
        raise BadInput(
            Problem("The skill is not kept in git, so it has no older version.", "Drop --baseline.")
        )
    commit, name = source.repo.commit(ref), source.skills[source.folder].name
    old = Catalog(source.repo.tree(commit), config)
    folder = source.folder if source.folder in old.skills.folders else old.skills.named(name, source.folder)
    if folder is None or old.skills[folder].errors:
        raise BadInput(Problem(f"'{ref}' has no working version of {name}.", "Name another commit."))
    return commit, (old, folder)


def _unknown_tasks(head: Catalog, names: list[str], suites: list[Suite]) -> tuple[str, ...]:
    """A name in the shared `must_pass` may be another skill's."""

    def missing(among: list[Suite]) -> set[str]:
        return {name for name in names if not any(t.is_called([name]) for s in among for t in s.tasks)}

    unknown = missing(suites)
    return tuple(sorted(unknown and unknown & missing([r.suite for r in head.all_readings() if r.suite])))
