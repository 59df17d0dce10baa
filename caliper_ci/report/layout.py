"""What a Markdown report shows, and in which order.

Above the fold is only what a reviewer has to know or do. A tick needs three lines: the verdict, what was
measured, and the cost. Most pull requests change no skill and need no table, so Jinja is loaded only for the
first template.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from caliper_ci.errors import Problem
from caliper_ci.report import escape, rows
from caliper_ci.report.all_clear import PASSED
from caliper_ci.report.changed_skills import failed_loads, other_warnings, skill_rows
from caliper_ci.report.explanation import explanation
from caliper_ci.report.footer import REHEARSAL, cost_line, setup_line
from caliper_ci.report.headline import has_passed, headline
from caliper_ci.report.lift import lift_tables
from caliper_ci.report.numbers import plural
from caliper_ci.report.rates import scores, which_attempts
from caliper_ci.report.remarks import alerts, background, price_of
from caliper_ci.report.trend import TREND_HEADER, trend_rows
from caliper_ci.results.result import EarlierVerdict, Result, Status, Verdict

if TYPE_CHECKING:
    import jinja2

MAX_OPEN_EXPLANATIONS = 3
MAX_OPEN_FINDINGS = 10
MAX_OPEN_WARNINGS = 3
HELP_PAGE = "troubleshooting.md"
UNCONFIRMED = (
    "Unconfirmed means that the counts differ, but the run did not show that it is more than chance."
)


class Limits(NamedTuple):
    rows: int
    explanations: int
    folded_rows: int


class Layout:
    def __init__(self, result: Result, limits: Limits, earlier: Sequence[EarlierVerdict]) -> None:
        self._result, self._limits, self._earlier = result, limits, earlier
        self._headline = headline(result)
        self._has_passed = has_passed(result)
        self._models = list(dict.fromkeys(suite.model for suite in result.suites))
        self._tasks = rows.task_rows(result)
        self._has_figures = any(row.task.head.usable for row in self._tasks)
        self._thresholds = rows.threshold_rows(result) if self._has_figures else []
        self._bars_need_attention = not self._has_passed and any(
            bar.needs_attention for bar in self._thresholds
        )
        # With no figures and no problem, the free checks are all that there is to show.
        self._shows_skills = not (self._has_figures or result.problems)
        # A verdict needs no remarks to be understood. Without one, they tend to hold the reason.
        self._has_a_verdict = self._has_passed or any(row.needs_explaining for row in self._tasks)

    def text(self) -> str:
        return _joined([*self._in_sight(), self._cost_and_links(), self._fold()]) + "\n"

    def _in_sight(self) -> Iterator[str]:
        result = self._result
        yield f"### {self._headline.symbol} {escape.message(self._headline.sentence)}"
        yield escape.message(self._headline.next_step)
        yield self._problems(result.problems)
        yield from self._failed_loads()
        yield from (self._template("lift", table=table) for table in lift_tables(result))
        if trends := trend_rows(result):
            yield self._template("trend", header=TREND_HEADER, rows=trends)
        if self._has_figures and (result.versus or not self._has_passed):
            yield from self._news()
        elif accepted := [row for row in self._tasks if row.was_accepted]:
            yield self._template("news", news=accepted)
        if result.waiting:
            yield self._template("waiting", waiting=result.waiting, price=price_of(result.waiting.plan))
        if self._bars_need_attention:
            yield self._template("thresholds", thresholds=[b for b in self._thresholds if b.needs_attention])
            yield _small(which_attempts(result, self._headline.sentence))
        if result.changed_skills and self._shows_skills:
            yield self._template("changed_skills", rows=skill_rows(result.changed_skills))
        yield self._findings()
        in_sight = list(alerts(result, self._earlier, said=self._headline.sentence))
        yield self._sentences(in_sight if self._has_a_verdict else [*in_sight, *background(result)])
        if not self._has_a_verdict:
            yield from self._leftovers(is_open=True)
        elif self._has_passed and any(row.task.lost_checks for row in self._tasks):
            yield self._problems(result.unused[:MAX_OPEN_WARNINGS])  # they say how to rewrite those checks

    def _news(self) -> Iterator[str]:
        """The tasks that explain the verdict, and then a table of the others that have news."""
        explained = [row for row in self._tasks if row.needs_explaining][: self._limits.explanations]
        for row in explained[:MAX_OPEN_EXPLANATIONS]:
            yield self._template("explanation", row=row, words=explanation(row), is_open=True)
        in_comparison = bool(self._result.versus or self._result.lift)
        news = [row for row in self._tasks if row.is_news and (in_comparison or not row.is_noise)]
        other_news = [row for row in news if row not in explained[:MAX_OPEN_EXPLANATIONS]]
        if len(self._models) > 1 and news:
            yield self._template("by_model", by_model=list(rows.by_model(self._tasks, news, self._models)))
        elif other_news:
            yield self._template("news", news=other_news)
        for row in explained[MAX_OPEN_EXPLANATIONS:]:
            yield self._template("explanation", row=row, words=explanation(row), is_open=False)

    def _failed_loads(self) -> Iterator[str]:
        loads = failed_loads(self._result.changed_skills)
        for load in loads[: self._limits.explanations]:
            assert load.problem
            yield _problem(load.problem)
            yield escape.fenced(load.error) if load.error else ""
        yield self._problems([load.warning for load in loads[self._limits.explanations :] if load.warning])

    def _findings(self) -> str:
        findings = [finding for skill in self._result.changed_skills for finding in skill.findings]
        if len(findings) <= MAX_OPEN_FINDINGS:
            return self._problems(findings)
        return _folded(plural(len(findings), "finding"), self._problems(findings))

    def _cost_and_links(self) -> str:
        result, links = self._result, self._result.links
        rehearsal = f"**{REHEARSAL}** " if result.setup.scripted else ""
        found = []
        if links.run:
            found.append(f"[Run and full report]({links.run})")
        if links.run and self._has_figures:
            found.append(f"[Evidence page and transcripts]({links.run}#artifacts)")
        if links.manual and self._headline.symbol != PASSED and result.verdict is not Verdict.HELD:
            found.append(f"[What this means]({links.manual}/{HELP_PAGE})")
        return f"{rehearsal}{escape.prose(cost_line(result))} {' · '.join(found)}".rstrip()

    def _fold(self) -> str:
        result, setup = self._result, _small(setup_line(self._result))
        blocks: list[str] = []
        if self._has_figures:
            blocks += self._figures()
        if result.changed_skills and not self._shows_skills:
            blocks.append(self._template("changed_skills", rows=skill_rows(result.changed_skills)))
        if self._has_a_verdict:
            blocks += [self._sentences(list(background(result))), *self._leftovers(is_open=False)]
        if not any(blocks):
            return setup
        counts = {"task": sum(row.task.size for row in self._tasks) if self._has_figures else 0}
        if self._has_a_verdict:
            counts |= {noun: len(problems) for noun, problems in self._leftover_lists().items()}
        contents = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
        return _folded(f"Details: {contents}" if contents else "Details", _joined([*blocks, setup]))

    def _figures(self) -> Iterator[str]:
        result = self._result
        has_unconfirmed = any(row.task.status is Status.UNCONFIRMED for row in self._tasks)
        yield f"{rows.counts_sentence(result)} {UNCONFIRMED if has_unconfirmed else ''}".rstrip()
        if self._limits.folded_rows:
            yield self._template("all_tasks", tasks=self._tasks)
        yield self._bullets([escape.prose(score) for score in scores(result)])
        bars = [bar for bar in self._thresholds if not (self._bars_need_attention and bar.needs_attention)]
        if bars:
            yield self._template("thresholds", thresholds=bars)
        if not self._bars_need_attention:
            yield _small(which_attempts(result, self._headline.sentence))

    def _leftover_lists(self) -> dict[str, Sequence[Problem]]:
        result = self._result
        return {
            "skipped case": result.skipped,
            "unused eval part": result.unused,
            "warning": other_warnings(result),
        }

    def _leftovers(self, *, is_open: bool) -> Iterator[str]:
        """Above the fold, a long list gets a fold of its own."""
        for noun, problems in self._leftover_lists().items():
            title, items = plural(len(problems), noun), self._problems(problems)
            if is_open and len(problems) > MAX_OPEN_WARNINGS:
                yield _folded(title, items)
            elif problems:
                yield f"{title}:\n\n{items}"

    def _problems(self, problems: Sequence[Problem]) -> str:
        return self._bullets(list(map(_problem, problems)))

    def _sentences(self, sentences: Sequence[str]) -> str:
        return self._bullets(list(map(escape.message, sentences)))

    def _bullets(self, items: list[str]) -> str:
        shown = items[: self._limits.rows]
        if len(items) > len(shown):
            shown.append(f"And {len(items) - len(shown)} more, in the job summary.")
        return "\n".join(f"- {item}" for item in shown)

    def _template(self, name: str, **values: object) -> str:
        template = _environment().get_template(f"{name}.md.j2")
        return template.render(values, models=self._models, limits=self._limits).removesuffix("\n")


def _joined(blocks: Sequence[str]) -> str:
    return "\n\n".join(filter(None, blocks))


def _folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>"


def _small(text: str) -> str:
    return f"<sub>{escape.prose(text)}</sub>" if text else ""


def _problem(problem: Problem) -> str:
    text = escape.message(problem.cause)
    if problem.place:
        text = f"{escape.code(problem.place)}: {text}"
    return f"{text} **{escape.message(problem.fix)}**" if problem.fix else text


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("caliper_ci.report"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    escapes = (escape.prose, escape.message, escape.html, escape.fenced, escape.quotation)
    environment.filters.update({each.__name__: each for each in escapes}, plural=plural)
    return environment
