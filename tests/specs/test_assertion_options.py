"""An assertion's operand and negation are read, or left to the judge, and never guessed."""

import pytest

from caliper_ci.model import CheckKind
from tests.specs.test_loose_formats import read

HAS_X = {"type": "contains", "value": "x"}
HAS_BOTH = {"type": "contains", "values": ["a", "b"]}


def task_with(assertion):
    [task] = read([{"prompt": "p", "assertions": [assertion]}]).suite.tasks
    return task


@pytest.mark.parametrize(
    ("assertion", "kind", "operands"),
    [
        (HAS_X | {"regex": False}, "contains", ["x"]),
        (HAS_X | {"regex": True}, "matches", ["x"]),
        (HAS_X | {"regex": "False"}, "contains", ["x"]),
        (HAS_X | {"isRegex": True}, "matches", ["x"]),
        (HAS_X | {"match_type": "regex"}, "matches", ["x"]),
        ({"type": "contains", "text": "x", "regex": True}, "matches", ["x"]),
        ({"type": "contains", "pattern": "a(", "regex": False}, "contains", ["a("]),
        ({"contains": "x", "regex": True}, "matches", ["x"]),
        ({"type": "contains", "expected": "false"}, "contains", ["false"]),
        ({"type": "contains", "value": "No", "expected": "true"}, "contains", ["No"]),
        ({"type": "regex", "pattern": "x", "match": "not_contains"}, "never_matches", ["x"]),
        ({"type": "regex", "pattern": "x", "match": False}, "never_matches", ["x"]),
        ({"type": "regex", "pattern": "x", "match": "contains"}, "matches", ["x"]),
        ({"pattern": "x", "match": "not_contains"}, "never_matches", ["x"]),
        (HAS_X | {"expected": "false"}, "lacks", ["x"]),
        (HAS_X | {"expect": "absent"}, "lacks", ["x"]),
        (HAS_X | {"kind": "absent"}, "lacks", ["x"]),
        (HAS_X | {"polarity": "negative"}, "lacks", ["x"]),
        (HAS_X | {"category": "must_not"}, "lacks", ["x"]),
        (HAS_X | {"count": 0}, "lacks", ["x"]),
        (HAS_X | {"category": "missing_file", "severity": "high"}, "contains", ["x"]),
        ({"type": "not_contains", "value": "x", "kind": "negative"}, "lacks", ["x"]),
        ({"type": "not_contains", "value": "x", "forbidden": True}, "lacks", ["x"]),
        (HAS_BOTH | {"match_type": "any"}, "contains_any", ["a", "b"]),
        (HAS_BOTH | {"match": "none"}, "lacks", ["a", "b"]),
        (HAS_BOTH | {"type": "contains_any", "negate": True}, "lacks", ["a", "b"]),
        ({"contains": ["a", "b"], "match": "any"}, "contains_any", ["a", "b"]),
        ({"type": "regex_any", "patterns": ["/a/i", "b"]}, "matches", ["(?i:a)|b"]),
    ],
)
def test_options_are_read(assertion, kind, operands):
    task = task_with(assertion)

    assert [(check.kind, list(check.operands)) for check in task.checks] == [(kind, operands)]
    assert task.lost_checks == ()


@pytest.mark.parametrize(
    ("assertion", "is_negated"),
    [
        ({"type": "tool_used", "tool": "Bash", "min": 0, "max": 0}, True),
        ({"type": "tool_used", "tool": "Bash", "min": 1}, False),
        ({"type": "tool_used", "tool": "Bash", "called": False}, True),
        ({"type": "file_exists", "path": "a", "expected": "false"}, True),
        ({"type": "file_exists", "path": "a", "value": True}, False),
        ({"file_exists": False, "path": "a"}, True),
    ],
)
def test_a_tool_or_a_file_may_be_unwanted(assertion, is_negated):
    task = task_with(assertion)

    [check] = task.checks
    assert (check.kind is CheckKind.JUDGED, check.negated, task.lost_checks) == (False, is_negated, ())


@pytest.mark.parametrize(
    ("assertion", "told"),
    [
        (HAS_X | {"sense": "reversed"}, "value x, sense reversed"),
        (HAS_X | {"flip": True}, "flip true"),
        (HAS_X | {"check_type": "negative"}, "check_type negative"),
        (HAS_X | {"category": "anti-pattern"}, "category anti_pattern"),
        (HAS_X | {"weight": -2}, "weight -2"),
        (HAS_X | {"type": "not_contains", "negate": True}, "not_contains, with value x, negated"),
        (HAS_BOTH | {"type": "contains_all", "negate": True}, "negated"),
        (HAS_BOTH | {"negate": True}, "negated"),
        ({"type": "not_contains", "all_of": ["a", "b"]}, "all_of"),
        ({"text": "Deletes the file", "outcome": "bad"}, "outcome bad"),
        ({"type": "output_matches", "pattern": "(", "description": "Has a bracket"}, "Has a bracket"),
    ],
)
def test_what_is_unclear_goes_to_the_judge_and_is_a_lost_check(assertion, told):
    task = task_with(assertion)

    [check] = task.checks
    assert (check.kind, len(task.lost_checks)) == (CheckKind.JUDGED, 1)
    assert told in check.operands[0]


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ({"kind": "forbidden"}, "kind forbidden. That marks it as unwanted"),
        ({"category": "must_not"}, "category must_not. That marks it as unwanted"),
        ({"assertionType": "should-not"}, "should_not. That marks it as unwanted"),
        ({"kind": "negative"}, "kind negative. That may mark it as unwanted"),
        ({"absent": True}, "This must not hold"),
        ({"type": "contains", "value": "x", "match_type": "exact"}, "match_type exact"),
    ],
)
def test_the_judge_is_told_a_label_that_bears_on_a_statement(keys, told):
    task = task_with({"text": "Deletes the file", **keys})

    [check] = task.checks
    assert (check.name, told in check.operands[0], task.lost_checks) == ("Deletes the file", True, ())


@pytest.mark.parametrize("keys", [{"category": "negative_numbers"}, {"kind": "quality"}, {"id": "no-match"}])
def test_a_topic_negates_nothing(keys):
    assert task_with({"text": "Is warm", **keys}).checks == task_with("Is warm").checks
