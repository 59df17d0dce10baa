"""The pull request comment and the job summary, in Markdown.

`_blocks` puts the parts in order, and the templates lay out the tables. Most pull requests change no skill
and need no table, so Jinja is loaded only for the first template.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from caliper_ci.errors import Problem
from caliper_ci.report import escape, rows
from caliper_ci.report.changed_skills import skill_rows
from caliper_ci.report.headline import headline
from caliper_ci.report.lift import lift_tables
from caliper_ci.report.numbers import percent, plural, points
from caliper_ci.report.remarks import REHEARSAL, footer, price_of, remarks, scores
from caliper_ci.results.changed_skills import LoadState
from caliper_ci.results.json_form import to_json_data
from caliper_ci.results.result import EarlierVerdict, Result

if TYPE_CHECKING:
    import jinja2

MARKER = "<!-- caliper-ci -->"
COMMENT_BYTES = 65_000
SUMMARY_BYTES = 1_000_000
MAX_SCORES = 4
MAX_OPEN_WARNINGS = 3
MAX_OPEN_FINDINGS = 10


Earlier = Sequence[EarlierVerdict]
"""The red verdicts of a pull request's earlier runs. Only the posted comment knows them."""


class _Markdown(str):
    """Text that is already escaped."""


class Limits(NamedTuple):
    rows: int
    explanations: int
    folded_rows: int


FULL = Limits(2000, 100, 2000)
SHORTER = (Limits(20, 8, 200), Limits(20, 5, 40), Limits(10, 2, 0), Limits(3, 0, 0))


def render_comment(
    result: Result, marker: str = MARKER, size: int = COMMENT_BYTES, earlier: Earlier = ()
) -> str:
    """The comment, in at most `size` bytes. The verdict comes first, so only detail is ever cut."""
    room = size - len(marker) - 1
    report = _first_that_fits(result, SHORTER, room - 1000, earlier)
    if result.comment_template is None:
        return f"{marker}\n{report}"
    must_act = result.problems or result.waiting or any(skill.fails for skill in result.changed_skills)
    if must_act:  # what a reader has to act on is never left to a template
        return f"{marker}\n{report}\n"
    try:
        own = render_own(result.comment_template, result, report, earlier)
    except Exception as error:  # a template can raise whatever Python's operators can
        line = f" on line {error.lineno}" if hasattr(error, "lineno") else ""
        reason = escape.prose(f"The comment template failed{line}: {error}", 300)
        return f"{marker}\n{report}\n{reason}\n"
    if len(own.encode()) > room - 200:
        return f"{marker}\n{report}\nThe comment template's output is too long.\n"
    if result.setup.scripted and report not in own:
        own += "\n\n<sub>The model was scripted.</sub>"
    return f"{marker}\n{own}\n"


def render_own(template: str, result: Result, default_report: str, earlier: Earlier = ()) -> str:
    """Renders a user's template in Jinja's sandbox, and escapes every value that it prints."""
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    def printed(value: object) -> str:
        return value if isinstance(value, _Markdown) else escape.prose(str(value))

    environment = ImmutableSandboxedEnvironment(
        undefined=StrictUndefined, finalize=printed, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"percent": percent, "points": points}
    environment.filters["fenced"] = lambda text: _Markdown(escape.fenced(str(text)))
    symbol, sentence, _ = headline(result)
    return environment.from_string(template).render(
        result=to_json_data(result) | {"earlier": to_json_data(earlier)},
        headline=_Markdown(f"{symbol} {escape.message(sentence)}"),
        report=_Markdown(default_report),
    )


def render_summary(result: Result) -> str:
    return _first_that_fits(result, (FULL, *SHORTER), SUMMARY_BYTES)


def _first_that_fits(result: Result, choices: Sequence[Limits], size: int, earlier: Earlier = ()) -> str:
    for limits in choices:
        text = "\n\n".join(filter(None, _blocks(result, limits, earlier))) + "\n"
        if len(text.encode()) <= size:
            return text
    return text.encode()[:size].decode(errors="ignore")


def _blocks(result: Result, limits: Limits, earlier: Earlier) -> Iterator[str]:
    models = list(dict.fromkeys(suite.model for suite in result.suites))

    def template(name: str, **values: object) -> str:
        text = _environment().get_template(f"{name}.md.j2").render(values, models=models, limits=limits)
        return text.removesuffix("\n")

    tasks = rows.task_rows(result)
    has_figures = any(row.task.head.usable for row in tasks)
    news = [row for row in tasks if row.is_news]
    explained = [row for row in tasks if row.needs_explaining]
    thresholds = rows.threshold_rows(result)
    open_thresholds = any(row.needs_attention for row in thresholds)

    yield from _opening(result)
    yield _problem_list(result.problems, limits)
    yield from _failed_loads(result, limits)
    yield from (template("lift", table=table) for table in lift_tables(result))
    if has_figures and news and len(models) > 1:
        yield template("by_model", by_model=list(rows.by_model(tasks, models)))
    elif has_figures and news:
        yield template("news", news=news)
    if result.waiting:
        yield template("waiting", waiting=result.waiting, price=price_of(result.waiting.plan))
    yield from (template("explanation", row=row) for row in explained[: limits.explanations])
    if has_figures and open_thresholds:
        yield template("thresholds", thresholds=thresholds)
    findings = [finding for skill in result.changed_skills for finding in skill.findings]
    if result.changed_skills:
        yield template("changed_skills", rows=skill_rows(result.changed_skills), is_open=not has_figures)
    yield _folded(findings, "finding", limits, is_open=len(findings) <= MAX_OPEN_FINDINGS)
    yield _bullets([escape.message(remark) for remark in remarks(result, earlier)], limits)
    yield _folded(result.skipped, "skipped case", limits, is_open=False)
    yield _folded(result.unused, "unused eval part", limits, is_open=len(result.unused) <= MAX_OPEN_WARNINGS)
    shown = {warning for skill in result.changed_skills for warning in skill.warnings}
    warnings = [warning for warning in result.warnings if warning not in shown]
    yield _folded(warnings, "warning", limits, is_open=len(warnings) <= MAX_OPEN_WARNINGS)
    if has_figures and limits.folded_rows:
        yield template("all_tasks", tasks=tasks, thresholds=[] if open_thresholds else thresholds)
    rehearsal = f"**{REHEARSAL}** " if result.setup.scripted else ""
    yield f"<sub>{rehearsal}{escape.prose(footer(result))}</sub>"


def _opening(result: Result) -> Iterator[str]:
    symbol, sentence, next_step = headline(result)
    yield f"### {symbol} {escape.message(sentence)}"
    yield f"{rows.counts_sentence(result)} {escape.message(next_step)}".strip()
    figures = [escape.prose(score) for score in scores(result)]
    if len(figures) > MAX_SCORES:
        figures[MAX_SCORES:] = [f"and {len(figures) - MAX_SCORES} more"]
    yield " · ".join(figures)


def _failed_loads(result: Result, limits: Limits) -> Iterator[str]:
    loads = [load for skill in result.changed_skills for load in skill.loads if load.problem]
    loads.sort(key=lambda load: load.state is not LoadState.BROKEN)
    for load in loads[: limits.explanations]:
        assert load.problem
        yield _problem(load.problem)
        yield escape.fenced(load.error) if load.error else ""
    yield _problem_list([load.warning for load in loads[limits.explanations :] if load.warning], limits)


def _folded(problems: Sequence[Problem], noun: str, limits: Limits, *, is_open: bool) -> str:
    if not problems:
        return ""
    tag = "<details open>" if is_open else "<details>"
    summary = f"<summary>{plural(len(problems), noun)}</summary>"
    return f"{tag}{summary}\n\n{_problem_list(problems, limits)}\n\n</details>"


def _problem_list(problems: Sequence[Problem], limits: Limits) -> str:
    return _bullets(list(map(_problem, problems)), limits)


def _problem(problem: Problem) -> str:
    text = escape.message(problem.cause)
    if problem.place:
        text = f"{escape.code(problem.place)}: {text}"
    return f"{text} **{escape.message(problem.fix)}**" if problem.fix else text


def _bullets(items: list[str], limits: Limits) -> str:
    shown = items[: limits.rows]
    if len(items) > limits.rows:
        shown.append(f"And {len(items) - limits.rows} more, in the job summary.")
    return "\n".join(f"- {item}" for item in shown)


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("caliper_ci.report"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        prose=escape.prose, message=escape.message, html=escape.html, fenced=escape.fenced, plural=plural
    )
    return environment
