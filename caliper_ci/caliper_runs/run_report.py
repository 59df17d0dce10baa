"""Shows one run of Caliper's format in a terminal. The success rate comes first."""

from collections import Counter
from collections.abc import Iterator, Sequence

from caliper_ci.agents.caveats import untried
from caliper_ci.caliper_runs.results_file import UNUSABLE, AttemptRecord, RunInfo, RunResults, TaskRecord
from caliper_ci.model import Outcome
from caliper_ci.report.escape import log, one_line
from caliper_ci.report.numbers import MISSING, duration, percent, plural
from caliper_ci.report.remarks import REHEARSAL
from caliper_ci.report.tables import paragraphs, table


def render_run(results: RunResults, *, verbose: bool) -> str:
    skills = [
        [skill.skill, share(skill.hits, skill.expected), share(skill.unwanted, skill.opportunities)]
        for skill in results.aggregate.activation_per_skill
        if skill.total
    ]
    return paragraphs(
        log(f"{_headline(results)}: {describe(results.run)}"),
        _task_table(results.task_results, verbose=verbose),
        table(["Skill", "Loads when wanted", "Loads when not"], skills),
        *("\n".join(_details(task, verbose=verbose)) for task in results.task_results),
        "\n".join(map(log, [*_remarks(results), *untried([results.run.backend, results.run.judge_backend])])),
    )


def describe(run: RunInfo) -> str:
    without = f" without {', '.join(run.ablated)}" if run.ablated else ""
    return f"{run.spec}{without} · {run.engine} · k={run.k} · {run.timestamp:%Y-%m-%d %H:%M}"


def _headline(results: RunResults) -> str:
    totals = results.aggregate
    headline = "No success rate" if totals.success is None else f"Success {percent(totals.success)}"
    if totals.avg_activation_score is not None:
        headline += f", activation {percent(totals.avg_activation_score)}"
    return headline


def share(part: int, whole: int) -> str:
    return f"{percent(part / whole)} ({part}/{whole})" if whole else MISSING


def _task_table(tasks: Sequence[TaskRecord], *, verbose: bool) -> str:
    rows = []
    for task in tasks:
        row = [task.task_name, share(task.successes, task.usable)]
        if verbose:
            row += [percent(task.pass_at_k), percent(task.pass_hat_k)]
        row += [share(task.activation_successes, task.activation_usable), str(task.unusable or "")]
        rows.append(row)
    odds = ["pass@k", "pass^k"] if verbose else []
    return table(["Task", "Success", *odds, "Activation", "Unusable"], rows)


def _details(task: TaskRecord, *, verbose: bool) -> Iterator[str]:
    """A line for each way in which the task went wrong or, if `verbose`, for every attempt."""
    if verbose:
        lines = [f"attempt {a.attempt}, {_why(task, a)} Answer: {one_line(a.output)}" for a in task.attempts]
    else:
        reasons = Counter(_why(task, attempt) for attempt in task.attempts if _went_wrong(attempt))
        lines = [f"{count} × {reason}" for reason, count in reasons.items()]
    if lines:
        yield f"* {log(task.task_name)}"
        yield from (f"  {log(line)}" for line in lines)


def _went_wrong(attempt: AttemptRecord) -> bool:
    return attempt.outcome not in (Outcome.PASS, Outcome.NOT_CHECKED) or attempt.activation_passed is False


def _why(task: TaskRecord, attempt: AttemptRecord) -> str:
    reasons = [f"A tool call named {text}" for text in attempt.cheat_evidence]
    if attempt.assert_evidence and not attempt.assert_passed:
        reasons.append(attempt.assert_evidence)
    if attempt.autorater_reasoning and not attempt.autorater_passed:
        reasons.append(f"Judge: {attempt.autorater_reasoning}")
    if attempt.activation_passed is False:
        wanted = ", ".join(task.activation_expected or ["no skill"])
        loaded = ", ".join(attempt.activated or ["no skill"])
        reasons.append(f"Expected {wanted} to load; the agent loaded {loaded}")
    return " ".join(f"{one_line(part).rstrip('.')}." for part in (attempt.outcome, *reasons))


def _remarks(results: RunResults) -> Iterator[str]:
    run, totals = results.run, results.usage_totals
    if unusable := Counter(attempt.outcome for attempt in results.attempts if attempt.outcome in UNUSABLE):
        kinds = ", ".join(f"{count} {outcome}" for outcome, count in sorted(unusable.items()))
        yield f"warning: The scores leave out {unusable.total()} of {totals['attempts']} attempts: {kinds}."
    if run.hook_failures:
        yield f"warning: {plural(len(run.hook_failures), 'hook')} failed."
    if run.interrupted:
        yield "warning: The run was cut short."
    if run.scripted:
        yield REHEARSAL
    tokens = plural(totals["total_tokens"], "token") if totals["tokens_reported"] else "tokens unavailable"
    agent_time = f"{duration(totals['wall_seconds'])} of agent time"
    parts = [plural(totals["attempts"], "attempt"), tokens, agent_time]
    if run.isolation:
        parts.append(f"isolation: {run.isolation}")
    yield " · ".join(parts)
