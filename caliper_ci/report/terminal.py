"""The result for a terminal or a CI log. No line starts with a pull request's text."""

from collections.abc import Iterator

from caliper_ci.report.escape import log
from caliper_ci.report.forecast import price_of
from caliper_ci.report.headline import headline
from caliper_ci.report.lift import LiftTable, lift_tables
from caliper_ci.report.remarks import footer, remarks, scores
from caliper_ci.report.rows import TaskRow, counts_line, label, task_rows, threshold_rows
from caliper_ci.results.result import Result, Status

COLOURS = {Status.REGRESSED: "red", Status.UNMEASURED: "yellow", Status.IMPROVED: "green"}


def render_terminal(result: Result, width: int, colour: bool) -> str:
    symbol, sentence, next_step = headline(result)
    rows = task_rows(result)
    counts = counts_line(result)
    blocks = [
        _table(result, rows, width, colour) if any(row.task.head.usable for row in rows) else "",
        *("\n".join(_aligned(table)) for table in lift_tables(result)),
        *("\n".join(_explanation(row)) for row in rows if row.needs_explaining),
        "\n".join(f"* {log(score)}" for score in scores(result)),
        "\n".join(_thresholds(result)),
        f"{price_of(result.waiting.plan)} {result.waiting.command}" if result.waiting else "",
        "\n".join(f"skipped: {log(str(problem))}" for problem in result.skipped),
        "\n".join(f"- {log(remark)}" for remark in remarks(result)),
        "\n".join(f"warning: {log(str(problem))}" for problem in result.warnings),
        "\n".join(f"error: {log(str(problem))}" for problem in result.problems),
        f"{symbol} {log(sentence)}. {f'{counts}. ' if counts else ''}{next_step}".rstrip(),
    ]
    scripted = "The model was scripted: this is a rehearsal.\n" if result.setup.scripted else ""
    return "\n\n".join(filter(None, blocks)) + f"\n{scripted}{log(footer(result))}"


def _table(result: Result, rows: list[TaskRow], width: int, colour: bool) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    figures = ["Base", "Head", "Change", *(["Tokens", "Wall time"] if width >= 110 else [])]
    columns = [Column("Status", no_wrap=True), Column("Task", overflow="fold")]
    columns += [Column(name, justify="right", overflow="fold") for name in figures]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        cells = [row.status, f"{label(result, row.suite)}: {row.name}", row.base, row.head, row.change]
        cells += [row.tokens, row.wall_time]
        table.add_row(
            *(Text(log(cell)) for cell in cells[: len(columns)]), style=COLOURS.get(row.task.status)
        )
    console = Console(width=width, force_terminal=colour, color_system="standard" if colour else None)
    with console.capture() as capture:
        console.print(table)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def _aligned(table: LiftTable) -> Iterator[str]:
    rows = [[log(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "| " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _explanation(row: TaskRow) -> Iterator[str]:
    assert row.task.diagnosis
    yield f"* {log(row.task.name)}: likely {log(row.cause)}"
    if row.check:
        yield f"  check: {log(row.check)}"
    yield f"  reason: {log(row.task.diagnosis.reason)}"
    yield f"  reproduce: {log(row.task.diagnosis.reproduce)}"


def _thresholds(result: Result) -> Iterator[str]:
    for row in threshold_rows(result):
        bar = f"{row.threshold.name} ({log(row.bar)})"
        yield f"{row.state}: {bar} for {log(row.skill)}: {log(row.measured)}"
