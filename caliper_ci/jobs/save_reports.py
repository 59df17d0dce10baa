"""Finishes an output folder: the reports, readable transcripts, the evidence page and the manifest."""

from functools import partial

from caliper_ci.report.files import render_manifest, report_files
from caliper_ci.report.page.brief_page import needs_only_a_brief_page, render_brief_page
from caliper_ci.results.report_names import PAGE_FILE
from caliper_ci.results.result import Result
from caliper_ci.store.out_folder import OutFolder


def save_reports(out: OutFolder, result: Result) -> None:
    manifest = partial(render_manifest, result)
    # The verdict does not wait for the page, which takes a while on a large run.
    out.save_reports(report_files(result), manifest)
    if needs_only_a_brief_page(result):
        page = render_brief_page(result)
    else:
        page = _save_transcripts_and_render_page(out, result)
    out.save_reports({PAGE_FILE: page}, manifest)


def _save_transcripts_and_render_page(out: OutFolder, result: Result) -> str:
    # Most pull requests touch no skill, and should not wait for these imports.
    from caliper_ci.report.page.entries import entries_of
    from caliper_ci.report.page.page import render_page
    from caliper_ci.report.page.transcript import render_transcript

    entries = entries_of(result, out.attempts)
    for entry in entries:
        for saved in entry.attempts:
            readable = render_transcript(out.read_attempt(saved))
            out.write_transcript(saved.path.removesuffix(".json") + ".txt", readable)
    return render_page(result, entries, out.read_attempt)
