"""The evidence page: one HTML file that loads nothing, and runs only its own script."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import jinja2

from caliper_ci.report import escape, numbers
from caliper_ci.report.files import protocol_hash
from caliper_ci.report.headline import headline
from caliper_ci.report.page import cases, chart
from caliper_ci.report.remarks import footer, remarks
from caliper_ci.report.rows import label
from caliper_ci.results.result import Result

MAX_ROWS = 500
MAX_CHARTS = 100
TRANSCRIPT_BYTES = 3_000_000
TEXT_LIMIT = 3000


def render_page(result: Result, all_cases: Iterable[cases.Case]) -> str:
    """The page. It takes cases only until it is full, so that they can be read from disk one at a time."""
    environment = _environment()
    skill_names = _skill_names(result)
    blocks: list[str] = []
    anchors: dict[tuple[str, str, str], str] = {}
    room = TRANSCRIPT_BYTES
    for case in all_cases:
        anchor = f"case-{len(blocks) + 1}"
        arms = cases.arms_of(case, result)
        block = environment.get_template("case.html.j2").render(
            case=case,
            anchor=anchor,
            is_open=not blocks,
            arms=arms,
            shown=cases.rounds_to_show(case),
            blind_pairs=cases.blind_pairs(case, arms, skill_names),
        )
        room -= len(block.encode())
        if room < 0:
            break
        blocks.append(block)
        anchors.setdefault((case.run.key, case.run.model, case.task), anchor)

    suites = chart.charted_suites(result)
    charts = []
    rows_left = MAX_ROWS
    for suite, rows in suites[:MAX_CHARTS]:
        charts.append((label(result, suite), suite, rows[: max(rows_left, 0)]))
        rows_left -= len(rows)
    return environment.get_template("page.html.j2").render(
        headline=headline(result).sentence,
        footer=footer(result),
        scripted=result.setup.scripted,
        notes=[*map(str, result.problems), *remarks(result), *map(str, result.unused)],
        overall=dict(chart.overall_lifts(result)),
        charts=charts,
        suites_left_out=len(suites) - len(charts),
        anchors=anchors,
        blocks=blocks,
        is_full=room < 0,
        protocol_hash=protocol_hash(result),
        style=_asset("page.css"),
        script=_asset("page.js"),
    )


def _skill_names(result: Result) -> list[str]:
    """The names to mask in the blind mode: those of the suites' skills, and of every installed folder."""
    names = {suite.skill for suite in result.suites}
    if result.provenance:
        for hashes in result.provenance.skills.values():
            names.update(folder.rpartition("/")[2] for folder in hashes)
    return sorted(names)


def _asset(name: str) -> str:
    return (files("caliper_ci.report.page") / "templates" / name).read_text(encoding="utf-8")


def _policy_hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _clipped(text: str, limit: int = TEXT_LIMIT) -> str:
    """Shorten a text in the middle, since a command's verdict tends to come last."""
    if (extra := len(text) - limit) > 0:
        half = limit // 2
        text = f"{text[:half]}\n[{numbers.plural(extra, 'character')} left out]\n{text[-half:]}"
    return escape.printable(text).strip("\n")


def _fraction(score: chart.Score | None) -> str:
    return f"{round(score.passed, 1):g}/{score.attempts}" if score else "not run"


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
        fraction=_fraction,
        policy_hash=_policy_hash,
        points=numbers.points,
        plural=numbers.plural,
        position=lambda delta: f"{50 + 47 * delta:.1f}%",
    )
    environment.globals.update(cases=cases, chart=chart)
    return environment
