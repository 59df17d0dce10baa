"""The pull request comment and the job summary, in Markdown."""

from dataclasses import dataclass
from functools import cache

import jinja2

from caliper_ci.report import escape, numbers, rows
from caliper_ci.report.forecast import price_of
from caliper_ci.report.headline import headline
from caliper_ci.report.lift import lift_tables
from caliper_ci.report.own_template import TemplateFailed, render_own
from caliper_ci.report.remarks import footer, remarks, scores
from caliper_ci.results.result import Result, ThresholdState

MARKER = "<!-- caliper-ci -->"
COMMENT_BYTES = 65_000
SUMMARY_BYTES = 1_000_000


@dataclass(frozen=True)
class Limits:
    rows: int
    explanations: int
    folded_rows: int


FULL = Limits(2000, 100, 2000)
SHORTER = (Limits(20, 8, 200), Limits(20, 5, 40), Limits(10, 2, 0), Limits(3, 0, 0))


def render_comment(result: Result, marker: str = MARKER, size: int = COMMENT_BYTES) -> str:
    """The verdict comes first, so it is the detail that a limit cuts."""
    room = size - len(marker) - 1
    report = _first_that_fits(result, SHORTER, room - 1000)
    if result.comment_template is not None:
        try:
            # What a reader has to act on is never left to a template.
            needed = result.problems or result.waiting
            own = report if needed else render_own(result.comment_template, result, report)
            if len(own.encode()) > room - 200:
                raise TemplateFailed("The comment template's output is too long.")
            unsaid = result.setup.scripted and report not in own
            report = own + "\n\n<sub>The model was scripted.</sub>" * unsaid + "\n"
        except TemplateFailed as error:
            report += f"\n{escape.prose(str(error), 300)}\n"
    return f"{marker}\n{report}"


def render_summary(result: Result) -> str:
    return _first_that_fits(result, (FULL, *SHORTER), SUMMARY_BYTES)


def _first_that_fits(result: Result, choices: tuple[Limits, ...], size: int) -> str:
    for limits in choices:
        text = _render(result, limits)
        if len(text.encode()) <= size:
            return text
    return text.encode()[:size].decode(errors="ignore")


def _render(result: Result, limits: Limits) -> str:
    tasks, thresholds = rows.task_rows(result), rows.threshold_rows(result)
    measured_something = any(row.task.head.usable for row in tasks)
    models = list(dict.fromkeys(suite.model for suite in result.suites))
    return (
        _environment()
        .get_template("comment.md.j2")
        .render(
            models=models,
            by_model=rows.by_model(tasks, models),
            price=price_of(result.waiting.plan) if result.waiting else "",
            result=result,
            limits=limits,
            headline=headline(result),
            counts=rows.counts_line(result),
            tasks=tasks if measured_something else [],
            news=[row for row in tasks if row.is_news and measured_something],
            explained=[row for row in tasks if row.needs_explaining],
            thresholds=thresholds if measured_something else [],
            # A missed `regressions` is what the headline already says.
            open_thresholds=any(
                row.threshold.state not in (ThresholdState.MET, ThresholdState.NOT_APPLICABLE)
                and row.threshold.name != "regressions"
                for row in thresholds
            ),
            lift_tables=lift_tables(result),
            scores=list(scores(result)),
            remarks=list(remarks(result)),
            footer=footer(result),
        )
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("caliper_ci.report"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    for function in (escape.prose, escape.html, escape.message, escape.code, escape.fenced):
        environment.filters[function.__name__] = function
    environment.filters["plural"] = numbers.plural
    environment.filters["symbol"] = lambda state: rows.SYMBOLS[state]
    return environment
