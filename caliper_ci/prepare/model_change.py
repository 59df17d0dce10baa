"""A change to the config's `model`: every suite runs on the old model and on the new one.

Only the model and the effort are taken from the head. The agent, the judge, the budget and the thresholds
stay the base's.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from caliper_ci.agents.registry import configured_engine, parse_engine
from caliper_ci.changes.impact import AffectedSuite, Impact
from caliper_ci.config import Config
from caliper_ci.model import Baseline, Engine
from caliper_ci.report import model_notes

REASON = "model changed"


class ModelChange(NamedTuple):
    moves: Mapping[Engine, Engine]
    """The new engine, by the one that it replaces."""
    notes: tuple[str, ...] = ()


def model_change(config: Config, proposed: Config, author_may_write: Callable[[], bool]) -> ModelChange:
    """Pairs each model that the head adds with one of the same agent that it drops."""
    old, new = (list(dict.fromkeys(map(parse_engine, each.model))) for each in (config, proposed))
    dropped = [engine for engine in old if engine not in new]
    moves = {}
    notes = []
    for added in (engine for engine in new if engine not in old):
        replaced = next((each for each in dropped if each.backend == added.backend), None)
        if replaced:
            dropped.remove(replaced)
            engine = configured_engine(str(replaced), config)
            moves[engine] = replace(engine, model=added.model, effort=added.effort)
        else:
            notes.append(model_notes.replaces_nothing(added))
    if moves and not author_may_write():
        return ModelChange({}, (model_notes.NEEDS_WRITE_ACCESS, *notes))
    return ModelChange(moves, tuple(notes))


def with_model_change(impact: Impact, everything: Impact, change: ModelChange, config: Config) -> Impact:
    """Adds the suites for the new models. `everything` holds every suite of the head."""
    new_models = tuple(map(str, change.moves.values()))
    by_path = {each.suite.path: _with_the_same_skills(each) for each in everything.suites}
    of_the_base = []
    for affected in impact.suites:
        whole = by_path.get(affected.suite.path)
        if affected.has_the_bases_tasks:
            of_the_base.append(_with_both_changes(affected, affected))
        elif whole:
            by_path[affected.suite.path] = _with_both_changes(affected, whole)
    suites = [replace(each, new_models=new_models) for each in (*by_path.values(), *of_the_base)]
    on_other_models = (each for each in impact.suites if each.changes or not each.has_removed_tasks)
    keeps_a_model = len(set(map(parse_engine, config.model))) > len(change.moves)
    return replace(
        impact,
        suites=(*on_other_models, *suites) if keeps_a_model else tuple(suites),
        skipped=tuple(dict.fromkeys((*impact.skipped, *everything.skipped))),
        # An eval file that was broken already is not this change's fault, and does not run.
        warnings=tuple(dict.fromkeys((*impact.warnings, *everything.errors))),
    )


def _with_the_same_skills(affected: AffectedSuite) -> AffectedSuite:
    return replace(
        affected,
        reason=REASON,
        baseline=Baseline.BASE,
        base=affected.head,
        changes=(),
        unmoved_tasks=frozenset(),
        declared_urls=affected.suite.server_urls,  # which this change has not touched
    )


def _with_both_changes(affected: AffectedSuite, whole: AffectedSuite) -> AffectedSuite:
    """The base's skills on the old model, against the head's on the new. Any task can move."""
    if affected.baseline is Baseline.SAME_SKILLS:
        affected = replace(affected, baseline=Baseline.BASE, base=affected.head)
    names = {task.name for task in affected.suite.tasks}
    tasks = (*affected.suite.tasks, *(task for task in whole.suite.tasks if task.name not in names))
    return replace(
        affected,
        suite=replace(affected.suite, tasks=tasks),
        reason=f"{affected.reason}, and {REASON}",
        unmoved_tasks=frozenset(),
    )
