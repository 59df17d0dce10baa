"""Whole comments are golden files: `pytest tests/report --snapshot-update` rewrites them."""

import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given
from hypothesis import strategies as st
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from caliper_ci import __version__
from caliper_ci.report import escape
from caliper_ci.report.comment import MARKER, render_comment, render_summary
from caliper_ci.report.headline import headline
from caliper_ci.report.terminal import render_terminal
from tests.report.scenes import BASE, EDIT, SCENES, result_of
from tests.support.repos import SKILL, SPEC, skill, spec, task
from tests.support.results import failing, scripted_result

HOSTILE = (
    "a|b @octocat #1 ![i](http://x.example/i.png) <img src=x> </details> ``` `\r::error::x ##[error]y "
    + MARKER
)


class Markdown(SingleFileSnapshotExtension):
    file_extension = "md"
    _write_mode = WriteMode.TEXT


class Page(HTMLParser):
    """The comment as a browser gets it."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.live_text, self._in_code = [], "", 0
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self._in_code += tag == "code"

    def handle_endtag(self, tag):
        self._in_code -= tag == "code"

    def handle_data(self, data):
        self.live_text += "" if self._in_code else data


@pytest.mark.parametrize("scene", SCENES)
def test_comment(repo, snapshot, scene):
    result = result_of(repo, *SCENES[scene]())

    comment = render_comment(result)

    assert headline(result).next_step
    assert comment.replace(__version__, "X.Y.Z") == snapshot(extension_class=Markdown)


def test_a_pull_requests_text_stays_text(repo):
    repo.change(
        BASE | {SPEC: spec(task(HOSTILE), task(HOSTILE + "2", "Other."))}, EDIT | {SPEC: spec(task(HOSTILE))}
    )
    result = scripted_result(repo, {(HOSTILE, "head"): [failing(HOSTILE, excerpt=f"\n```\n{HOSTILE}")]})

    comment = render_comment(result)

    page = Page(comment)
    assert not {"img", "a"} & set(page.tags)
    assert page.tags.count("td") == 6 * 2 + 5
    assert not re.search(r"@\w|#\d", page.live_text)
    assert comment.count(MARKER) == 1
    assert not re.search(r"::|##\[|\r", render_terminal(result, 40, colour=False))


@given(st.text("a@#1:/w.<>&*_`[]()!|\\~\n $-", max_size=40))
def test_escaped_prose_renders_as_itself(text):
    page = Page(f"x {escape.prose(text)} x")

    assert page.tags == ["p"]
    assert page.live_text.replace(escape.INVISIBLE_BREAK, "").split() == f"x {text} x".split()


@given(st.text("a<>/b*`[]() \n\\", max_size=30))
def test_no_message_or_code_block_makes_markup_of_its_own(text):
    assert set(Page(f"x {escape.message(text)} {escape.code(text)} x").tags) <= {"p", "code"}
    assert Page(escape.fenced(text) + "\n\nafter").tags == ["pre", "code", "p"]


def test_a_huge_report_is_cut_worst_first_and_the_summary_has_the_rest(repo):
    names = [f"{'ü' * 100} {n:03}" for n in range(400)]
    repo.change(BASE | {SPEC: spec(*map(task, names))}, EDIT)
    outcomes = {(names[-1], "head"): [failing("ü" * 500)]}
    result = scripted_result(repo, outcomes, k=1, max_attempts=2000, max_cost=1000)

    comment = render_comment(result)

    assert len(comment.encode()) < 65_536
    assert f"#### greet: {names[-1]}" in comment
    assert "more tasks in the job summary" in comment
    assert all(name in render_summary(result) for name in names)


def test_a_change_that_the_agent_hides_from_its_model_is_no_all_clear(repo):
    repo.change(BASE, {SKILL: skill(description="Something else.")})

    comment = render_comment(scripted_result(repo, {}, model="codex"))

    assert "Not tested" in comment
    assert "codex shows the model no descriptions" in comment
