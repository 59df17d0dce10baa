"""The pull request comment and the job summary: the report, cut to GitHub's limits, or a user's template."""

from collections.abc import Sequence

from caliper_ci.report import escape
from caliper_ci.report.headline import headline
from caliper_ci.report.layout import Layout, Limits
from caliper_ci.report.numbers import percent, points
from caliper_ci.results.json_form import to_json_data
from caliper_ci.results.result import EarlierVerdict, Result

MARKER = "<!-- caliper-ci -->"
COMMENT_BYTES = 65_000
SUMMARY_BYTES = 1_000_000


Earlier = Sequence[EarlierVerdict]
"""The red verdicts of a pull request's earlier runs. Only the posted comment knows them."""


class _Markdown(str):
    """Text that is already escaped."""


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
        text = Layout(result, limits, earlier).text()
        if len(text.encode()) <= size:
            return text
    return text.encode()[:size].decode(errors="ignore")
