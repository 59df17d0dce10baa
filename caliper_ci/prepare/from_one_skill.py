"""The arms of `lift`: one skill as the head, no skill as the base, and a checklist as a control."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.fingerprint import digest, folder_hash
from caliper_ci.changes.impact import Impact
from caliper_ci.changes.probes import as_probes
from caliper_ci.changes.skill_change import OFFERED_KEYS
from caliper_ci.config import CONFIG_FILE, Config, Thresholds
from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.model import CHECKLIST, NO_ANSWER, Baseline, File, Skill, Suite, Task
from caliper_ci.prepare.arms import Arms, Found, Version
from caliper_ci.prepare.choose_config import under_request
from caliper_ci.prepare.other_repos import OtherRepos
from caliper_ci.prepare.request import OneSkill, Request, SkillInPullRequest
from caliper_ci.prepare.skill_source import Source, open_source, suites_of
from caliper_ci.prepare.task_names import is_held_out, names_of_no_task
from caliper_ci.repo.memory_tree import MemoryTree
from caliper_ci.results.lift import Subject
from caliper_ci.specs.skill_md import SKILL_FILE, SkillMd
from caliper_ci.stages import LiftGoal, Origin

REASON = "its lift was asked for"
DEFAULT_FLOORS = {"min_success": 0.8, "min_activation": 0.8}
BARS_ABOUT_A_CHANGE = {"max_drop", "max_token_increase", "max_wall_increase", "protect_tasks"}


def from_one_skill(asked: OneSkill, request: Request) -> Found:
    with (
        open_source(asked.skill, request.remote, request.out) as source,
        OtherRepos(source.checkout, request.remote) as others,
    ):
        folder, header = source.folder, source.header
        config = _with_lift_thresholds(under_request(source.config, request), folder, asked)
        home = Catalog(source.tree, config, source.skills)
        catalogs = [home]
        if asked.draft:
            catalogs = [Catalog(MemoryTree(asked.draft.files(header.name, folder)), config, source.skills)]
        elif config.evals_repo:
            catalogs.append(Catalog(others.fetch_evals(config.evals_repo), config, source.skills))
        found = [(evals, suite) for evals in catalogs for suite in suites_of(evals, home, folder)]
        skipped = tuple(skip.problem for _, suite in found for skip in suite.skipped)
        tasks = [task for _, suite in found for task in suite.tasks]
        if not tasks:
            fix = "For first evals, run `caliper-ci draft DIR` on the skill's folder."
            no_evals = Problem(f"{header.name} has no evals that can run.", fix)
            raise CannotMeasure(no_evals, *skipped, *map(Problem, source.withheld_notes()))

        checklist_name, controls = _controls(source, config, asked)
        commit, older = _older_version(source, config, asked.baseline) if asked.baseline else (None, None)
        baseline = Baseline.BASE if older else Baseline.WITHOUT_SKILL
        arms = Arms(REASON, baseline, older, Version(home, folder), home)
        suites = []
        for evals, suite in found:
            trusted: Suite | None = suite
            if source.base and evals is home:  # only a pull request's base can declare a server to reach
                trusted = Catalog(source.base, config).suite(suite.path)
            if asked.calibrate and not (header.loads_only_when_named or asked.draft):
                suite = _with_every_probe(suite)
            own_arms = arms
            if asked.draft and all(task.is_probe for task in suite.tasks):  # with no skill, none can load
                own_arms = replace(arms, baseline=Baseline.SAME_SKILLS)
            if suite.tasks:
                suites.append(own_arms.of(suite, evals, trusted.server_urls if trusted else ()))
        impact = Impact(
            tuple(suites),
            skipped=skipped,
            unknown_tasks=_unknown_tasks(config.thresholds.must_pass, tasks, home),
            warnings=(*header.warnings, *_unmatched_held_out(config.for_skill(folder).held_out or [], tasks)),
        )
        content_hash = folder_hash(source.tree, folder)
        notes = (*source.notes, *source.withheld_notes(), *others.notes("Evals were also read"))

    place, head = str(asked.skill), None
    if isinstance(asked.skill, SkillInPullRequest):
        place, head = folder or ".", asked.skill.commits.reported_head or asked.skill.commits.head
    command = ("lift", place, "--baseline", commit[:12]) if commit else ("lift", place)
    subject = Subject(skill=header.name, folder=folder, hash=content_hash, checklist=checklist_name)
    goal = LiftGoal(subject, asked.calibrate)
    origin = Origin(source.checkout, (source.checkout,), command, commit, head, goal)
    return Found(impact, origin, config, notes, controls)


def _with_lift_thresholds(config: Config, folder: str, asked: OneSkill) -> Config:
    """The skill's floors become the whole run's. A calibration has none."""
    thresholds = Thresholds()
    if not asked.calibrate:
        own = config.for_skill(folder).thresholds
        declared = own.model_dump(exclude_none=True, exclude=BARS_ABOUT_A_CHANGE)
        thresholds = Thresholds.model_validate(DEFAULT_FLOORS | declared | {"regressions": "fail"})
    return config.with_thresholds(thresholds)


def _with_every_probe(suite: Suite) -> Suite:
    """A task that names its skill says nothing of whether its prompt would load it."""
    named = replace(suite, tasks=tuple(task for task in suite.tasks if task.names and not task.is_probe))
    return replace(suite, tasks=(*suite.tasks, *as_probes(named).tasks))


def _controls(source: Source, config: Config, asked: OneSkill) -> tuple[str | None, dict[str, Skill | None]]:
    """The name of the checklist's file, if there is one, and the control arms."""
    if asked.calibrate:
        return None, {} if asked.draft else {NO_ANSWER: None}
    name = str(asked.checklist or config.for_skill(source.folder).checklist or "")
    if not name:
        return None, {}
    content = b""
    if asked.checklist and Path(name).is_file():
        content = Path(name).read_bytes()
    elif not asked.checklist and (path := source.config_tree.find_file(name)):
        content = source.config_tree.read(path)
    if not content.strip():
        raise BadInput(Problem(f"The checklist '{name}' is missing or empty.", "Correct the path."))
    return name, {CHECKLIST: _as_skill(content, source.header)}


def _as_skill(checklist: bytes, header: SkillMd) -> Skill:
    """The checklist under the skill's name and description, so that it loads as often as the skill does."""
    keys = (*OFFERED_KEYS, "user-invocable")
    offered = {key: value for key, value in header.front_matter.items() if key in keys}
    front_matter = yaml.safe_dump(offered, sort_keys=False, allow_unicode=True, width=float("inf"))
    file = File(SKILL_FILE, f"---\n{front_matter}---\n\n".encode() + checklist)
    return Skill(header.folder, header.install_name, (file,), header.user_invocable, digest(file))


def _older_version(source: Source, config: Config, ref: str) -> tuple[str, Version]:
    """The commit that `ref` names, and the skill as that commit has it, also if it has moved since."""
    if source.repo is None:
        cause = "The skill is not kept in git, so it has no older version."
        raise BadInput(Problem(cause, "Drop --baseline."))
    commit, name = source.repo.commit(ref), source.header.name
    old = Catalog(source.repo.tree(commit), config)
    folder = source.folder if source.folder in old.skills.folders else old.skills.named(name, source.folder)
    if folder is None or old.skills[folder].errors:
        raise BadInput(Problem(f"'{ref}' has no working version of {name}.", "Name another commit."))
    return commit, Version(old, folder)


def _unknown_tasks(must_pass: list[str], tasks: Sequence[Task], home: Catalog) -> tuple[str, ...]:
    unknown = names_of_no_task(must_pass, tasks)
    if unknown:  # a name in the shared `must_pass` may be another skill's
        suites = [reading.suite for reading in home.all_readings() if reading.suite]
        unknown = names_of_no_task(unknown, [task for suite in suites for task in suite.tasks])
    return tuple(sorted(set(unknown)))


def _unmatched_held_out(patterns: list[str], tasks: Sequence[Task]) -> Iterator[Problem]:
    """A misspelt name would show its task in full. Only `lift` is sure to have all of a skill's tasks."""
    for pattern in patterns:
        if not any(is_held_out(task, [pattern]) for task in tasks):
            cause = f"`held_out` names '{pattern}', which is no task of this skill."
            yield Problem(cause, "Correct it, or move it under its skill in `skills`.", CONFIG_FILE)
