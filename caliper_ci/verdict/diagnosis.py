"""Why a task got worse, as far as its attempts show, and the command that shows it again."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from caliper_ci.changes.related_change import related_change
from caliper_ci.gate.draws import Attempts
from caliper_ci.gate.task_log import TaskLog
from caliper_ci.model import BASE, HEAD, Attempt, Outcome, Task
from caliper_ci.report.notes import wrong_skills_loaded
from caliper_ci.results.result import Cause, CheckTally, Diagnosis
from caliper_ci.stages import Plan, PlannedSuite


class Blame(NamedTuple):
    cause: Cause
    folders: list[str]
    """The skills that the cause is about."""


def diagnose(
    plan: Plan, planned: PlannedSuite, log: TaskLog, checks: Sequence[CheckTally]
) -> Diagnosis | None:
    """Explains the commonest kind of failure on the head. Returns None if the head never failed."""
    task = log.task
    # A head that ran alone is held against the task's first base.
    first_base = {BASE: bases[0]} if (bases := log.attempts(BASE)) else {}
    pairs = [{**first_base, **draw} for draw in log.draws if HEAD in draw]
    failed = [pair for pair in pairs if not pair[HEAD].is_flawless or pair[HEAD].activation_passed is False]
    if not failed:
        return None
    # A failure that the base shares says less about the change.
    new_failures = [pair for pair in failed if BASE in pair and _grades(pair[BASE]) != _grades(pair[HEAD])]
    telling = new_failures or failed
    blames = [_blame(task, planned, pair) for pair in telling]
    blame = max(blames, key=blames.count)
    attempt = telling[blames.index(blame)][HEAD]
    names = {skill.folder: skill.name for skill in planned.head}
    reason = attempt.reason or _activation_reason(task, attempt, names)

    check_name = None
    if blame.cause is Cause.BODY and checks:
        worst = max(range(len(checks)), key=lambda index: _fall(checks[index]))
        heads = [pair[HEAD] for pair in telling if worst < len(pair[HEAD].checks)]
        if failing := [head for head in heads if not head.checks[worst].passed]:
            attempt, reason = failing[0], failing[0].checks[worst].evidence
        check_name = checks[worst].name
        clue = f"{task.checks[worst].operands[0]} {reason} {attempt.excerpt}"
    elif blame.cause is Cause.UNFINISHED:
        clue = reason
    else:
        clue = "description"
    return Diagnosis(
        cause=blame.cause,
        check=check_name,
        related_change=related_change(planned, clue),
        reason=reason,
        excerpt="" if task.is_probe else attempt.excerpt,  # a probe may be ended before it answers
        skills=tuple(names[folder] for folder in blame.folders),
        reproduce=_command_to_reproduce(plan, planned, task),
    )


def _grades(attempt: Attempt) -> tuple[bool, int, bool | None]:
    return attempt.passed, attempt.checks_passed, attempt.activation_passed


def _fall(check: CheckTally) -> float:
    before = check.base.passed / check.base.total if check.base and check.base.total else 1
    return before - check.head.passed / check.head.total


def _blame(task: Task, planned: PlannedSuite, pair: Attempts) -> Blame:
    head = pair[HEAD]
    if task.trigger:
        wanted = set(task.trigger.required)
    elif BASE in pair:
        wanted = set(pair[BASE].loaded)
    elif task.rules:  # its graders say what it wants
        wanted = set()
    else:
        wanted = set(planned.suite.skills[:1])
    missing = wanted - set(head.loaded)
    extra = {*head.loaded, *head.failed_to_load} - wanted
    changed = {change.folder for change in planned.changes}
    timed_out = head.outcome is Outcome.TIMEOUT

    if head.breakdown or (timed_out and not head.loaded):
        return Blame(Cause.UNFINISHED, sorted(changed))
    if missing and extra & changed:
        return Blame(Cause.NEIGHBOUR, sorted(extra & changed))
    if missing:
        return Blame(Cause.DESCRIPTION, sorted(missing))
    if extra and head.activation_passed is False:
        return Blame(Cause.OVER_TRIGGERS, sorted(extra))
    loaded = sorted(changed.intersection(head.loaded) or head.loaded)
    return Blame(Cause.TIMEOUT if timed_out else Cause.BODY, loaded)


def _activation_reason(task: Task, attempt: Attempt, names: dict[str, str]) -> str:
    wanted = sorted(task.trigger.required) if task.trigger else []
    return wrong_skills_loaded(
        [names[folder] for folder in wanted],
        [names[folder] for folder in attempt.loaded],
        [names[folder] for folder in attempt.failed_to_load],
    )


def _command_to_reproduce(plan: Plan, planned: PlannedSuite, task: Task) -> str:
    words = ["caliper-ci", *plan.origin.command]
    if plan.origin.versus:
        words += ["--task", task.name]
    elif not plan.origin.lift:
        words += ["--spec", planned.suite.path, "--task", task.name]
    if "model" in plan.flags or len(plan.engines) > 1:
        words += ["--model", str(planned.engine)]
    for key in ("judge_model", "timeout"):
        if key in plan.flags:
            words += [f"--{key.replace('_', '-')}", str(plan.flags[key])]
    if plan.rehearse:
        words.append("--rehearse")
    return shlex.join(words)
