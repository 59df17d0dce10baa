"""Decides which tasks have kept attempts that a new run would make in the same way."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from caliper_ci.caliper_runs.conditions import checks_key, conditions_of
from caliper_ci.caliper_runs.kept_attempts import KeptAttempt, KeptAttempts, KeptTask
from caliper_ci.caliper_runs.spec import Spec
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Task
from caliper_ci.runner.regrading import Regrading
from caliper_ci.text.shorten import listed


def regradable_tasks(
    spec: Spec, store: KeptAttempts, say: Callable[[str], None], *, tasks_were_named: bool
) -> dict[str, KeptTask]:
    """By name. Raises BadInput for a task that was named, or was in the last run, and cannot be regraded.

    Other such tasks are left out, with a note.
    """
    found = {task.name: kept for task in spec.tasks if (kept := store.find(task.name))}
    missing = [task.name for task in spec.tasks if task.name not in found]
    if missing and (tasks_were_named or not found):
        cause = f"No attempt that could be graded is kept of {_quoted(missing)}."
        raise BadInput(Problem(cause, "Run once without --regrade, from the same repository."))
    changes = {
        task.name: changed
        for task in spec.tasks
        if task.name in found and (changed := _changes(spec, task, found[task.name]))
    }
    last_run = max(kept.started for kept in found.values())
    asked_for = {name for name, kept in found.items() if tasks_were_named or kept.started == last_run}
    if refused := {name: changed for name, changed in changes.items() if name in asked_for}:
        fix = "Run again without --regrade, or go back to that run's files and flags."
        raise BadInput(*(Problem(cause, fix) for cause in _more_than_checks(refused)))
    if missing:
        say(f"note: Left out, having no kept attempt: {_quoted(missing)}.")
    for cause in _more_than_checks(changes):
        say(f"note: {cause} That is left out.")
    return {name: kept for name, kept in found.items() if name not in changes}


def could_be_regraded(spec: Spec, store: KeptAttempts) -> bool:
    """Whether a check changed and nothing else did, and a regrade would have all this run's attempts."""
    has_a_new_check = False
    for task in spec.tasks:
        kept = store.find(task.name)
        if not kept or len(kept.attempts) != spec.plan.config.k or _changes(spec, task, kept):
            return False
        has_a_new_check |= checks_key(task) != kept.checks_key
        for attempt in kept.attempts:
            regrading = regrading_of(spec, task, attempt)
            if not attempt.can_be_graded or regrading.obstacle(attempt.files.gaps):
                return False
            has_a_new_check |= bool(regrading.to_grade)
    return has_a_new_check


def regrading_of(spec: Spec, task: Task, attempt: KeptAttempt) -> Regrading:
    return Regrading(spec.assignment(task), spec.judge_key, attempt.verdicts)


def _changes(spec: Spec, task: Task, kept: KeptTask) -> str:
    changes = conditions_of(spec, task).changes_since(kept.conditions)
    if "k" in spec.plan.flags and spec.plan.config.k != kept.k:
        changes.append(f"--k (was {kept.k}, is {spec.plan.config.k})")
    return "; ".join(changes)


def _more_than_checks(changes: Mapping[str, str]) -> Iterator[str]:
    """A sentence for all the tasks that have the same changes."""
    for changed in dict.fromkeys(changes.values()):
        names = _quoted(name for name in changes if changes[name] == changed)
        yield f"More than checks changed since the last run of {names}: {changed}."


def _quoted(names: Iterable[str]) -> str:
    return listed([f"'{name}'" for name in names])
