"""Why a task got worse, as far as its attempts show."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from caliper_ci.changes.impact import PlannedSuite
from caliper_ci.changes.related import related_change
from caliper_ci.gate.suite_gate import TaskLog
from caliper_ci.model import BASE, HEAD, Attempt, Outcome, Task
from caliper_ci.prepare.planner import Prepared
from caliper_ci.results.result import Cause, CheckTally, Diagnosis

REPEATED_FLAGS = ("judge_model", "timeout")


def diagnose(
    prepared: Prepared, planned: PlannedSuite, log: TaskLog, checks: Sequence[CheckTally]
) -> Diagnosis | None:
    """From the commonest kind of failure on the head, among the pairs where the base did better."""
    pairs = log.pairs
    failed = [pair for pair in pairs if not pair[HEAD].passed or pair[HEAD].activation_passed is False]
    lost = [pair for pair in failed if BASE in pair and _standing(pair[BASE]) != _standing(pair[HEAD])]
    if not failed:
        return None
    findings = [(_cause(log.task, planned, p[HEAD], p.get(BASE)), p[HEAD]) for p in lost or failed]
    commonest = Counter(finding for finding, _ in findings).most_common(1)[0][0]
    (cause, folders), attempt = next(entry for entry in findings if entry[0] == commonest)
    names = {skill.folder: skill.name for skill in planned.head}
    worst = _worst_check(checks) if cause is Cause.BODY else None
    reason = attempt.reason or _activation_reason(log.task, attempt, names)
    if worst is not None:
        results = ((p[HEAD], result) for p in lost or failed for result in p[HEAD].checks[worst : worst + 1])
        attempt, reason = next(((a, r.evidence) for a, r in results if not r.passed), (attempt, reason))
    if worst is not None:
        subject = f"{log.task.checks[worst].operands[0]} {reason} {attempt.excerpt}"
    else:
        subject = reason if cause is Cause.UNFINISHED else "description"
    return Diagnosis(
        cause=cause,
        check=None if worst is None else checks[worst].name,
        related_change=related_change(planned, subject),
        reason=reason,
        excerpt="" if log.task.is_probe else attempt.excerpt,  # a probe may be ended before it answers
        skills=tuple(names[folder] for folder in folders),
        reproduce=_reproduce(prepared, planned, log.task),
    )


def _worst_check(checks: Sequence[CheckTally]) -> int | None:
    def loss(index: int) -> int:
        base, head = checks[index].base, checks[index].head
        return (base.passed if base else head.total) - head.passed

    return max(range(len(checks)), key=loss, default=None)


def _standing(attempt: Attempt) -> tuple[bool, int, bool | None]:
    return attempt.passed, attempt.checks_passed, attempt.activation_passed


def _cause(
    task: Task, planned: PlannedSuite, head: Attempt, base: Attempt | None
) -> tuple[Cause, tuple[str, ...]]:
    wanted = set(task.trigger.required if task.trigger else base.loaded if base else planned.suite.skills[:1])
    missing, extra = wanted - set(head.loaded), {*head.loaded, *head.failed_to_load} - wanted
    changed = {change.folder for change in planned.changes}
    if head.breakdown or (head.outcome is Outcome.TIMEOUT and not head.loaded):
        return Cause.UNFINISHED, tuple(sorted(changed))
    if missing and extra & changed:
        return Cause.NEIGHBOUR, tuple(sorted(extra & changed))
    if missing:
        return Cause.DESCRIPTION, tuple(sorted(missing))
    if extra and head.activation_passed is False:
        return Cause.OVER_TRIGGERS, tuple(sorted(extra))
    loaded = tuple(sorted(changed.intersection(head.loaded) or head.loaded))
    return (Cause.TIMEOUT if head.outcome is Outcome.TIMEOUT else Cause.BODY), loaded


def _activation_reason(task: Task, attempt: Attempt, names: dict[str, str]) -> str:
    def listed(folders: Sequence[str]) -> str:
        return ", ".join(names[folder] for folder in folders) or "no skill"

    wanted = sorted(task.trigger.required) if task.trigger else []
    in_vain = f", and called for {listed(attempt.failed_to_load)} in vain" if attempt.failed_to_load else ""
    return f"Expected {listed(wanted)} to load; the agent loaded {listed(attempt.loaded)}{in_vain}."


def _command(prepared: Prepared, planned: PlannedSuite, task: Task) -> list[str]:
    request, base = prepared.request, prepared.base and prepared.base[:12]
    if versus := request.versus:
        spec = ["--spec", request.specs[0]] if request.specs else []
        return ["versus", versus.a, versus.b, *spec, "--task", task.name]
    if lift := request.lift:
        skill = str(lift.skill) if isinstance(lift.skill, Path) else planned.folder or "."
        return ["lift", skill, *(["--baseline", base] if base else [])]
    commits = ["--base", base] if base else ["--all"]
    commits += ["--head", prepared.head[:12]] if prepared.head else []
    return ["diff", *commits, "--spec", planned.suite.path, "--task", task.name]


def _reproduce(prepared: Prepared, planned: PlannedSuite, task: Task) -> str:
    words = ["caliper-ci", *_command(prepared, planned, task)]
    if "model" in prepared.request.flags or len(prepared.engines) > 1:
        words += ["--model", str(prepared.engine_of(planned))]
    for key in REPEATED_FLAGS:
        if key in prepared.request.flags:
            words += [f"--{key.replace('_', '-')}", str(prepared.request.flags[key])]
    return shlex.join(words + ["--rehearse"] * prepared.request.rehearse)
