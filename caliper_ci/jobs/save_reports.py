"""Finishes an output folder: readable transcripts, the evidence page and the manifest."""

import html
import posixpath
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from caliper_ci.report.escape import one_line
from caliper_ci.report.files import report_files
from caliper_ci.report.page.content import Evidence
from caliper_ci.report.page.from_result import diff_evidence
from caliper_ci.report.page.manifest import protocol_hash, render_manifest
from caliper_ci.results.result import Result
from caliper_ci.store.earlier_output import PAGE_FILE
from caliper_ci.store.out_folder import OutFolder, SavedAttempt

if TYPE_CHECKING:
    from caliper_ci.report.page.cases import Case


def save_reports(out: OutFolder, result: Result) -> None:
    evidence = diff_evidence(result)
    # The verdict does not wait for the page, which takes a while on a large run.
    out.save_reports(report_files(result), partial(render_manifest, evidence))
    save_evidence(out, evidence)


def save_evidence(out: OutFolder, evidence: Evidence) -> None:
    out.save_reports({PAGE_FILE: _page(out, evidence)}, partial(render_manifest, evidence))


def _page(out: OutFolder, evidence: Evidence) -> str:
    """Also writes the readable transcripts that it links to."""
    listed = dict.fromkeys((each.spec, task.name) for each in evidence.comparisons for task in each.tasks)
    rank = {key: place for place, key in enumerate(listed)}
    shown = sorted(
        (saved for saved in out.attempts if (saved.spec, saved.task) in rank),
        key=lambda saved: (rank[saved.spec, saved.task], saved.path),
    )
    if evidence.comparisons:
        # Most pull requests touch no skill, and should not wait for these, nor for the templates.
        from caliper_ci.report.page.page import render_page
        from caliper_ci.report.page.transcript import render_transcript

        for saved in shown:
            readable = render_transcript(out.read_attempt(saved))
            out.write_transcript(saved.path.removesuffix(".json") + ".txt", readable)
        return render_page(evidence, _cases(out, shown), protocol_hash(evidence))
    headline = html.escape(one_line(evidence.headline))
    return f'<!doctype html><meta charset="utf-8"><title>caliper-ci</title><p>{headline}\n'


def _cases(out: OutFolder, attempts: Sequence[SavedAttempt]) -> Iterator["Case"]:
    from caliper_ci.report.page.cases import Case

    by_folder: dict[str, list[SavedAttempt]] = {}
    for saved in attempts:
        by_folder.setdefault(posixpath.dirname(saved.path), []).append(saved)
    for folder, own in by_folder.items():
        rounds = {
            number: {saved.arm: out.read_attempt(saved) for saved in own if saved.pair == number}
            for number in {saved.pair for saved in own}
        }
        yield Case(own[0].title, own[0].spec, own[0].task, folder, rounds)
