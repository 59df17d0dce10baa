"""Recognises the results of earlier runs. They repeat the prompts, and must not run as evals."""

import posixpath
import re

from caliper_ci.documents.document import Document, as_list, as_mapping
from caliper_ci.specs.base import Context, Reading
from caliper_ci.specs.case_checks import is_graded
from caliper_ci.specs.case_lists import LOADING_KEYS, find_case_list, has_prompt
from caliper_ci.specs.fields import Case, Fields, is_nothing

NAME = "results"
RECORD_WORD = re.compile(r"result|report|schema|summary|baseline|benchmark|grading|scores|transcript")
ARM_KEYS = frozenset({"with_skill", "without_skill", "old_skill", "new_skill", "baseline"})
MEASUREMENT_KEYS = frozenset({"pass_rate", "trigger_rate", "duration_ms", "total_tokens", "time_seconds"})
VERDICT_KEYS = frozenset({"passed", "pass", "triggered", "result", "verdict", "grade"})
VERDICTS = frozenset({"pass", "passed", "fail", "failed", "true", "false", "yes", "no"})
ACTUAL_KEYS = frozenset({"actual", "actual_output", "actual_response"})
ANSWER_KEYS = frozenset({"output", "response"})
"""In a case, these may as well hold a model answer."""
RUN_KEYS = frozenset({"runs", "grading", "result"})
OUTCOME_KEYS = VERDICT_KEYS | ACTUAL_KEYS | ANSWER_KEYS | RUN_KEYS | MEASUREMENT_KEYS | {"score"}
ONLY_RESULTS_HAVE = MEASUREMENT_KEYS | ACTUAL_KEYS | {"passed", "triggered", "with_skill", "without_skill"}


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


def is_a_result(item: Fields) -> bool:
    return not ONLY_RESULTS_HAVE.isdisjoint(item.written) or _has_outcome(item)


def _was_run(case: Case, *, is_named: bool) -> bool:
    keys = case.written.keys()
    if keys & MEASUREMENT_KEYS and (is_named or not is_graded(case)):
        return True
    if any(as_mapping(case.peek(key)).keys() & OUTCOME_KEYS for key in ARM_KEYS):
        return True
    # People leave outcomes in their evals too, so these count only in a file that is named as a record.
    return is_named and (_has_outcome(case) or (bool(keys & (OUTCOME_KEYS | ARM_KEYS)) and not _asks(case)))


def _asks(case: Case) -> bool:
    """Whether it could run: it has something to grade, or says which skill should load."""
    return is_graded(case) or case.should_load is not None or not LOADING_KEYS.isdisjoint(case.written)


def _has_outcome(case: Fields) -> bool:
    """Whether it says how a run went. `runs: 3` and `baseline: "fails"` are only plans and remarks."""
    given = {key for key in case.written if not is_nothing(case.peek(key))}
    if given & ACTUAL_KEYS or ("score" in given and given & ANSWER_KEYS):
        return True
    if any(str(case.peek(key)).lower() in VERDICTS for key in given & VERDICT_KEYS):
        return True
    runs = (run for key in given & RUN_KEYS for run in as_list(case.peek(key)))
    checks = (check for key in ("expectations", "assertions") for check in as_list(case.peek(key)))
    return any(as_mapping(run).keys() & OUTCOME_KEYS for run in runs) or any(
        isinstance(as_mapping(check).get("passed"), bool) for check in checks
    )
