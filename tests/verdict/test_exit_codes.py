"""The README's table of exit codes, and which of them wins."""

import pytest

from caliper_ci.errors import BadInput, Cancelled, CannotMeasure, Problem
from tests.verdict.build import finished, merged, merged_shards, stopped, suite

OUTAGE, SUSPECT = Problem("The provider is down."), Problem("A task looks worse.")
MET, MISSED = suite(min_success="met"), suite(min_success="missed")
REGRESSED = suite(regressed=True, regressions="missed")
WARNED = suite(regressed=True, regressions="warned")
ACCEPTED = suite(regressed=True, accepted=True, regressions="accepted")


@pytest.mark.parametrize(
    ("suites", "exit_code", "verdict"),
    [
        ([], 0, "nothing_to_run"),
        ([suite()], 0, "passed"),
        ([MET, suite(min_activation="not_applicable")], 0, "passed"),
        ([MET, suite(regressed=True)], 0, "worse"),
        ([WARNED], 0, "worse"),
        ([MET, ACCEPTED], 0, "accepted"),
        ([ACCEPTED, WARNED], 0, "worse"),
        ([MET, MISSED], 3, "failed"),
        ([ACCEPTED, REGRESSED], 3, "failed"),
    ],
)
def test_only_a_missed_threshold_exits_3(suites, exit_code, verdict):
    found = finished(*suites)

    assert (found.exit_code, found.verdict, found.problems) == (exit_code, verdict, ())


@pytest.mark.parametrize("suites", [[], [MET], [MISSED], [REGRESSED], [ACCEPTED]])
def test_a_failure_to_measure_exits_2_whatever_the_thresholds_say(suites):
    found = finished(*suites, problems=(OUTAGE,))

    assert (found.exit_code, found.verdict, found.problems) == (2, "not_measured", (OUTAGE,))


@pytest.mark.parametrize(
    ("other", "problems", "exit_code", "reported"),
    [
        (MET, (), 2, (SUSPECT,)),
        (MISSED, (), 2, (SUSPECT,)),
        (WARNED, (), 2, (SUSPECT,)),
        (MET, (OUTAGE, SUSPECT), 2, (OUTAGE, SUSPECT)),
        (REGRESSED, (), 3, ()),
        (REGRESSED, (SUSPECT,), 3, ()),
        (REGRESSED, (OUTAGE,), 2, (OUTAGE,)),
    ],
)
def test_an_unsettled_suspect_exits_2_unless_a_regression_is_confirmed(other, problems, exit_code, reported):
    found = finished(other, problems=problems, unsettled=(SUSPECT,))

    assert (found.exit_code, found.problems) == (exit_code, reported)


@pytest.mark.parametrize(
    ("error", "exit_code", "verdict"),
    [(BadInput, 1, "bad_input"), (CannotMeasure, 2, "not_measured"), (Cancelled, 130, "cancelled")],
)
def test_an_error_sets_the_exit_code(error, exit_code, verdict):
    found = stopped(error(OUTAGE))

    assert (found.exit_code, found.verdict, found.problems) == (exit_code, verdict, (OUTAGE,))


@pytest.mark.parametrize(
    ("weaker", "stronger", "exit_code", "verdict"),
    [
        (finished(), finished(MET), 0, "passed"),
        (finished(MET), finished(MISSED), 3, "failed"),
        (finished(MET, unsettled=(SUSPECT,)), finished(REGRESSED), 3, "failed"),
        (finished(MISSED), finished(MET, unsettled=(SUSPECT,)), 2, "not_measured"),
        (finished(MISSED), stopped(CannotMeasure(OUTAGE)), 2, "not_measured"),
        (stopped(CannotMeasure(OUTAGE)), stopped(BadInput(OUTAGE)), 1, "bad_input"),
    ],
)
def test_parts_of_a_run_share_one_exit_code_in_either_order(weaker, stronger, exit_code, verdict):
    for found in (merged(weaker, stronger), merged(stronger, weaker)):
        assert (found.exit_code, found.verdict) == (exit_code, verdict)


FIRST, SECOND = (1, "plan", finished(MET)), (2, "plan", finished(MISSED))


@pytest.mark.parametrize(
    ("shards", "expected_plan", "exit_code", "cause"),
    [
        ([FIRST, (2, "plan", finished(MET))], None, 0, None),
        ([FIRST, SECOND], "plan", 3, None),
        ([FIRST, SECOND, (0, None, finished(MET, problems=(OUTAGE,)))], None, 3, None),
        ([], None, 2, "No shard's result"),
        ([FIRST], None, 2, "Missing the result of shard 2."),
        ([SECOND], None, 2, "Missing the result of shard 1."),
        ([FIRST, SECOND], "other", 2, "not of one plan"),
        ([FIRST, (2, "other", finished(MET))], None, 2, "not of one plan"),
        ([FIRST, FIRST], None, 2, "a shard is repeated"),
        ([FIRST, SECOND, (0, None, "{")], None, 2, "is not a shard's result"),
        ([SECOND, (1, "plan", stopped(Cancelled()))], None, 2, "A shard was cancelled."),
        ([SECOND, (1, None, stopped(BadInput(OUTAGE)))], None, 1, OUTAGE.cause),
    ],
)
def test_a_missing_or_mismatched_shard_exits_2(tmp_path, shards, expected_plan, exit_code, cause):
    found = merged_shards(tmp_path, shards, expected_plan)

    assert found.exit_code == exit_code
    assert cause in found.problems[0].cause if cause else not found.problems
