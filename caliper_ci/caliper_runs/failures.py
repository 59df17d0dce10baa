"""Says why a task of a saved run failed: each failing check with its reasons, and what else went wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence

from caliper_ci.caliper_runs.results_file import AttemptRecord, CheckRecord, TaskRecord
from caliper_ci.model import Outcome
from caliper_ci.report.escape import log, one_line
from caliper_ci.report.numbers import plural

REASONS_SHOWN = 2
"""For each check. A judge words the same reason anew in every attempt."""
NAME_CHARACTERS = 200


def has_failed(task: TaskRecord) -> bool:
    return any(map(_went_wrong, task.attempts))


def details(task: TaskRecord, *, verbose: bool) -> str:
    """Empty if nothing went wrong, unless `verbose`, which adds every reason and every attempt."""
    lines = list(_failing_checks(task, verbose=verbose))
    if verbose:
        for attempt in task.attempts:
            answer = log(one_line(attempt.output))
            lines.append(f"attempt {attempt.attempt}, {_outcome(task, attempt)} Answer: {answer}")
    else:
        others = Counter(_outcome(task, each) for each in task.attempts if _needs_its_own_line(each))
        lines += [f"{count} × {outcome}" for outcome, count in others.items()]
    if not lines:
        return ""
    return "\n".join([f"* {log(task.label)}", *(f"  {line}" for line in lines)])


def _failing_checks(task: TaskRecord, *, verbose: bool) -> Iterator[str]:
    graded = [attempt.checks for attempt in task.attempts if attempt.checks]
    by_check = list(zip(*graded, strict=False))
    failing = [results for results in by_check if not all(result.passed for result in results)]
    if not failing:
        return
    every_time = " in every attempt" if len(graded) > 1 else ""
    yield f"{len(by_check) - len(failing)} of {plural(len(by_check), 'check')} passed{every_time}."
    for results in failing:
        failed = [result for result in results if not result.passed]
        name = failed[0].name
        if name == "expect" and task.expect:  # which is all that a Caliper spec calls it
            name = f"expect: {task.expect}"
        attempts = f"{len(failed)} of {plural(len(results), 'attempt')}"
        yield f"Failed in {attempts}: {log(one_line(name, NAME_CHARACTERS))}"
        yield from (f"  {reason}" for reason in _reasons(failed, verbose=verbose))


def _reasons(failed: Sequence[CheckRecord], *, verbose: bool) -> list[str]:
    counts = Counter(log(one_line(result.evidence)) or "No reason was given." for result in failed)
    reasons = [reason for reason, _ in counts.most_common()]
    if verbose or len(reasons) <= REASONS_SHOWN + 1:
        return reasons
    return [*reasons[:REASONS_SHOWN], f"`--verbose` shows {len(reasons) - REASONS_SHOWN} more reasons."]


def _went_wrong(attempt: AttemptRecord) -> bool:
    return attempt.outcome not in (Outcome.PASS, Outcome.NOT_CHECKED) or attempt.activation_passed is False


def _needs_its_own_line(attempt: AttemptRecord) -> bool:
    is_explained = attempt.outcome is Outcome.TASK_FAIL and bool(attempt.checks)
    if attempt.activation_passed is False or _passed_in_part(attempt):
        return True
    return _went_wrong(attempt) and not is_explained


def _passed_in_part(attempt: AttemptRecord) -> bool:
    return attempt.outcome is Outcome.NOT_CHECKED and bool(attempt.checks)


def _outcome(task: TaskRecord, attempt: AttemptRecord) -> str:
    """The outcome, with the reasons that the attempt's checks do not give. Older files list no checks."""
    reasons = [f"A tool call named {text}" for text in attempt.cheat_evidence]
    if attempt.assert_evidence and not (attempt.assert_passed or attempt.checks):
        reasons.append(attempt.assert_evidence)
    if attempt.autorater_reasoning and not (attempt.autorater_passed or attempt.checks):
        reasons.append(f"Judge: {attempt.autorater_reasoning}")
    if _passed_in_part(attempt):
        reasons.append("It passed the checks that can be graded; `caliper-ci validate` names the others")
    if attempt.activation_passed is False:
        wanted = ", ".join(task.activation_expected or ["no skill"])
        loaded = ", ".join(attempt.activated or ["no skill"])
        reasons.append(f"Expected {wanted} to load; the agent loaded {loaded}")
    return log(" ".join(f"{one_line(part).rstrip('.')}." for part in (attempt.outcome, *reasons)))
