"""Fetches the skills that a Caliper spec takes from other repositories. Only a run that measures does."""

from dataclasses import replace
from pathlib import Path

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.load_skills import load_skill
from caliper_ci.config import Config
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import FETCHED, GitSkill, Skill, Suite, Task, Trigger
from caliper_ci.prepare.other_repos import OtherRepos
from caliper_ci.repo.origin import Remote
from caliper_ci.stages import Plan, PlannedSuite
from caliper_ci.text.redact import shown_url


def with_git_skills(plan: Plan, remote: Remote, folder: Path) -> Plan:
    """The plan with those skills on every arm. A repository given as a path is looked for from `folder`."""
    is_untrusted = plan.from_a_stranger or plan.origin.has_fetched_code
    with OtherRepos(folder, remote, github_only=is_untrusted) as others:
        suites = tuple(_with_its_git_skills(planned, others) for planned in plan.suites)
        return replace(plan, suites=suites, notes=(*plan.notes, *others.notes("Skills were fetched")))


def _with_its_git_skills(planned: PlannedSuite, others: OtherRepos) -> PlannedSuite:
    suite = planned.suite
    if not suite.git_skills:
        return planned
    fetched: list[Skill] = []
    for source in suite.git_skills:
        skill = _fetch(source, suite, others)
        if skill.name.lower() in {other.name.lower() for other in (*planned.head, *fetched)}:
            cause = f"Two skills are called '{skill.name}'."
            raise BadInput(Problem(cause, "Remove one.", suite.path, source.line))
        fetched.append(skill)
    folders = frozenset(skill.folder for skill in fetched)
    tasks = tuple(_forbidding_the_rest(task, folders, suite) for task in suite.tasks)
    base = (*planned.base, *fetched) if planned.baseline.is_run else ()
    return replace(planned, suite=replace(suite, tasks=tasks), base=base, head=(*planned.head, *fetched))


def _fetch(source: GitSkill, suite: Suite, others: OtherRepos) -> Skill:
    repo = shown_url(source.repo)
    if tree := others.fetch(source.repo, source.ref):
        catalog = Catalog(tree, Config())
        folder = catalog.skills.at("", source.path)
        if folder is not None:
            header = catalog.skills[folder]
            if header.errors:
                raise BadInput(Problem(f"In {repo}, {header.errors[0]}", "", suite.path, source.line))
            return load_skill(catalog, folder, FETCHED + header.name, suite.forbidden_patterns)
    cause = f"{source.path} could not be fetched from {repo}, at '{source.ref}'."
    fix = "Check `repo`, `ref` and `path`; give a commit's whole id."
    raise BadInput(Problem(cause, fix, suite.path, source.line))


def _forbidding_the_rest(task: Task, fetched: frozenset[str], suite: Suite) -> Task:
    """A task's `activates` lists all that should load, so it forbids the other fetched skills."""
    if task.trigger is None:
        return task
    required = task.trigger.required
    if unknown := sorted(folder for folder in required - fetched if folder.startswith(FETCHED)):
        cause = f"'{unknown[0].removeprefix(FETCHED)}' is not a skill of this spec."
        raise BadInput(Problem(cause, "Add it to `skills`, or correct the name.", suite.path, task.line))
    return replace(task, trigger=Trigger(required, task.trigger.forbidden | (fetched - required)))
