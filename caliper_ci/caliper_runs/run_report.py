"""Shows one run of Caliper's format in a terminal. The success rate comes first."""

from collections import Counter
from collections.abc import Iterator, Sequence

from caliper_ci.agents.caveats import untried
from caliper_ci.caliper_runs.failures import details
from caliper_ci.caliper_runs.results_file import UNUSABLE, RunResults, TaskRecord
from caliper_ci.report.escape import log
from caliper_ci.report.footer import REHEARSAL
from caliper_ci.report.numbers import MISSING, duration, percent, plural
from caliper_ci.report.tables import paragraphs, table


def render_run(results: RunResults, *, verbose: bool) -> str:
    skills = [
        [skill.skill, share(skill.hits, skill.expected), share(skill.unwanted, skill.opportunities)]
        for skill in results.aggregate.activation_per_skill
        if skill.total
    ]
    return paragraphs(
        log(f"{_headline(results)}: {describe(results)}"),
        _task_table(results.task_results, verbose=verbose),
        table(["Skill", "Loads when wanted", "Loads when not"], skills),
        *(details(task, verbose=verbose) for task in results.task_results),
        "\n".join(map(log, [*_remarks(results), *untried([results.run.backend, results.run.judge_backend])])),
    )


def describe(results: RunResults) -> str:
    run = results.run
    without = f" without {', '.join(run.ablated)}" if run.ablated else ""
    parts = [f"{run.spec}{without}", str(run.engine), f"k={run.k}", f"{run.timestamp:%Y-%m-%d %H:%M}"]
    if results.is_narrowed:
        parts.insert(1, f"{results.task_count} tasks")
    if run.regraded_from:
        parts.append("regraded")
    return " · ".join(parts)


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
        checks = [check.passed for attempt in task.attempts for check in attempt.checks]
        row = [task.label, share(task.successes, task.usable), share(sum(checks), len(checks))]
        if verbose:
            row += [percent(task.pass_at_k), percent(task.pass_hat_k)]
        row += [share(task.activation_successes, task.activation_usable), str(task.unusable or "")]
        rows.append(row)
    odds = ["pass@k", "pass^k"] if verbose else []
    return table(["Task", "Success", "Checks", *odds, "Activation", "Unusable"], rows)


def _remarks(results: RunResults) -> Iterator[str]:
    run, totals = results.run, results.usage_totals
    if unusable := Counter(attempt.outcome for attempt in results.attempts if attempt.outcome in UNUSABLE):
        kinds = ", ".join(f"{count} {outcome}" for outcome, count in sorted(unusable.items()))
        yield f"warning: The scores leave out {unusable.total()} of {totals['attempts']} attempts: {kinds}."
    if run.hook_failures:
        yield f"warning: {plural(len(run.hook_failures), 'hook')} failed."
    if run.interrupted:
        yield "warning: The run was cut short."
    if run.regraded_from:
        made = f"{run.regraded_from:%Y-%m-%d %H:%M}"
        yield f"No agent ran: these attempts, with their tokens and time, were kept from {made}."
    if run.scripted:
        yield REHEARSAL
    tokens = plural(totals["total_tokens"], "token") if totals["tokens_reported"] else "tokens unavailable"
    agent_time = f"{duration(totals['wall_seconds'])} of agent time"
    parts = [plural(totals["attempts"], "attempt"), tokens, agent_time]
    if run.isolation:
        parts.append(f"isolation: {run.isolation}")
    yield " · ".join(parts)
