"""The reports that go in the output folder."""

from caliper_ci.report.comment import render_comment
from caliper_ci.report.junit import render_junit
from caliper_ci.results.result import Result
from caliper_ci.store.earlier_output import COMMENT_FILE, JUNIT_FILE, RESULT_FILE


def report_files(result: Result) -> dict[str, str]:
    return {
        RESULT_FILE: result.model_dump_json(indent=2) + "\n",
        COMMENT_FILE: render_comment(result),
        JUNIT_FILE: render_junit(result),
    }
