"""The arms of `diff`: the skills that a change affects, as its base and its head have them."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from caliper_ci.changes.drafted import impact_on_drafts
from caliper_ci.changes.find_impact import find_impact
from caliper_ci.changes.impact import Impact
from caliper_ci.config import CONFIG_FILE, Thresholds
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Baseline
from caliper_ci.prepare.arms import Found
from caliper_ci.prepare.choose_config import Settings, read_settings, under_request
from caliper_ci.prepare.config_changes import config_changes
from caliper_ci.prepare.model_change import ModelChange, model_change, with_model_change
from caliper_ci.prepare.needed_tasks import only_needed_tasks
from caliper_ci.prepare.only_what_is_asked import about_these_alone
from caliper_ci.prepare.other_repos import OtherRepos
from caliper_ci.prepare.request import Request, TwoCommits
from caliper_ci.repo.git import open_repo
from caliper_ci.repo.git_tree import GitTree
from caliper_ci.repo.memory_tree import MemoryTree
from caliper_ci.repo.tree import Withheld, parents
from caliper_ci.report.model_notes import without_evals
from caliper_ci.report.withheld import withheld_in, withheld_notes
from caliper_ci.results.config_change import ConfigChange
from caliper_ci.specs.skills import Skills
from caliper_ci.stages import Origin
from caliper_ci.text.decoding import to_text


def from_commits(source: TwoCommits, request: Request) -> Found:
    with open_repo(source.repo, request.remote) as repo, OtherRepos(repo.root, request.remote) as others:
        tip, base, head = source.resolved(repo)
        head_tree = repo.tree(head) if head else repo.working_tree(request.out)
        if tip is None or base is None:
            base_tree = GitTree(repo.objects, {}, {})
            settings = read_settings(head_tree, head_tree, head_tree, trusted=True)
            notes = list(settings.notes)
        else:
            base_tree = repo.tree(base)
            tip_tree = base_tree if base == tip else repo.tree(tip)
            settings = read_settings(tip_tree, base_tree, head_tree, trusted=head is None)
            notes = list(settings.notes)
            if base != tip:
                notes.append(f"Compared with {base[:7]}, where this branch left {source.base:.40}.")

        config = under_request(settings.config, request)
        fetch_evals = partial(others.fetch_evals, config.evals_repo) if config.evals_repo else None
        is_a_whole_change = base is not None and not (source.head_only or source.specs or request.tasks)
        edits, models = _edits_to_the_config(settings, source, request, head_tree)
        if source.drafts:
            config = config.with_thresholds(Thresholds())
            impact = impact_on_drafts(base_tree, head_tree, config, MemoryTree(source.drafts))
        else:
            impact = find_impact(
                base_tree,
                head_tree,
                config,
                fetch_evals,
                reviews=is_a_whole_change,
                new_model=bool(models.moves),
            )
        cautions = list(models.notes)
        if models.moves:
            everything = find_impact(GitTree(repo.objects, {}, {}), head_tree, config, fetch_evals)
            impact = with_model_change(impact, everything, models, config)
            if everything.untested and is_a_whole_change:
                cautions.append(without_evals(everything.untested))
        template = _comment_template(settings)
        notes += others.notes("Evals were also read")
        notes += withheld_notes(_withheld_nearby(head_tree, impact))
        cache_is_committed = bool(head and request.cache and _has_files(head_tree, repo.root, request.cache))

    if cache_is_committed:  # a journal that a pull request wrote could hold any verdict that it likes
        notes.append("The cache was not used, because the repository has files in its folder.")
    for old, new in impact.moved.items():
        notes.append(f"{old or '.'} moved to {new or '.'}, and is followed there.")
    if config.comment_template and template is None:
        cause = f"The base has no comment template '{config.comment_template}'."
        warning = Problem(cause, "Correct the path.", CONFIG_FILE)
        impact = replace(impact, warnings=(*impact.warnings, warning))
    if base is None:
        impact = _without_a_base(impact)
    elif source.head_only:
        impact = _head_alone(impact, "seeding the baseline")
    if settings.errors and (settings.changed or impact.suites):
        impact = replace(impact, errors=(*settings.errors, *impact.errors))
    _refuse_unknown_specs(source.specs, impact)
    # A seeded baseline is for later changes, which may need any task, and `--task` may name any.
    if base is not None and not source.head_only and not request.tasks:
        impact, left_out_notes = only_needed_tasks(impact, config, source.specs)
        notes += left_out_notes
    if source.specs:
        impact = about_these_alone(
            impact, [each for each in impact.suites if each.suite.path in source.specs]
        )

    shown_head = source.reported_head or head
    # With no --head it runs the working tree, and so tests the author's fix.
    command = ("diff", "--base", base[:12]) if base else ("diff", "--all")
    return Found(
        impact,
        Origin(
            repo.root,
            (repo.root,),
            command,
            base,
            shown_head,
            comment_template=template,
            config_changes=edits,
        ),
        config,
        tuple(notes),
        cautions=tuple(cautions),
        new_engines=models.moves,
        base_chose_engines=settings.source is not head_tree and not request.names_an_engine,
        cache_is_committed=cache_is_committed,
        only_fills_the_cache=source.head_only,
    )


def _edits_to_the_config(
    settings: Settings, source: TwoCommits, request: Request, head: GitTree
) -> tuple[tuple[ConfigChange, ...], ModelChange]:
    """A key that a flag or an input overrides has no effect, before the merge or after it."""
    if settings.edit is None or source.head_only or source.drafts:
        return (), ModelChange({})
    before, after = (each.overridden(request.flags) for each in settings.edit)
    models = ModelChange({})
    if before.model != after.model:
        models = model_change(settings.config, after, request.author_may_write)
    return config_changes(before, after, Skills(head).folders), models


def _without_a_base(impact: Impact) -> Impact:
    """No change is to blame for any flaw, and the head's own MCP servers are the user's."""
    suites = tuple(replace(each, declared_urls=each.suite.server_urls) for each in impact.suites)
    impact = replace(impact, suites=suites, errors=(), warnings=(*impact.errors, *impact.warnings))
    return _head_alone(impact, "every suite was asked for")


def _head_alone(impact: Impact, reason: str) -> Impact:
    alone = partial(replace, baseline=Baseline.SAME_SKILLS, base=(), changes=(), reason=reason)
    return replace(impact, suites=tuple(alone(each) for each in impact.suites if not each.has_removed_tasks))


def _refuse_unknown_specs(paths: tuple[str, ...], impact: Impact) -> None:
    unknown = set(paths) - {affected.suite.path for affected in impact.suites}
    if unknown and not impact.errors:
        cause = f"This change runs no spec called '{min(unknown)}'."
        fix = "If you have undone the change, there is nothing to test. `caliper-ci plan` lists what runs."
        raise BadInput(Problem(cause, fix))


def _withheld_nearby(head: GitTree, impact: Impact) -> Mapping[str, Withheld]:
    """The untracked credentials that are worth a note. When nothing runs, only those in a skill are."""
    if not head.withheld or impact.suites or impact.errors:
        return head.withheld
    return withheld_in(head, Skills(head).folders)


def _comment_template(settings: Settings) -> str | None:
    name = settings.config.comment_template
    if name and (path := settings.source.find_file(name)):
        return to_text(settings.source.read(path))
    return None


def _has_files(tree: GitTree, root: Path, folder: Path) -> bool:
    """Whether a commit has files in a folder on disk, or a file or link on the way to it."""
    for spelling in (Path(os.path.abspath(folder)), folder.resolve()):
        if spelling.is_relative_to(root):
            path = "/".join(spelling.relative_to(root).parts)
            if tree.under(path) or any(map(tree.entry, (path, *parents(path)))):
                return True
    return False
