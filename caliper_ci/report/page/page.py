"""The evidence page: one HTML file that loads nothing, and runs only its own script."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import jinja2

from caliper_ci.report import escape, numbers
from caliper_ci.report.page import cases, transcript
from caliper_ci.report.page.content import Evidence, Score
from caliper_ci.report.page.intervals import difference

MAX_ROWS = 500
MAX_COMPARISONS = 100
TRANSCRIPT_BYTES = 3_000_000
TEXT_LIMIT = 3000


def render_page(evidence: Evidence, all_cases: Iterable[cases.Case], protocol_hash: str) -> str:
    """Takes cases only until the page is full, so they can be read from disk one at a time."""
    environment = _environment()
    blocks: list[str] = []
    anchors: dict[tuple[str, str], str] = {}
    room, is_full = TRANSCRIPT_BYTES, False
    for case in all_cases:
        anchor = f"case-{len(blocks) + 1}"
        block = environment.get_template("case.html.j2").render(
            case=case,
            anchor=anchor,
            is_open=not blocks,
            arms=cases.arms_of(case, evidence),
            shown=cases.telling_rounds(case),
            blind_pairs=cases.blind_pairs(case, evidence),
        )
        room -= len(block.encode())
        if is_full := room < 0:
            break
        blocks.append(block)
        anchors.setdefault((case.spec, case.task), anchor)

    charts, rows_left = [], MAX_ROWS
    for comparison in evidence.comparisons[:MAX_COMPARISONS]:
        charts.append((comparison, comparison.tasks[: max(rows_left, 0)]))
        rows_left -= len(comparison.tasks)
    style, script = _asset("page.css"), _asset("page.js")
    return environment.get_template("page.html.j2").render(
        evidence=evidence,
        charts=charts,
        anchors=anchors,
        blocks=blocks,
        is_full=is_full,
        protocol_hash=protocol_hash,
        style=style,
        script=script,
        style_hash=_policy_hash(style),
        script_hash=_policy_hash(script),
    )


def _asset(name: str) -> str:
    return (files("caliper_ci.report.page") / "templates" / name).read_text(encoding="utf-8")


def _policy_hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _clipped(text: str, limit: int = TEXT_LIMIT) -> str:
    """Keeps both ends, since a command's verdict tends to come last."""
    if (extra := len(text) - limit) > 0:
        half = limit // 2
        text = f"{text[:half]}\n[{numbers.plural(extra, 'character')} left out]\n{text[-half:]}"
    return escape.printable(text).strip("\n")


def _score(score: Score | None) -> str:
    return f"{round(score.passed, 1):g}/{score.attempts}" if score and score.attempts else "not run"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("caliper_ci.report.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        clipped=_clipped,
        line=lambda text: escape.one_line(text, 300),
        score=_score,
        difference=lambda task: difference(task.before, task.after),
        points=numbers.points,
        plural=numbers.plural,
        position=lambda delta: f"{50 + 47 * delta:.1f}%",
        outcome=transcript.outcome,
        went_well=transcript.went_well,
        grading=transcript.grading,
        conversation=transcript.conversation,
    )
    return environment
