"""The arms of `versus`: two skills from anywhere, as the base and the head of the same suites."""

import contextlib
import posixpath
from dataclasses import replace
from pathlib import Path

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.impact import Impact
from caliper_ci.changes.probes import with_probes
from caliper_ci.changes.skill_change import compare_skill
from caliper_ci.config import Config
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Baseline, Suite
from caliper_ci.prepare.arms import Arms, Found, Version
from caliper_ci.prepare.choose_config import under_request
from caliper_ci.prepare.choose_evals import Evals, choose_evals, skill_around
from caliper_ci.prepare.other_repos import OtherRepos
from caliper_ci.prepare.request import Request, TwoSkills
from caliper_ci.prepare.skill_source import Source, open_source
from caliper_ci.prepare.skill_url import fetch_source, is_url
from caliper_ci.prepare.task_names import names_of_no_task
from caliper_ci.results.result import Versus
from caliper_ci.stages import Origin

REASON = "A against B"


def from_two_skills(asked: TwoSkills, request: Request) -> Found:
    checkouts: list[Path] = []
    with contextlib.ExitStack() as stack, OtherRepos(Path.cwd(), request.remote) as others:

        def open_place(place: str) -> Source:
            if is_url(place):
                return fetch_source(place, others)
            source = stack.enter_context(open_source(Path(place), request.remote, request.out))
            checkouts.append(source.checkout)
            return source

        a, b = open_place(asked.a), open_place(asked.b)
        if a.header.errors or b.header.errors:
            raise BadInput(*a.header.errors, *b.header.errors)
        if asked.spec and (folder := skill_around(asked.spec)):
            evals = choose_evals([open_place(str(folder))], asked.spec)
        else:
            evals = choose_evals([b, a], asked.spec)
        is_fetched = bool(others.fetched)
        answer_key = evals.answer_key_from([a, b], asked.spec)
        impact = _impact(evals, _without(answer_key, a), _without(answer_key, b), is_fetched=is_fetched)
        notes = others.notes("A skill was fetched")
        notes += dict.fromkeys([*a.withheld_notes(), *b.withheld_notes()])

    if not impact.suites[0].changes[0].files:
        notes.append("A and B are the same to an agent, so any difference is noise.")
    config = under_request(_without_own_rules(evals.owner.config, is_fetched=is_fetched), request)
    tasks = [task for affected in impact.suites for task in affected.suite.tasks]
    impact = replace(impact, unknown_tasks=tuple(names_of_no_task(config.thresholds.must_pass, tasks)))
    command = ["versus", asked.a, asked.b]
    if asked.spec:
        command += ["--spec", asked.spec]
    root, versus = evals.owner.checkout, Versus(a=asked.a, b=asked.b)
    origin = Origin(root, tuple(checkouts), tuple(command), versus=versus, has_fetched_code=is_fetched)
    return Found(impact, origin, config, tuple(notes))


def _without(answer_key: set[str], side: Source) -> Version:
    """One of the two skills, less the evals' files. The other one often has a copy at the same place."""
    paths = {posixpath.normpath(posixpath.join(side.folder, path)) for path in answer_key}
    return Version(Catalog(side.tree, side.config, side.skills, answer_key=paths), side.folder)


def _impact(evals: Evals, a: Version, b: Version, *, is_fetched: bool) -> Impact:
    owner = evals.owner
    change = compare_skill(a.catalog, a.folder, b.catalog, b.folder)
    change = replace(change, after=replace(change.after, folder=owner.folder))
    compared = {side.catalog.skills[side.folder].install_name for side in (a, b)}
    arms = Arms(REASON, Baseline.BASE, a, b, owner.catalog)
    suites = []
    for suite in evals.suites:
        suite = _without_rivals(suite, owner, compared)
        if change.front_matter_changed and not change.after.loads_only_when_named:
            suite = with_probes(suite)
        if suite.tasks:
            affected = arms.of(suite, evals.catalog, () if is_fetched else suite.server_urls)
            suites.append(replace(affected, changes=(change,)))
    skipped = tuple(skip.problem for suite in evals.suites for skip in suite.skipped)
    if not suites:
        raise BadInput(Problem("No case of these evals can run.", "Name another file with --spec."), *skipped)
    return Impact(tuple(suites), skipped=skipped)


def _without_rivals(suite: Suite, owner: Source, compared: set[str]) -> Suite:
    """One of the two skills may be the other's neighbour, and would then be on both arms."""
    rivals = {folder for folder in suite.skills[1:] if owner.skills[folder].install_name in compared}
    for task in suite.tasks:
        if task.trigger and task.trigger.required & rivals:
            cause = f"'{task.name}' needs A and B installed side by side."
            raise BadInput(Problem(cause, "Name another file with --spec.", suite.path, task.line))
    return replace(suite, skills=tuple(folder for folder in suite.skills if folder not in rivals))


def _without_own_rules(config: Config, *, is_fetched: bool) -> Config:
    """A config's thresholds are about its own pull requests, and what it opens up is not for strangers."""
    kept = config.model_dump(
        exclude_unset=True, exclude={"thresholds": True, "skills": {"__all__": {"thresholds"}}}
    )
    if is_fetched:
        for key in ("pass_env", "network_allow", "allow_unisolated"):
            kept.pop(key, None)
        if config.network == "open":
            del kept["network"]
    return Config.model_validate(kept | {"confirm_gains": True})
