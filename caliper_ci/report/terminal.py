"""A result or a plan, for a terminal or a CI log. No line starts with a pull request's text."""

import textwrap
from collections.abc import Iterator

from caliper_ci.report.all_clear import Headline
from caliper_ci.report.changed_skills import skill_rows
from caliper_ci.report.escape import LOG_LIMIT, log
from caliper_ci.report.explanation import failing_checks
from caliper_ci.report.footer import REHEARSAL, footer
from caliper_ci.report.headline import headline
from caliper_ci.report.lift import lift_tables
from caliper_ci.report.numbers import plural
from caliper_ci.report.rates import scores, which_attempts
from caliper_ci.report.remarks import price_of, remarks, skills_not_run
from caliper_ci.report.rows import TaskRow, counts_sentence, label, task_rows, threshold_rows
from caliper_ci.report.tables import paragraphs, table
from caliper_ci.report.trend import TREND_HEADER, trend_rows
from caliper_ci.results.result import Forecast, Result, Status

COLOURS = {
    Status.REGRESSED: "red",
    Status.UNMEASURED: "yellow",
    Status.INCOMPLETE: "yellow",
    Status.IMPROVED: "green",
}
WIDTH_FOR_COSTS = 110
MAX_OTHER_FAILURES = 10


def render_terminal(result: Result, width: int, *, colour: bool) -> str:
    verdict = headline(result)
    details = _details(result, said=verdict.sentence)
    return paragraphs(_task_table(result, width, colour=colour), *details, _verdict(result, verdict))


def _task_table(result: Result, width: int, *, colour: bool) -> str:
    rows = task_rows(result)
    if not any(row.task.head.usable for row in rows):
        return ""
    header = ["Status", "Task", "Base", "Head", "Change"]
    if width >= WIDTH_FOR_COSTS:
        header += ["Tokens", "Wall time"]
    cells = []
    for row in rows:
        name = f"{label(result, row.suite)}: {row.name}"
        every_cell = [row.status, name, row.base, row.head, row.change, row.tokens, row.wall_time]
        cells.append(every_cell[: len(header)])
    colours = [COLOURS.get(row.task.status) for row in rows] if colour else []
    return table(header, cells, text_columns=2, cell_limit=LOG_LIMIT, width=width, colours=colours)


def _details(result: Result, said: str) -> Iterator[str]:
    for header, rows in lift_tables(result):
        yield textwrap.indent(table(header, rows, text_columns=len(header), cell_limit=LOG_LIMIT), "| ")
    yield from _failures(result)
    trends = table(TREND_HEADER, trend_rows(result), text_columns=len(TREND_HEADER), cell_limit=LOG_LIMIT)
    yield textwrap.indent(trends, "| ")
    yield "\n".join(f"* {log(score)}" for score in scores(result))
    yield "\n".join(
        f"{row.state}: {row.threshold.name} ({log(row.bar)}) for {log(row.skill)}: {log(row.measured)}"
        for row in threshold_rows(result)
    )
    yield which_attempts(result, said)
    if result.waiting:
        yield f"{log(price_of(result.waiting.plan))} {result.waiting.command}"
    yield "\n".join(
        f"* Does {log(row.name)} load? {row.loads}. "
        f"Its description takes about {row.description} tokens, and its body {row.body}."
        for row in skill_rows(result.changed_skills)
    )
    yield "\n".join(f"skipped: {log(str(problem))}" for problem in result.skipped)
    yield "\n".join(f"unused: {log(str(problem))}" for problem in result.unused)
    yield "\n".join(f"- {log(remark)}" for remark in remarks(result, said))
    yield "\n".join(f"warning: {log(str(problem))}" for problem in result.warnings)
    yield "\n".join(f"error: {log(str(problem))}" for problem in result.problems)


def _failures(result: Result) -> Iterator[str]:
    """Each failing check with its reason, since that is what the author has to fix."""
    failing = [row for row in task_rows(result) if row.task.diagnosis]
    others = [row for row in failing if not row.needs_explaining]
    for row in (*(row for row in failing if row.needs_explaining), *others[:MAX_OTHER_FAILURES]):
        yield "\n".join(_failure(row))
    if left_out := others[MAX_OTHER_FAILURES:]:
        yield f"{plural(len(left_out), 'more task')} did not always pass. The evidence page has them all."


def _failure(row: TaskRow) -> Iterator[str]:
    diagnosis = row.task.diagnosis
    assert diagnosis
    yield f"* {log(row.name)}"
    checks = list(failing_checks(row))
    if diagnosis.check is None:
        yield f"  reason: {log(diagnosis.reason)}"
    for what, reason in checks:
        yield f"  fails {log(what)}"
        if reason:
            yield f"    {log(reason)}"
    if row.needs_explaining:
        yield f"  likely cause: {log(row.cause)}"
        yield f"  reproduce: {log(diagnosis.reproduce)}"


def _verdict(result: Result, verdict: Headline) -> str:
    symbol, sentence, next_step = verdict
    sentences = [f"{symbol} {log(sentence)}.", counts_sentence(result), log(next_step)]
    lines = [" ".join(filter(None, sentences))]
    if result.setup.scripted:
        lines.append(REHEARSAL)
    return "\n".join([*lines, log(footer(result))])


def render_forecast(forecast: Forecast) -> str:
    lines = []
    several_engines = len({run.model for run in forecast.suites}) > 1
    for run in forecast.suites:
        tasks = plural(run.tasks, "task")
        if run.sampled_tasks != run.tasks:
            tasks = f"{run.sampled_tasks} of {tasks}"
        arms = "base and head" if run.baseline.is_run else "head alone"
        if run.base_model:
            arms = log(f"{run.base_model} against {run.model}")
        title = f"* {log(run.skill)} ({log(run.reason)})"
        lines.append(f"{title}, on {log(run.model)}" if several_engines else title)
        lines.append(f"  runs {log(run.spec)}: {tasks}, {arms}, {plural(run.attempts, 'attempt')}")
    lines += [f"- {log(remark)}" for remark in (*skills_not_run(forecast), *forecast.notes)]
    lines += [f"skipped: {log(str(problem))}" for problem in forecast.skipped]
    lines += [f"unused: {log(str(problem))}" for problem in forecast.unused]
    lines += [f"warning: {log(str(problem))}" for problem in forecast.warnings]
    lines += [f"error: {log(str(problem))}" for problem in forecast.problems]
    if forecast.problems:
        lines.append("Nothing would run until that is fixed.")
    elif forecast.suites:
        lines += [log(price_of(forecast)), *(f"shard: {shard}" for shard in forecast.shards)]
    else:
        lines.append("Nothing to run.")
    return "\n".join(lines)
