"""Finishes an output folder: the reports, readable transcripts, the evidence page and the manifest."""

from functools import partial

from caliper_ci.report.escape import html
from caliper_ci.report.files import render_manifest, report_files
from caliper_ci.report.headline import headline
from caliper_ci.results.result import Result
from caliper_ci.store.out_folder import PAGE_FILE, OutFolder


def save_reports(out: OutFolder, result: Result) -> None:
    manifest = partial(render_manifest, result)
    # The verdict does not wait for the page, which takes a while on a large run.
    out.save_reports(report_files(result), manifest)
    if any(suite.tasks for suite in result.suites):
        page = _save_transcripts_and_render_page(out, result)
    else:
        sentence = html(headline(result).sentence)
        page = f'<!doctype html><meta charset="utf-8"><title>caliper-ci</title><p>{sentence}\n'
    out.save_reports({PAGE_FILE: page}, manifest)


def _save_transcripts_and_render_page(out: OutFolder, result: Result) -> str:
    # Most pull requests touch no skill, and should not wait for these imports.
    from caliper_ci.report.page.cases import cases_of, render_transcript, shown_attempts
    from caliper_ci.report.page.page import render_page

    shown = shown_attempts(result, out.attempts)
    for saved in shown:
        readable = render_transcript(out.read_attempt(saved))
        out.write_transcript(saved.path.removesuffix(".json") + ".txt", readable)
    return render_page(result, cases_of(shown, out.read_attempt))
