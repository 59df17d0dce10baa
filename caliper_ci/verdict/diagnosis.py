"""Why a task got worse, as far as its attempts show, and the command that shows it again."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from caliper_ci.changes.related_change import related_change
from caliper_ci.gate.draws import Attempts
from caliper_ci.gate.task_log import TaskLog
from caliper_ci.model import BASE, HEAD, Attempt, Baseline, Outcome, Task
from caliper_ci.report.escape import shell_line
from caliper_ci.report.notes import wrong_skills_loaded
from caliper_ci.results.result import Cause, CheckTally, Diagnosis
from caliper_ci.stages import Plan, PlannedSuite


class Blame(NamedTuple):
    cause: Cause
    folders: list[str]
    """The skills that the cause is about."""


def diagnose(
    plan: Plan, planned: PlannedSuite, log: TaskLog, checks: Sequence[CheckTally], *, is_worse: bool
) -> Diagnosis | None:
    """Explains the commonest kind of failure on the head. Returns None if the head never failed.

    `is_worse` says that the gate confirmed a fall, which a failure or two on the base then does not excuse.
    """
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

    worst = _check_to_name(checks, [pair[HEAD] for pair in telling]) if blame.cause is Cause.BODY else None
    if worst is not None:
        attempt = next(pair[HEAD] for pair in telling if _fails(pair[HEAD], worst))
        reason = attempt.checks[worst].evidence
        clue = f"{task.checks[worst].operands[0]} {reason} {attempt.excerpt}"
    elif blame.cause in (Cause.BODY, Cause.UNFINISHED):
        clue = reason
    else:
        clue = "description"
    is_compared = planned.baseline is Baseline.BASE and bool(bases)
    fails_alike = is_compared and not is_worse and _base_fails_alike(log, attempt, worst)
    is_the_change = is_compared and not fails_alike
    only_the_model_differs = is_the_change and planned.old_engine is not None and not planned.changes
    return Diagnosis(
        cause=Cause.MODEL if only_the_model_differs else blame.cause,
        check=None if worst is None else checks[worst].name,
        base_fails_alike=fails_alike,
        related_change=related_change(planned, clue) if is_the_change else "",
        reason=reason,
        excerpt="" if task.is_probe else attempt.excerpt,  # a probe may be ended before it answers
        skills=tuple(names[folder] for folder in blame.folders),
        reproduce=_command_to_reproduce(plan, planned, task),
    )


def _check_to_name(checks: Sequence[CheckTally], heads: Sequence[Attempt]) -> int | None:
    """Of the checks that these attempts fail, the one that fell most, and then the best on the base."""
    failing = [index for index in range(len(checks)) if any(_fails(head, index) for head in heads)]
    return max(failing, key=lambda index: (checks[index].fall, checks[index].pass_rates[0]), default=None)


def _fails(attempt: Attempt, check: int) -> bool:
    return check < len(attempt.checks) and not attempt.checks[check].passed


def _base_fails_alike(log: TaskLog, failure: Attempt, check: int | None) -> bool:
    """Whether the base fails in the same way, and at least half as often as the head."""

    def is_alike(attempt: Attempt) -> bool:
        if check is not None:
            return _fails(attempt, check)
        return (attempt.outcome, attempt.activation_passed) == (failure.outcome, failure.activation_passed)

    on_the_base, on_the_head = (fmean(map(is_alike, log.attempts(arm))) for arm in (BASE, HEAD))
    return 2 * on_the_base >= on_the_head


def _grades(attempt: Attempt) -> tuple[bool, int, bool | None]:
    return attempt.passed, attempt.checks_passed, attempt.activation_passed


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
    # With --model, the config's two models would not be compared.
    if "model" in plan.flags or (len(plan.engines) > 1 and not planned.new_models):
        words += ["--model", str(planned.engine)]
    for key in ("judge_model", "timeout"):
        if key in plan.flags:
            words += [f"--{key.replace('_', '-')}", str(plan.flags[key])]
    if plan.rehearse:
        words.append("--rehearse")
    return shell_line(words)
