"""The evidence page: one HTML file that loads nothing. This file shares out its room, worst tasks first."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from caliper_ci.report.files import protocol_hash
from caliper_ci.report.page.blind import blind_pairs
from caliper_ci.report.page.comparisons import Pair, compare, pairs_to_show
from caliper_ci.report.page.diffs import Diffs, SkillDiff, by_need
from caliper_ci.report.page.entries import Entry, Read
from caliper_ci.report.page.frame import document
from caliper_ci.report.page.overview import overview_of
from caliper_ci.report.page.templating import render
from caliper_ci.results.result import Result

Key = TypeVar("Key")

MAX_ROWS = 5000
TASK_VIEW_BYTES = 4_000_000
TRANSCRIPT_BYTES = 3_000_000
DIFF_BYTES = 1_000_000
BLIND_BYTES = 1_000_000
STYLES = ("base.css", "views.css", "overview.css", "task.css", "blind.css")
SCRIPTS = ("views.js", "filter.js", "blind.js")


def render_page(result: Result, entries: Sequence[Entry], read: Read) -> str:
    """`read` is called only while there is room, so a large run's transcripts are never all in memory."""
    listed = entries[:MAX_ROWS]
    all_diffs = Diffs(result)
    diffs_of = {entry.anchor: all_diffs.of_task(entry.row) for entry in listed}
    wanted_diffs = by_need(diffs_of.values())
    diffs, _ = _as_many_as_fit(
        ((diff.anchor, render("diff", diff=diff)) for diff in wanted_diffs), DIFF_BYTES
    )

    views, _ = _as_many_as_fit(_task_views(listed, diffs_of, diffs), TASK_VIEW_BYTES)
    fitted, _ = _as_many_as_fit(_comparisons(listed[: len(views)], read), TRANSCRIPT_BYTES)
    comparisons: dict[str, list[str]] = {}
    for (anchor, _), comparison in fitted.items():
        comparisons.setdefault(anchor, []).append(comparison)

    pairs = (render("blind_pair", pair=pair) for pair in blind_pairs(result, entries, read))
    blind, has_every_pair = _as_many_as_fit(enumerate(pairs), BLIND_BYTES)
    body = render(
        "page",
        **overview_of(result, entries),
        entries=listed,
        tasks_left_out=len(entries) - len(listed),
        views=views,
        comparisons=comparisons,
        diffs=list(diffs.values()),
        diffs_left_out=len(wanted_diffs) - len(diffs),
        blind_pairs=list(blind.values()),
        has_every_pair=has_every_pair,
        protocol_hash=protocol_hash(result) if result.provenance and result.provenance.protocol else "",
    )
    return document(body, STYLES, SCRIPTS)


def _as_many_as_fit(blocks: Iterable[tuple[Key, str]], room: int) -> tuple[dict[Key, str], bool]:
    """The first blocks, by key, and whether that is all of them. The very first is taken at any size."""
    taken: dict[Key, str] = {}
    for key, block in blocks:
        room -= len(block.encode())
        if room < 0 and taken:
            return taken, False
        taken[key] = block
    return taken, True


def _task_views(
    entries: Sequence[Entry], diffs_of: Mapping[str, Sequence[SkillDiff]], diffs_in_page: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """All of each task's view but its attempts, by anchor."""
    for entry in entries:
        installed = diffs_of[entry.anchor]
        diffs = [diff for diff in installed if diff.anchor in diffs_in_page]
        yield entry.anchor, render("task", entry=entry, diffs=diffs, changed_skills=len(installed))


def _comparisons(entries: Sequence[Entry], read: Read) -> Iterator[tuple[tuple[str, int], str]]:
    """By anchor and number. Among tasks that matter alike, each gets one pair before any gets a second."""
    bad_news = [entry for entry in entries if entry.is_bad_news]
    other_news = [entry for entry in entries if entry.row.is_news and not entry.is_bad_news]
    no_news = [entry for entry in entries if not (entry.row.is_news or entry.is_bad_news)]

    def rendered(entry: Entry, number: int, pair: Pair) -> tuple[tuple[str, int], str]:
        return (entry.anchor, number), render("comparison", comparison=compare(pair, read), number=number)

    for group in (bad_news, other_news, no_news):
        further = []
        for entry in group:
            for number, pair in enumerate(pairs_to_show(entry, read), start=1):
                if number == 1:
                    yield rendered(entry, number, pair)
                else:
                    further.append((entry, number, pair))
        yield from (rendered(*each) for each in further)
