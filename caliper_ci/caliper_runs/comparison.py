"""Two saved runs side by side, by Caliper's rules: tasks pair by name, and any drop is a regression."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from caliper_ci.agents.caveats import untried
from caliper_ci.caliper_runs.results_file import RunResults, TaskRecord, mean
from caliper_ci.caliper_runs.run_report import describe, share
from caliper_ci.report.escape import log
from caliper_ci.report.numbers import MISSING, percent, points, relative
from caliper_ci.report.tables import paragraphs, table

Matched = tuple[TaskRecord, TaskRecord]

COLUMNS = ("A", "B", "Change")
SETTINGS: dict[str, Callable[[RunResults], object]] = {
    "spec": lambda results: results.run.spec,
    "k": lambda results: results.run.k,
    "agent": lambda results: results.run.backend,
    "skills": lambda results: results.declared_skills,
    "MCP servers": lambda results: set(results.run.mcp_servers or ()),
    "user customizations": lambda results: results.run.user_customizations,
    "judge": lambda results: (results.run.judge_backend, results.run.judge_model),
    "judge prompt": lambda results: results.run.judge_prompt_version,
}


def comparison(a: RunResults, b: RunResults) -> dict[str, Any]:
    """The comparison of two runs, with the keys of Caliper's JSON."""
    pairs = _matched(a, b)
    matched = [_task_comparison(*pair) for pair in pairs]
    names = {task["task_name"] for task in matched}
    success = _means([(one.score, other.score) for one, other in pairs])
    activation = _means([(one.activation_score, other.activation_score) for one, other in pairs])
    regressions = [task["task_name"] for task in matched if task["regression"]]
    activation_regressions = [task["task_name"] for task in matched if task["activation_regression"]]
    usage_a, usage_b = a.usage_totals, b.usage_totals
    # Only one engine's tokens can be compared. A run may not say which model its CLI chose.
    same_engine = a.run.backend == b.run.backend and len({a.run.model, b.run.model} - {None}) <= 1
    token_delta = wall_delta = None
    if not _differ_by_narrowing(a, b):
        wall_delta = usage_b["wall_seconds"] - usage_a["wall_seconds"]
        if usage_a["tokens_reported"] and usage_b["tokens_reported"] and same_engine:
            token_delta = usage_b["total_tokens"] - usage_a["total_tokens"]
    return {
        "a": a.run.model_dump(mode="json"),
        "b": b.run.model_dump(mode="json"),
        "matched": matched,
        "unmatched_a": [task.task_name for task in a.task_results if task.task_name not in names],
        "unmatched_b": [task.task_name for task in b.task_results if task.task_name not in names],
        "unmeasured": [pair[0].task_name for pair in pairs if _is_unmeasured(pair)],
        "a_matched_avg": success[0],
        "b_matched_avg": success[1],
        "aggregate_delta": _delta(*success),
        "a_matched_activation_avg": activation[0],
        "b_matched_activation_avg": activation[1],
        "aggregate_activation_delta": _delta(*activation),
        "regressions": regressions,
        "has_regression": bool(regressions),
        "activation_regressions": activation_regressions,
        "has_activation_regression": bool(activation_regressions),
        "a_usage": usage_a,
        "b_usage": usage_b,
        "token_delta": token_delta,
        "wall_delta": wall_delta,
        "warnings": list(_warnings(a, b)),
    }


def render_comparison(a: RunResults, b: RunResults, *, verbose: bool) -> str:
    facts, pairs = comparison(a, b), _matched(a, b)
    tokens = _usage_row(facts, "Tokens", "total_tokens", "{:,}", comparable=facts["token_delta"] is not None)
    time = _usage_row(
        facts, "Agent time", "wall_seconds", "{:,.1f} s", comparable=facts["wall_delta"] is not None
    )
    return paragraphs(
        "\n".join(map(log, [_headline(facts), f"A: {describe(a)}", f"B: {describe(b)}"])),
        _success_table(pairs, verbose=verbose),
        table(["Activation", *COLUMNS], list(_activation_rows(pairs))),
        table(["Whole run", *COLUMNS], [tokens, time]),
        "\n".join(map(log, _remarks(facts))),
    )


def _matched(a: RunResults, b: RunResults) -> list[Matched]:
    others = {task.task_name: task for task in b.task_results}
    return [(task, others[task.task_name]) for task in a.task_results if task.task_name in others]


def _differ_by_narrowing(a: RunResults, b: RunResults) -> bool:
    """Whether `--task` gave the runs different tasks, so that their totals cannot be compared."""
    one, other = ({task.task_name for task in results.task_results} for results in (a, b))
    return (a.is_narrowed or b.is_narrowed) and one != other


def _task_comparison(a: TaskRecord, b: TaskRecord) -> dict[str, Any]:
    delta, activation_delta = _delta(a.score, b.score), _delta(a.activation_score, b.activation_score)
    return {
        "task_name": a.task_name,
        "a_score": a.score,
        "b_score": b.score,
        "delta": delta,
        "regression": (delta or 0) < 0,
        "a_outcomes": [attempt.outcome for attempt in a.attempts],
        "b_outcomes": [attempt.outcome for attempt in b.attempts],
        "a_activation": a.activation_score,
        "b_activation": b.activation_score,
        "activation_delta": activation_delta,
        "activation_regression": (activation_delta or 0) < 0,
    }


def _delta(a: float | None, b: float | None) -> float | None:
    return None if a is None or b is None else b - a


def _means(scores: Sequence[tuple[float | None, float | None]]) -> tuple[float | None, float | None]:
    """Each side's mean, over the tasks that have a score on both sides."""
    both = [pair for pair in scores if None not in pair]
    return mean(a for a, _ in both), mean(b for _, b in both)


def _is_unmeasured(pair: Matched) -> bool:
    """Whether either side lacks a success rate that it should have. A task with no checks should not."""
    return any(task.score is None and (task.unusable or not task.attempts) for task in pair)


def _warnings(a: RunResults, b: RunResults) -> Iterator[str]:
    if differing := [name for name, setting in SETTINGS.items() if setting(a) != setting(b)]:
        yield f"The runs differ in: {', '.join(differing)}."
    for side, results in (("A", a), ("B", b)):
        if results.run.interrupted:
            yield f"Run {side} was cut short."
        if results.is_narrowed:
            yield f"Run {side} has only {results.task_count} tasks."
        if results.run.regraded_from:
            yield f"Run {side} was regraded: its attempts are an earlier run's."
        if results.run.scripted:
            yield f"The model of run {side} was scripted."
    yield from untried([a.run.backend, a.run.judge_backend, b.run.backend, b.run.judge_backend])


def _headline(facts: dict[str, Any]) -> str:
    if facts["aggregate_delta"] is None:
        return "No task has a success rate in both runs"
    rates = f"{percent(facts['a_matched_avg'])} → {percent(facts['b_matched_avg'])}"
    return f"Success {rates} ({points(facts['aggregate_delta'])})"


def _success_table(pairs: Sequence[Matched], *, verbose: bool) -> str:
    rows = []
    for a, b in pairs:
        if a.usable or b.usable or _is_unmeasured((a, b)):
            shares = [share(task.successes, task.usable) for task in (a, b)]
            row = [a.label, *shares, points(_delta(a.score, b.score))]
            if verbose:
                row.append(f"{percent(a.pass_at_k)} → {percent(b.pass_at_k)}")
                row.append(f"{percent(a.pass_hat_k)} → {percent(b.pass_hat_k)}")
            rows.append(row)
    odds = ["pass@k", "pass^k"] if verbose else []
    return table(["Success", *COLUMNS, *odds], rows)


def _activation_rows(pairs: Sequence[Matched]) -> Iterator[list[str]]:
    for a, b in pairs:
        if a.activation_usable or b.activation_usable:
            shares = [share(task.activation_successes, task.activation_usable) for task in (a, b)]
            yield [a.label, *shares, points(_delta(a.activation_score, b.activation_score))]


def _usage_row(facts: dict[str, Any], label: str, key: str, form: str, *, comparable: bool) -> list[str]:
    a, b = facts["a_usage"][key], facts["b_usage"][key]
    figures = [form.format(value) if value else MISSING for value in (a, b)]
    if comparable and a > 1e-6 and b:
        return [label, *figures, relative(b / a - 1)]
    return [label, *figures, MISSING]


def _remarks(facts: dict[str, Any]) -> Iterator[str]:
    for label, key in (
        ("Lower success", "regressions"),
        ("Lower activation", "activation_regressions"),
        ("Unmeasured", "unmeasured"),
        ("Only in A", "unmatched_a"),
        ("Only in B", "unmatched_b"),
    ):
        if facts[key]:
            yield f"{label}: {', '.join(facts[key])}."
    if facts["has_regression"] or facts["has_activation_regression"]:
        yield "A drop over so few attempts may be noise. `caliper-ci diff` tests whether it is."
    yield from (f"warning: {warning}" for warning in facts["warnings"])
