"""Recognises the results of earlier runs. They repeat the prompts, and must not run as evals."""

import posixpath
import re

from caliper_ci.documents.document import Document, as_list, as_mapping
from caliper_ci.specs.base import Context, Reading
from caliper_ci.specs.case_checks import is_graded
from caliper_ci.specs.case_lists import find_case_list, has_prompt
from caliper_ci.specs.fields import Case

NAME = "results"
RECORD_WORD = re.compile(r"result|report|schema|summary|baseline|benchmark|grading|scores|transcript")
ARM_KEYS = frozenset({"with_skill", "without_skill", "old_skill", "new_skill", "baseline"})
MEASUREMENT_KEYS = frozenset({"pass_rate", "trigger_rate", "duration_ms", "total_tokens", "time_seconds"})
OUTCOME_KEYS = frozenset(
    {"passed", "pass", "score", "result", "verdict", "grade", "grading", "triggered", "runs"}
    | {"output", "response", "actual", "actual_output", "actual_response"}
)
"""People also leave these in their evals, so they count only in a file that is named as a record."""


def claims(document: Document) -> bool:
    found = find_case_list(document)
    if found is None or document.path.endswith("evals.json"):
        return False
    cases = [case for case in found.cases if has_prompt(case)]
    is_named = is_named_as_one(document.path)
    return 2 * sum(_was_run(case, is_named=is_named) for case in cases) > len(cases)


def read(document: Document, context: Context) -> Reading:
    return Reading(document.path, NAME)


def is_named_as_one(path: str) -> bool:
    return bool(RECORD_WORD.search(posixpath.basename(path).lower()))


def _was_run(case: Case, *, is_named: bool) -> bool:
    keys = case.written.keys()
    if keys & MEASUREMENT_KEYS and (is_named or not is_graded(case)):
        return True
    if any(as_mapping(case.peek(key)).keys() & (OUTCOME_KEYS | MEASUREMENT_KEYS) for key in ARM_KEYS):
        return True
    checks = (check for key in ("expectations", "assertions") for check in as_list(case.peek(key)))
    return is_named and (
        bool(keys & (OUTCOME_KEYS | ARM_KEYS)) or any("passed" in as_mapping(c) for c in checks)
    )
