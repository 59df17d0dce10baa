"""Turns our attempts into the records of Caliper's results file."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from caliper_ci.caliper_runs.results_file import (
    NO_ACTIVATION_VERDICT,
    Aggregate,
    AttemptRecord,
    CheckRecord,
    HookFailure,
    SkillActivation,
    Snapshot,
    SnapshotFile,
    TaskRecord,
    Tokens,
    mean,
)
from caliper_ci.caliper_runs.spec import Spec
from caliper_ci.faults import FaultKind, HookExit
from caliper_ci.grading.activation import activation_passed
from caliper_ci.grading.builtin_checks import find_cheat
from caliper_ci.model import Attempt, CheckKind, Outcome, Role, Skill, Task, Transcript, Turn, Usage
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.text.shorten import clip

NO_EXIT_CODE = -1


def attempt_record(
    spec: Spec, index: int, number: int, attempt: Attempt, transcript: Transcript
) -> AttemptRecord:
    task = spec.planned.suite.tasks[index]
    finished = attempt.outcome not in NO_ACTIVATION_VERDICT
    activated = right_skills = None
    if spec.installed and attempt.agent_ran:
        if finished or attempt.loaded:
            activated = _skill_names(spec, attempt.loaded)
        if finished and spec.has_every_skill:
            right_skills = activation_passed(task.trigger, attempt.loaded, attempt.failed_to_load)
    cheat_evidence = []
    if attempt.outcome is Outcome.CHEAT and (cheat := find_cheat(transcript, spec.planned.suite)):
        cheat_evidence.append(clip(cheat, 2000))
    is_passed_in_part = attempt.outcome is Outcome.PASS and task.lost_checks
    return AttemptRecord(
        attempt=number,
        output=attempt.excerpt,
        duration_seconds=attempt.seconds,
        outcome=Outcome.NOT_CHECKED if is_passed_in_part else attempt.outcome,
        usage=_tokens(attempt.usage) if attempt.usage else None,
        hook_failures=tuple(_hook_failures(spec.task_id(index), number, attempt)),
        cheat_evidence=tuple(cheat_evidence),
        activated=activated,
        activation_passed=right_skills,
        checks=tuple(CheckRecord(**vars(result)) for result in attempt.checks),
        **_check_fields(task, attempt),
    )


def whole_attempt(record: AttemptRecord, transcript: Transcript) -> dict[str, Any]:
    """The record as it is saved, with the whole answer and transcript, which are not kept in memory."""
    turns = [_turn(turn) for turn in transcript.turns]
    return record.model_dump(mode="json") | {"output": transcript.answer, "transcript": turns}


def task_record(spec: Spec, index: int, attempts: Iterable[AttemptRecord]) -> TaskRecord:
    task = spec.planned.suite.tasks[index]
    judged = [check.operands[0] for check in task.checks if check.kind is CheckKind.JUDGED]
    expected = _skill_names(spec, task.trigger.required) if task.trigger and spec.has_every_skill else None
    return TaskRecord(
        task_id=spec.task_id(index),
        task_name=task.name,
        attempts=tuple(sorted(attempts, key=lambda attempt: attempt.attempt)),
        activation_expected=expected,
        expect="\n".join(judged) or None,
        prompt=task.prompt,
    )


def snapshot(spec: Spec, skill: Skill, redact: Callable[[str], str]) -> Snapshot:
    files = {}
    for file in skill.files:
        try:
            text = redact(file.content.decode())
        except UnicodeDecodeError:
            text = None
        digest = hashlib.sha256(file.content).hexdigest()
        files[file.path] = SnapshotFile(content=text, hash=f"sha256:{digest}")
    return Snapshot(name=skill.name, path=str(spec.plan.origin.root / skill.folder / SKILL_FILE), files=files)


def aggregate(spec: Spec, tasks: Sequence[TaskRecord]) -> Aggregate:
    columns = ("task_id", "task_name", "successes", "score")
    rows = [{key: getattr(task, key) for key in columns} | {"k": spec.plan.config.k} for task in tasks]
    return Aggregate(
        avg_score=mean(task.score for task in tasks) or 0.0,
        scored_tasks=sum(task.score is not None for task in tasks),
        per_task=tuple(rows),
        avg_activation_score=mean(task.activation_score for task in tasks),
        activation_tasks=sum(task.activation_score is not None for task in tasks),
        activation_asserted=sum(task.activation_expected is not None for task in tasks),
        activation_per_skill=tuple(_activation_of(skill.name, tasks) for skill in spec.installed),
    )


def _activation_of(skill: str, tasks: Sequence[TaskRecord]) -> SkillActivation:
    counted = [(task, each) for task in tasks for each in task.attempts if each.counts_for_activation]
    expected = [skill in (task.activation_expected or ()) for task, _ in counted]
    fired = [skill in (attempt.activated or ()) for _, attempt in counted]
    hits = sum(wanted and loaded for wanted, loaded in zip(expected, fired, strict=True))
    return SkillActivation(skill=skill, total=len(fired), expected=sum(expected), fired=sum(fired), hits=hits)


def _skill_names(spec: Spec, folders: Iterable[str]) -> tuple[str, ...]:
    names = {skill.folder: skill.name for skill in spec.planned.head}
    return tuple(sorted(names[folder] for folder in folders if folder in names))


def _tokens(usage: Usage) -> Tokens:
    return Tokens(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_creation_tokens=usage.cache_creation,
    )


def _check_fields(task: Task, attempt: Attempt) -> dict[str, Any]:
    """The checks as Caliper's one assert and one judge. Their evidence also says why an attempt broke."""
    if attempt.outcome is Outcome.JUDGE_ERROR and attempt.fault and not attempt.fault.kind.concerns_one_task:
        return {"autorater_reasoning": attempt.reason}
    if not attempt.checks and attempt.outcome is Outcome.CHEAT:
        return {}
    if not attempt.checks:
        return {"assert_evidence": attempt.reason or None}
    fields: dict[str, Any] = {}
    results = list(zip(task.checks, attempt.checks, strict=True))
    for judged, verdict, evidence in (
        (False, "assert_passed", "assert_evidence"),
        (True, "autorater_passed", "autorater_reasoning"),
    ):
        if own := [result for check, result in results if (check.kind is CheckKind.JUDGED) == judged]:
            failed = [result for result in own if not result.passed]
            fields[verdict] = not failed
            fields[evidence] = "\n".join(filter(None, (result.evidence for result in failed or own)))
    return fields


def _hook_failures(task: str, number: int, attempt: Attempt) -> Iterator[HookFailure]:
    setup_fault = None if attempt.agent_ran else attempt.fault
    for phase, fault in (("setup", setup_fault), ("cleanup", attempt.cleanup_fault)):
        if fault and fault.kind is FaultKind.HOOK:
            ended = fault.hook_exit or HookExit(NO_EXIT_CODE, fault.detail)
            yield HookFailure(
                task_id=task, attempt=number, phase=phase, exit_code=ended.code, output=ended.output
            )


def _turn(turn: Turn) -> dict[str, Any]:
    return {
        "role": turn.role,
        "content": f"[tool: {turn.tool_name}]" if turn.role is Role.TOOL_USE else turn.content,
        "tool_name": turn.tool_name,
        "tool_input": turn.tool_input,
        "tool_output": turn.content if turn.role is Role.TOOL_RESULT else None,
    }
