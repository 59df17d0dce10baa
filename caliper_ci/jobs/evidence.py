"""Finishes an output folder: readable transcripts, the evidence page and the manifest."""

import html
import posixpath
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from caliper_ci.report.diff_evidence import diff_evidence
from caliper_ci.report.escape import one_line
from caliper_ci.report.evidence import Evidence
from caliper_ci.report.files import report_files
from caliper_ci.report.manifest import protocol_hash, render_manifest
from caliper_ci.result import Result
from caliper_ci.store.out_folder import OutFolder, SavedAttempt

if TYPE_CHECKING:
    from caliper_ci.report.cases import Case

PAGE_FILE = "evidence.html"
MANIFEST_FILE = "manifest.json"


def save_reports(out: OutFolder, result: Result) -> None:
    out.save_result(result, report_files(result))
    save_evidence(out, diff_evidence(result))


def save_evidence(out: OutFolder, evidence: Evidence) -> None:
    """Call it last: the manifest lists what `out` has written so far."""
    listed = dict.fromkeys((each.spec, task.name) for each in evidence.comparisons for task in each.tasks)
    rank = {key: place for place, key in enumerate(listed)}
    shown = sorted(
        (saved for saved in out.attempts if (saved.spec, saved.task) in rank),
        key=lambda saved: (rank[saved.spec, saved.task], saved.path),
    )
    if evidence.comparisons:
        # Most pull requests touch no skill, and should not wait for these, nor for the templates.
        from caliper_ci.report.page import render_page
        from caliper_ci.report.transcript import render_transcript

        for saved in shown:
            out.write(saved.path.removesuffix(".json") + ".txt", render_transcript(out.read_attempt(saved)))
        out.write(PAGE_FILE, render_page(evidence, _cases(out, shown), protocol_hash(evidence)))
    else:
        headline = html.escape(one_line(evidence.headline))
        out.write(PAGE_FILE, f'<!doctype html><meta charset="utf-8"><title>caliper-ci</title><p>{headline}\n')
    out.write(MANIFEST_FILE, render_manifest(evidence, out.hashes))


def _cases(out: OutFolder, attempts: Sequence[SavedAttempt]) -> Iterator["Case"]:
    from caliper_ci.report.cases import Case

    by_folder: dict[str, list[SavedAttempt]] = {}
    for saved in attempts:
        by_folder.setdefault(posixpath.dirname(saved.path), []).append(saved)
    for folder, own in by_folder.items():
        rounds = {
            number: {saved.arm: out.read_attempt(saved) for saved in own if saved.pair == number}
            for number in {saved.pair for saved in own}
        }
        yield Case(own[0].title, own[0].spec, own[0].task, folder, rounds)
