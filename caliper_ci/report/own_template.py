"""A user's comment template. It runs in Jinja's sandbox, and every value that it prints is escaped."""

from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from caliper_ci.report import escape, numbers
from caliper_ci.report.headline import headline
from caliper_ci.results.json_form import to_json_data
from caliper_ci.results.result import Result


class _Markdown(str):
    """Text that is already escaped."""


def own_comment(template: str, result: Result, default_report: str, size: int) -> str:
    """The comment as the template words it. If that fails, the default report and the reason."""
    # What a reader has to act on is never left to a template.
    if result.problems or result.waiting:
        return f"{default_report}\n"
    try:
        comment = render_own(template, result, default_report)
    except Exception as error:  # a template can raise whatever Python's operators can
        line = f" on line {error.lineno}" if hasattr(error, "lineno") else ""
        reason = escape.prose(f"The comment template failed{line}: {error}", 300)
        return f"{default_report}\n{reason}\n"
    if len(comment.encode()) > size:
        return f"{default_report}\nThe comment template's output is too long.\n"
    if result.setup.scripted and default_report not in comment:
        comment += "\n\n<sub>The model was scripted.</sub>"
    return f"{comment}\n"


def render_own(template: str, result: Result, default_report: str) -> str:
    def printed(value: object) -> str:
        return value if isinstance(value, _Markdown) else escape.prose(str(value))

    environment = ImmutableSandboxedEnvironment(
        undefined=StrictUndefined, finalize=printed, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"percent": numbers.percent, "points": numbers.points}
    environment.filters["fenced"] = lambda text: _Markdown(escape.fenced(str(text)))
    symbol, sentence, _ = headline(result)
    return environment.from_string(template).render(
        result=to_json_data(result),
        headline=_Markdown(f"{symbol} {escape.message(sentence)}"),
        report=_Markdown(default_report),
    )
