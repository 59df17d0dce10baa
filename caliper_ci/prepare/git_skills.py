"""Fetches the skills that a Caliper spec takes from other repositories. Planning never does."""

from dataclasses import replace

from caliper_ci.changes.arms import load_skill
from caliper_ci.changes.catalog import Catalog
from caliper_ci.config import Config
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import FETCHED, GitSkill, Skill, Suite, Task, Trigger, fetched_folder
from caliper_ci.prepare.other_repos import OtherRepos
from caliper_ci.prepare.planner import Prepared


def with_git_skills(prepared: Prepared) -> Prepared:
    request, suites = prepared.request, []
    untrusted = request.from_a_stranger or prepared.has_fetched_code
    with OtherRepos(prepared.root, request.remote, github_only=untrusted) as others:
        for planned in prepared.plan.suites:
            suite, fetched = fetch_skills(planned.suite, planned.head, others)
            base = (*planned.base, *fetched) if planned.baseline.is_run else ()
            suites.append(replace(planned, suite=suite, base=base, head=(*planned.head, *fetched)))
        return replace(
            prepared.with_suites(suites), notes=(*prepared.notes, *others.notes("Skills were fetched"))
        )


def fetch_skills(suite: Suite, own: tuple[Skill, ...], others: OtherRepos) -> tuple[Suite, tuple[Skill, ...]]:
    """With the suite, whose tasks now know of them."""
    if not suite.git_skills:
        return suite, ()
    fetched: list[Skill] = []
    for source in suite.git_skills:
        skill = _fetch(source, suite, others)
        if skill.name.lower() in {other.name.lower() for other in (*own, *fetched)}:
            raise BadInput(
                Problem(f"Two skills are called '{skill.name}'.", "Remove one.", suite.path, source.line)
            )
        fetched.append(skill)
    folders = frozenset(skill.folder for skill in fetched)
    tasks = tuple(_knowing(task, folders, suite) for task in suite.tasks)
    return replace(suite, tasks=tasks), tuple(fetched)


def _fetch(source: GitSkill, suite: Suite, others: OtherRepos) -> Skill:
    tree = others.fetch(source.repo, source.ref)
    catalog = Catalog(tree, Config()) if tree else None
    folder = catalog.skills.at("", source.path) if catalog else None
    if catalog is None or folder is None:
        cause = f"{source.path} could not be fetched from {source.repo}, at '{source.ref}'."
        raise BadInput(
            Problem(
                cause, "Check `repo`, `ref` and `path`; give a commit's whole id.", suite.path, source.line
            )
        )
    header = catalog.skills[folder]
    if header.errors:
        raise BadInput(Problem(f"In {source.repo}, {header.errors[0]}", "", suite.path, source.line))
    return load_skill(catalog, folder, fetched_folder(header.name), suite)


def _knowing(task: Task, fetched: frozenset[str], suite: Suite) -> Task:
    if task.trigger is None:
        return task
    required = task.trigger.required
    if unknown := sorted(folder for folder in required - fetched if folder.startswith(FETCHED)):
        cause = f"'{unknown[0].removeprefix(FETCHED)}' is not a skill of this spec."
        raise BadInput(Problem(cause, "Add it to `skills`, or correct the name.", suite.path, task.line))
    return replace(task, trigger=Trigger(required, task.trigger.forbidden | (fetched - required)))
