"""The reports that go in the output folder."""

import json

from caliper_ci.report.comment import render_comment
from caliper_ci.results.json_form import to_json_data
from caliper_ci.results.result import Result
from caliper_ci.store.out_folder import COMMENT_FILE, JUNIT_FILE, RESULT_FILE

NO_TESTS = """\
<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="caliper-ci" tests="0" failures="0" errors="0" skipped="0" />
"""


def report_files(result: Result) -> dict[str, str]:
    junit = NO_TESTS  # spares most pull requests the import of the XML library
    if result.suites or result.problems or result.skipped:
        from caliper_ci.report.junit import render_junit

        junit = render_junit(result)
    return {
        RESULT_FILE: json.dumps(to_json_data(result), indent=2, ensure_ascii=False) + "\n",
        COMMENT_FILE: render_comment(result),
        JUNIT_FILE: junit,
    }
