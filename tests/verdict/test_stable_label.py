"""The conditions for `stable` in docs/lift.md, each failed alone."""

import pytest

from tests.verdict.build import suite, unmet_for_stable

BETTER = {"base": 0.01, "checklist": 0.01}
TWO_AGENTS = [suite("one"), suite("two"), suite("two")]


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"suites": [suite(must_pass="met", min_checks="not_applicable")]},
        {"suites": TWO_AGENTS, "lifts": {"one": BETTER, "two": BETTER}},
    ],
)
def test_a_skill_that_just_meets_every_condition_is_stable(change):
    assert unmet_for_stable(**change) == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"verdict": "NO_LIFT"}, "the verdict is not PASS"),
        ({"verdict": "FAIL"}, "the verdict is not PASS"),
        ({"verdict": "INCONCLUSIVE"}, "the verdict is not PASS"),
        ({"suites": [suite(must_pass="met"), suite(must_pass="missed")]}, "a `must_pass` task did not pass"),
        ({"suites": [suite(must_pass="unmeasured")]}, "a `must_pass` task did not pass"),
        ({"tasks": 4}, "fewer than 5 graded tasks were measured"),
        ({"lifts": {}}, "fewer than 5 graded tasks were measured"),
        ({"triggering": {"precision": 0.899}}, "trigger precision is 0.899 on one, under 0.9"),
        ({"triggering": {"recall": 0, "language": "fr"}}, "trigger recall is 0 on one, in fr, under 0.9"),
        ({"triggering": {"recall": None}}, "trigger recall was not measured on one"),
        ({"lifts": {"one": {"base": 0.01}}}, "there is no checklist arm"),
        ({"lifts": {"one": BETTER | {"base": 0}}}, "lift over the baseline is not positive on one"),
        (
            {"suites": TWO_AGENTS, "lifts": {"one": BETTER, "two": BETTER | {"checklist": -0.01}}},
            "lift over the checklist is not positive on two",
        ),
        ({"suites": TWO_AGENTS}, "no graded task was measured on two"),
        ({"low": 0}, "the interval does not exclude zero"),
        ({"low": -0.01}, "the interval does not exclude zero"),
        ({"low": None}, "the interval does not exclude zero"),
    ],
)
def test_one_failed_condition_is_listed_alone(change, reason):
    assert unmet_for_stable(**change) == [reason]
