"""The Jinja environment of the page. It escapes every value, and its filters bound every text."""

from functools import cache

import jinja2
from markupsafe import Markup

from caliper_ci.report import escape, numbers
from caliper_ci.report.explanation import check_name, explanation
from caliper_ci.report.page.chart import interval_of
from caliper_ci.report.page.diffs import lines_of
from caliper_ci.report.page.frame import sentence_html
from caliper_ci.results.result import Status, ThresholdState

ANSWER_LIMIT = 3000
LINE_LIMIT = 300
TONES = {
    "❌": "bad",
    "⚠️": "unsure",
    "✅": "good",
    Status.REGRESSED: "bad",
    Status.UNMEASURED: "unsure",
    Status.UNCONFIRMED: "unsure",
    Status.INCOMPLETE: "unsure",
    Status.IMPROVED: "good",
    ThresholdState.MISSED: "bad",
    ThresholdState.WARNED: "unsure",
    ThresholdState.MET: "good",
}
"""The style's class for a headline's symbol, a task's status or a threshold's state."""


def render(template: str, **values: object) -> Markup:
    return Markup(_environment().get_template(f"{template}.html.j2").render(values))


def _clipped(text: str, limit: int = ANSWER_LIMIT) -> str:
    """Shorten a text in the middle, since a command's verdict tends to come last."""
    if (extra := len(text) - limit) > 0:
        half = limit // 2
        text = f"{text[:half]}\n[{numbers.plural(extra, 'character')} left out]\n{text[-half:]}"
    return escape.printable(text)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("caliper_ci.report.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        clipped=_clipped,
        line=lambda text: escape.one_line(text, LINE_LIMIT),
        sentence=lambda text: Markup(sentence_html(text)),
        tone=lambda state: TONES.get(state, "quiet"),
        check_name=check_name,
        explanation=explanation,
        diff_lines=lines_of,
        interval=interval_of,
        position=lambda delta: f"{50 + 46 * delta:.0f}%",
        plural=numbers.plural,
        points=numbers.points,
        signed=numbers.signed,
    )
    return environment
