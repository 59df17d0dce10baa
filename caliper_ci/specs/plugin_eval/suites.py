"""Makes suites of an eval folder's cases: one for each set of plugins that they load."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from caliper_ci.errors import Problem
from caliper_ci.model import Skip, Suite, Task
from caliper_ci.repo.tree import is_under, parents
from caliper_ci.specs.base import MAX_TASKS, PART_MARK, Context, Reading, Unrunnable
from caliper_ci.specs.caliper_fixtures import files_at
from caliper_ci.specs.mocks import MOCKS_FOLDER, MockFolder, read_mocks
from caliper_ci.specs.plugin_eval.case import CaseReader
from caliper_ci.specs.plugin_eval.discovery import GRADERS_FOLDER
from caliper_ci.specs.plugin_eval.scaffolds import reached_by
from caliper_ci.specs.plugin_eval.strays import linked_cases, strays_in_case
from caliper_ci.specs.plugin_manifest import Plugin
from caliper_ci.specs.plugin_references import loading, plugins_of
from caliper_ci.specs.skill_settings import LISTED_UNDER_SKIP, is_listed

NAME = "plugin-eval"
MISNAMED = re.compile(r"/(case\.yml|PROMPT\.md)$")
NO_PLUGIN = "No plugin or skill was found for these cases."
NO_PLUGIN_FIX = "Put them in the plugin's evals/ folder, or name it under `plugins` in each case."


def read_suites(evals: str, case_folders: Sequence[str], context: Context) -> list[Reading]:
    if len(case_folders) > MAX_TASKS:
        problem = Problem(f"The folder has over {MAX_TASKS:,} cases.", "Split it.", evals)
        return [Reading(evals, NAME, len(case_folders), errors=(problem,))]
    enclosing = _enclosing_plugins(evals, context)
    groups: dict[tuple[Plugin, ...], list[CaseReader]] = {}
    for folder in case_folders:
        case = CaseReader(folder, context)
        groups.setdefault(_named_plugins(case, context) or enclosing, []).append(case)
    readings = []
    for plugins, cases in groups.items():
        path = evals
        if plugins != enclosing:
            path += PART_MARK + "+".join(plugin.name for plugin in plugins)
        if plugins:
            readings.append(_read_suite(path, evals, plugins, cases, context))
        else:
            problem = Problem(NO_PLUGIN, NO_PLUGIN_FIX, evals)
            readings.append(Reading(path, NAME, len(cases), errors=(problem,), unbound=True))
    linked = tuple(linked_cases(evals, set(case_folders), context))
    if suite := readings[0].suite:
        readings[0] = replace(readings[0], suite=replace(suite, unused=(*suite.unused, *linked)))
    return readings


def _enclosing_plugins(evals: str, context: Context) -> tuple[Plugin, ...]:
    """The plugin of the skill around the folder, or else the nearest folder that can be loaded as one."""
    if context.is_external:
        return ()
    skills = context.skills
    skill = context.enclosing_skill(evals)
    if skill is not None and (plugin := skills.plugins.of_skill(skill)):
        return (plugin,)
    for root in (folder for folder in parents(evals) if is_under(folder, context.root)):
        if declared := skills.plugins.declared_at(root):
            return declared
        if skills.plugins.at(root)[0].members:
            return skills.plugins.at(root)
    return ()


def _named_plugins(case: CaseReader, context: Context) -> tuple[Plugin, ...]:
    roots = (_plugin_root(case, written, context) for written in case.plugins)
    found = {plugin for root in roots if root is not None for plugin in context.skills.plugins.at(root)}
    return tuple(sorted(found, key=lambda plugin: plugin.folder))


def _plugin_root(case: CaseReader, written: str, context: Context) -> str | None:
    root = None if context.is_external else context.tree.resolve(case.folder, written)
    is_there = root is not None and is_under(root, context.root) and context.tree.is_folder(root)
    return root if is_there else None


def _read_suite(
    path: str, evals: str, plugins: tuple[Plugin, ...], cases: list[CaseReader], context: Context
) -> Reading:
    # Cases in a skill's own folder are that skill's, and get its settings.
    skill = context.enclosing_skill(evals)
    is_a_skills = any(member.folder == skill for plugin in plugins for member in plugin.members)
    owner = skill if is_a_skills and skill is not None else plugins[0].folder
    suite = Suite(path, NAME, (), (owner,), declares_neighbours=False, checks_first=True)
    suite = loading(suite, plugins, context.skills)
    loaded = plugins_of(suite, context.skills)
    shared_mocks = read_mocks(context.tree, posixpath.join(evals, MOCKS_FOLDER), loaded)
    unwanted = context.config.for_skill(owner).skip
    tasks: list[Task] = []
    skipped: list[Skip] = []
    for case, name in zip(cases, _unique_names(cases, evals), strict=True):
        try:
            if is_listed(name, "", unwanted):  # before its flaws can count
                raise Unrunnable(LISTED_UNDER_SKIP, is_flaw=False)
            mocks = read_mocks(context.tree, posixpath.join(case.folder, MOCKS_FOLDER), loaded)
            case.unused += mocks.unused
            task = _task_of(case, posixpath.dirname(evals), mocks.over(shared_mocks), context)
            tasks.append(_with_strays_named(replace(task, name=name), case, context))
        except Unrunnable as error:
            skipped.append(error.as_skip(name, case.file, None))
            misnamed = strays_in_case(context.tree, case.folder, frozenset())
            case.unused += (problem for problem, _ in misnamed if MISNAMED.search(problem.path or ""))
    answer_key = {file for case in cases for file in case.answer_key}
    for folder in (evals, *(case.folder for case in cases)):
        for inner in (MOCKS_FOLDER, GRADERS_FOLDER):
            answer_key.update(files_at(context.tree, posixpath.join(folder, inner)))
    tasks = [replace(task, support=task.support - answer_key) for task in tasks]
    suite = replace(
        suite,
        tasks=tuple(tasks),
        skipped=tuple(skipped),
        answer_key=frozenset(answer_key),
        fixtures=frozenset(file for task in tasks for file in task.support),
        unused=(*(problem for case in cases for problem in case.unused), *shared_mocks.unused),
    )
    ignored = {key for case in cases for key in case.ignored_keys}
    return Reading(path, NAME, len(cases), suite, ignored_keys=tuple(sorted(ignored)))


def _with_strays_named(task: Task, case: CaseReader, context: Context) -> Task:
    strays = list(strays_in_case(context.tree, case.folder, case.answer_key | case.named_files))
    case.unused += (problem for problem, _ in strays)
    lost = (posixpath.relpath(problem.path or "", case.folder) for problem, may_grade in strays if may_grade)
    return replace(task, lost_checks=(*task.lost_checks, *lost))


def _unique_names(cases: list[CaseReader], evals: str) -> list[str]:
    """Where cases share a name, as in `a/basic` and `b/basic`, all but the first get their path."""
    names: dict[str, None] = {}
    for case in cases:
        path = posixpath.relpath(case.folder, evals)
        names[f"{case.name} ({path})" if case.name in names else case.name] = None
    return list(names)


def _task_of(case: CaseReader, spec_folder: str, mocks: MockFolder, context: Context) -> Task:
    for written in case.plugins:
        if _plugin_root(case, written, context) is None:
            fix = "Correct the path, which is relative to the case's folder."
            raise Unrunnable(f"its plugin '{written}' is not in the repository", fix)
    task = case.task(spec_folder)
    readable = task.rules.readable if task.rules else ()
    support = {file for folder in readable for file in files_at(context.tree, folder)}
    if case.scaffold:
        support |= reached_by(case.scaffold, context.tree, context.root)
    case.named_files = frozenset(support)
    if case.scaffold:  # it may reach its own folder in any way
        support.update(files_at(context.tree, case.folder))
    return replace(task, mocks=mocks.usable(), support=frozenset(support))
