"""The reports that go in the output folder."""

from caliper_ci.report.comment import render_comment
from caliper_ci.report.junit import render_junit
from caliper_ci.result import Result


def report_files(result: Result) -> dict[str, str]:
    return {"comment.md": render_comment(result), "junit.xml": render_junit(result)}
