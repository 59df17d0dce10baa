"""The page of a change that touches no skill. That is most changes, so it does without Jinja."""

from caliper_ci.report.footer import footer
from caliper_ci.report.headline import headline
from caliper_ci.report.page.frame import document, sentence_html
from caliper_ci.report.remarks import remarks
from caliper_ci.results.result import Result, Verdict


def needs_only_a_brief_page(result: Result) -> bool:
    return result.verdict is Verdict.NOTHING_TO_RUN and not (result.suites or result.changed_skills)


def render_brief_page(result: Result) -> str:
    verdict = headline(result)
    notes = [
        *remarks(result, said=verdict.sentence),
        *map(str, (*result.warnings, *result.skipped, *result.unused)),
    ]
    paragraphs = "".join(f"<p>{sentence_html(text)}</p>\n" for text in (verdict.next_step, *notes) if text)
    body = f"""\
<nav><b>caliper-ci</b></nav>
<main>
<header class="verdict"><h1>{sentence_html(verdict.sentence)}</h1></header>
{paragraphs}<p class="quiet">{sentence_html(footer(result))}</p>
</main>"""
    return document(body, styles=["base.css"])
