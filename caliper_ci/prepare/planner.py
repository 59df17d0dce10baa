"""From two refs to the settings and the plan. Starts no agent."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from caliper_ci.agents.registry import agent_for, configured_engines
from caliper_ci.changes.find_impact import find_impact
from caliper_ci.changes.impact import Impact, PlannedSuite
from caliper_ci.config import CONFIG_FILE, Config, EvalsRepo
from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.gate.budget import Screening
from caliper_ci.model import Baseline, Engine
from caliper_ci.prepare.other_repos import OtherRepos
from caliper_ci.prepare.request import Request as Request
from caliper_ci.prepare.settings import Settings, read_settings
from caliper_ci.proxy.upstream import PROVIDERS
from caliper_ci.repo.git import GitTree, Repo, open_repo
from caliper_ci.repo.tree import Withheld, parents
from caliper_ci.report.withheld import withheld_in, withheld_notes
from caliper_ci.results.lift import Subject
from caliper_ci.specs.skills import Skills


@dataclass(frozen=True)
class Prepared:
    request: Request
    root: Path
    base: str | None
    head: str | None
    config: Config
    engines: tuple[Engine, ...]
    judge: Engine
    plan: Impact
    """It has each suite once for each engine."""
    notes: tuple[str, ...]
    comment_template: str | None = None
    screening: Screening | None = None
    """A shard's part of the whole plan's."""
    suites_set_aside: int = 0
    """They still share the chance of a false alarm."""
    subject: Subject | None = None
    """The skill whose lift is measured."""
    checkouts: tuple[Path, ...] | None = None
    """What no attempt should see, if that is not `root`."""
    has_fetched_code: bool = False
    """A skill or its evals came from a URL."""

    @property
    def key_variables(self) -> tuple[str, ...]:
        """Those that its agents and its judge need."""
        apis = (agent_for(engine).api(engine) for engine in (*self.engines, self.judge))
        return tuple(dict.fromkeys(PROVIDERS[api].usual_key for api in apis if api))

    @property
    def declared_urls(self) -> list[str]:
        if self.request.keeps_a_stranger_offline:
            return []
        return [url for planned in self.plan.suites for url in planned.declared_urls]

    def engine_of(self, planned: PlannedSuite) -> Engine:
        return planned.engine or self.engines[0]

    def with_suites(self, suites: list[PlannedSuite]) -> "Prepared":
        return replace(self, plan=replace(self.plan, suites=tuple(suites)))


def prepare(request: Request) -> Prepared:
    with open_repo(request.repo) as repo, contextlib.ExitStack() as stack:
        head = repo.commit(request.head) if request.head else None
        head_tree = repo.tree(head) if head else repo.working_tree()
        base, base_tree, settings = _base_and_settings(repo, request, head, head_tree)
        config = request.applied_to(settings.config)
        others = stack.enter_context(OtherRepos(repo.root, request.remote))
        fetch_evals = partial(evals_tree, others, config.evals_repo) if config.evals_repo else None
        plan = find_impact(base_tree, head_tree, config, fetch_evals)
        template, plan = _comment_template(settings, plan)
        notes = [*settings.notes, *others.notes("Evals were also read")]
        notes += withheld_notes(_withheld_nearby(head_tree, plan))
        if _cache_is_committed(request, repo.root, head_tree):
            notes.append("The cache was not used, because the repository has files in its folder.")
            request = replace(request, cache=None)
    if base is None:  # no change is to blame for any flaw
        plan = replace(plan, errors=(), warnings=(*plan.errors, *plan.warnings))
    if settings.errors and (settings.changed or plan.suites):
        plan = replace(plan, errors=(*settings.errors, *plan.errors))
    notes += [
        f"{old or '.'} moved to {new or '.'}, and is followed there." for old, new in plan.moved.items()
    ]
    engines, judge = configured_engines(config)
    suites = [replace(planned, engine=engine) for planned in _narrowed(plan, request) for engine in engines]
    if base is None:  # the head's own settings apply
        suites = [replace(planned, declared_urls=planned.suite.server_urls) for planned in suites]
    if base is None or request.head_only:
        reason = "every suite was asked for" if base is None else "seeding the baseline"
        suites = [
            replace(p, baseline=Baseline.SAME_SKILLS, base=(), changes=(), reason=reason) for p in suites
        ]
    shown_head = request.reported_head or head
    prepared = Prepared(
        request, repo.root, base, shown_head, config, engines, judge, plan, tuple(notes), template
    )
    return prepared.with_suites(suites if request.head_only else with_lift_arms(suites, config))


def with_lift_arms(suites: list[PlannedSuite], config: Config) -> list[PlannedSuite]:
    """`min_lift` needs an arm without the skill."""
    return [
        p if config.thresholds_for(p.configured_as).min_lift is None else p.measuring_lift() for p in suites
    ]


def _base_and_settings(
    repo: Repo, request: Request, head: str | None, head_tree: GitTree
) -> tuple[str | None, GitTree, Settings]:
    if request.base is None:
        return None, GitTree(repo, "", {}, {}), read_settings(head_tree, head_tree, head_tree, trusted=True)
    tip = repo.commit(request.base)
    # Against a base that has moved on, a branch would be blamed for other people's changes.
    shared = request.fork_point or repo.merge_base(tip, head or "HEAD")
    base = tip if shared is None or (shared == head and not request.fork_point) else shared
    tree = repo.tree(base)
    settings = read_settings(tree if base == tip else repo.tree(tip), tree, head_tree, trusted=head is None)
    if base != tip:
        note = f"Compared with {base[:7]}, where this branch left {request.base[:40]}."
        settings = replace(settings, notes=(*settings.notes, note))
    return base, tree, settings


def evals_tree(others: OtherRepos, source: EvalsRepo) -> GitTree:
    if tree := others.fetch(source.repo, source.ref):
        return tree
    cause = f"'{source.ref}' could not be fetched from the evals repository {source.repo}."
    raise CannotMeasure(
        Problem(cause, "Check `evals_repo`. A private one needs a `github-token` that can read it.")
    )


def _withheld_nearby(head: GitTree, plan: Impact) -> Mapping[str, Withheld]:
    """A credential elsewhere in the repository is no news when nothing runs."""
    if not head.withheld or plan.suites or plan.errors:
        return head.withheld
    return withheld_in(head, Skills(head).folders)


def _comment_template(settings: Settings, plan: Impact) -> tuple[str | None, Impact]:
    name = settings.config.comment_template
    if name and (path := settings.source.find_file(name)):
        return settings.source.read(path).decode("utf-8-sig", errors="replace"), plan
    missing = Problem(f"The base has no comment template '{name}'.", "Correct the path.", CONFIG_FILE)
    return None, replace(plan, warnings=(*plan.warnings, missing)) if name else plan


def _cache_is_committed(request: Request, root: Path, head: GitTree) -> bool:
    """A journal that a pull request committed could hold any verdict that it likes."""
    if request.cache is None or request.head is None:
        return False
    spellings = {Path(os.path.abspath(request.cache)), request.cache.resolve()}
    inside = ["/".join(path.relative_to(root).parts) for path in spellings if path.is_relative_to(root)]
    return any(head.under(path) or any(map(head.entry, (path, *parents(path)))) for path in inside)


def _narrowed(plan: Impact, request: Request) -> list[PlannedSuite]:
    suites = [planned for planned in plan.suites if not request.specs or planned.suite.path in request.specs]
    unknown = set(request.specs) - {planned.suite.path for planned in suites}
    unknown |= set(request.tasks) - {task.name for planned in suites for task in planned.suite.tasks}
    if unknown and not plan.errors:
        cause = f"This change runs no spec or task called '{min(unknown)}'."
        raise BadInput(Problem(cause, "`caliper-ci plan` lists the specs that it runs."))
    narrowed = []
    for planned in suites:
        tasks = tuple(task for task in planned.suite.tasks if not request.tasks or task.name in request.tasks)
        if tasks:
            narrowed.append(replace(planned, suite=replace(planned.suite, tasks=tasks)))
    return narrowed
