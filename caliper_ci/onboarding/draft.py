"""`draft`: has a model write a skill's first evals, in the skill's own folder."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from caliper_ci.agents.registry import configured_engines
from caliper_ci.changes.load_skills import load_skill
from caliper_ci.config import Config
from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.measure.drafting.drafter import open_drafter
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.model import Skill
from caliper_ci.onboarding.calibrate_draft import calibrated, cost_of_calibrating, run_draft
from caliper_ci.prepare.choose_config import under_request
from caliper_ci.prepare.request import OneSkill, Request
from caliper_ci.prepare.skill_source import open_source
from caliper_ci.repo.git import is_ignored
from caliper_ci.report.numbers import dollars, plural
from caliper_ci.specs.drafts import EVALS_FILE, TRIGGERS_FILE, Draft
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.store.out_folder import OutFolder
from caliper_ci.system.ownership import create_file, make_folders


class Subject(NamedTuple):
    folder: Path
    name: str
    skill: Skill
    config: Config
    checkout: Path


def draft_evals(
    asked: OneSkill, request: Request, open_out: Callable[[], OutFolder], world: OutsideWorld
) -> Iterator[str]:
    """Yields what to tell the user. A draft that is paid for is written even if its calibration fails."""
    assert isinstance(asked.skill, Path)
    subject = _read_subject(asked.skill, request)
    out = open_out() if asked.calibrate else None
    if out:
        world.progress.say(cost_of_calibrating(subject.config, rehearse=request.rehearse))
    _, judge = configured_engines(subject.config)
    with open_drafter(subject.config, judge, [subject.checkout], world, rehearse=request.rehearse) as drafter:
        draft, cost = drafter.draft(subject.skill, subject.config.max_cost), drafter.dollars
    if cost and not request.rehearse:
        world.progress.say(f"The draft cost {dollars(cost)}.")
    if out:
        try:
            sampled = run_draft(replace(request, source=replace(asked, draft=draft)), cost or 0, out, world)
        except Exception:
            yield from _write(draft, subject)
            yield "They are as the model wrote them, since the calibration did not finish."
            raise
        draft, remarks = calibrated(draft, sampled)
        yield from remarks
        if not (draft.tasks or draft.should_load):
            cause = "No part of the draft told the skill from having none, so nothing was written."
            raise CannotMeasure(Problem(cause, "Draft again, or without --calibrate to edit it yourself."))
    yield from _write(draft, subject)
    if request.rehearse:
        yield "The model was scripted, so they show only the form. Remove them before a real draft."
    else:
        yield f"A model wrote them ({draft.model}). Read and correct them before you commit them."


def _read_subject(given: Path, request: Request) -> Subject:
    """Raises BadInput if the files could not be written, since the call would be paid for in vain."""
    with open_source(given, request.remote) as source:
        folder, header = given.parent if given.name == SKILL_FILE else given, source.header
        if header.errors:
            raise BadInput(*(replace(problem, path=str(folder / SKILL_FILE)) for problem in header.errors))
        _refuse_what_is_in_the_way(folder)
        skill = load_skill(source.catalog, source.folder, source.folder, ())
        return Subject(folder, header.name, skill, under_request(source.config, request), source.checkout)


def _refuse_what_is_in_the_way(folder: Path) -> None:
    for path in (folder / EVALS_FILE, folder / TRIGGERS_FILE):
        if os.path.lexists(path):
            fix = "Add cases to it, or move it away and draft again."
            raise BadInput(Problem("It exists already, and nothing is overwritten.", fix, str(path)))
    evals = (folder / EVALS_FILE).parent
    if os.path.lexists(evals) and not evals.is_dir():
        raise BadInput(Problem("This is no folder, so no evals can go in it.", "Move it away.", str(evals)))
    if not os.access(place := evals if evals.is_dir() else folder, os.W_OK):
        raise BadInput(Problem("This folder cannot be written to.", "Check its permissions.", str(place)))


def _write(draft: Draft, subject: Subject) -> Iterator[str]:
    """Yields a sentence for each file."""
    checks = sum(len(task.expectations) for task in draft.tasks)
    misses = f"{len(draft.near_misses)} near {'miss' if len(draft.near_misses) == 1 else 'misses'}"
    requests = plural(len(draft.should_load), "request")
    contents = {
        EVALS_FILE: f"{plural(len(draft.tasks), 'task')} with {plural(checks, 'check')}",
        TRIGGERS_FILE: f"{requests} that should load the skill, and {misses}",
    }
    for name, text in draft.files(subject.name).items():
        path = subject.folder / name
        make_folders(path.parent)
        with create_file(path) as file:
            file.write(text.encode())
        yield f"Wrote {path}: {contents[name]}."
        if is_ignored(path):
            yield "Git ignores that file, so no run will see it until you add it with `git add --force`."
