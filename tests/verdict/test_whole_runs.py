"""Exit codes of `diff` and `lift`, through the real plan and scheduler. The verdicts are in docs/lift.md."""

import pytest

from caliper_ci.errors import BadInput, Problem
from tests.verdict.build import FAIL, FAULT, PASS, attempt, whole_run

GATED = {"thresholds": {"regressions": "fail"}}
SHORT = {"max_attempts": 8}
WORSE, BETTER, OUTAGE = {"A head": [FAIL]}, {"A base": [FAIL]}, {"B head": [FAULT]}
ALL_FAIL = WORSE | {"B head": [FAIL]}
CHEAPER = {"A head": [attempt(1, tokens=50)]}
EVENS_OUT = CHEAPER | {"B head": [attempt(1, tokens=150)]}


@pytest.mark.parametrize(
    ("attempts", "config", "exit_code", "cause"),
    [
        ({}, GATED, 0, None),
        (WORSE, {}, 0, None),
        (WORSE, GATED, 3, None),
        (WORSE | OUTAGE, GATED, 2, "'B' could not"),
        (WORSE, SHORT, 0, None),
        (WORSE, GATED | SHORT, 2, "the budget ran out"),
        ({"A head": [FAIL] * 3 + [FAULT] * 9}, GATED, 2, "an outage began"),
        ({"A head": [FAIL] + [FAULT] * 9}, GATED, 2, "'A' could not"),
        ({"A head": [FAIL] * 2 + [FAULT] * 9}, GATED, 2, "an outage began"),
        (WORSE, {"skills": {"skills/greet": GATED}} | SHORT, 2, "the budget ran out"),
        (OUTAGE, {"thresholds": {"must_pass": ["Gone"]}}, 2, "'B' could not"),
        ({}, {"thresholds": {"must_pass": ["Gone"]}}, 2, "names 'Gone'"),
        ({}, {"max_attempts": 1}, 0, None),
        (ALL_FAIL, {"max_attempts": 1}, 0, None),
        (ALL_FAIL, {"max_attempts": 1, "thresholds": {"min_success": 1}}, 3, None),
        (ALL_FAIL, GATED | {"max_attempts": 1}, 2, "Every attempt on the head failed"),
        (ALL_FAIL, GATED | {"max_attempts": 4}, 2, "looks worse"),
        (ALL_FAIL, GATED | {"max_attempts": 2, "k": 3}, 2, "Every attempt on the head failed"),
        (ALL_FAIL | {"A base": [FAIL], "B base": [FAIL]}, GATED | {"max_attempts": 6}, 0, None),
        ({}, {"max_attempts": 4, "thresholds": {"min_power": 0.8}}, 2, "too little to tell"),
        ({}, {"thresholds": {"min_power": 0.8}}, 0, None),
        (WORSE, {"max_attempts": 13, "thresholds": {"regressions": "fail", "min_power": 1}}, 3, None),
    ],
)
def test_the_exit_code_of_a_diff(attempts, config, exit_code, cause):
    found = whole_run("diff", attempts, **config)

    assert found.exit_code == exit_code
    assert cause in found.problems[0].cause if cause else not found.problems


@pytest.mark.parametrize("command", ["diff", "lift"])
@pytest.mark.parametrize(
    ("stop", "exit_code", "verdict"),
    [
        ({"stopped_by": FAULT.fault}, 2, "not_measured"),
        ({"stopped_by": OSError("No space left")}, 2, "not_measured"),
        ({"stopped_by": BadInput(Problem("No such model."))}, 1, "bad_input"),
        ({"cancelled": True}, 130, "cancelled"),
        ({"cancelled": True, "stopped_by": FAULT.fault}, 130, "cancelled"),
    ],
)
def test_a_stop_beats_a_missed_threshold(command, stop, exit_code, verdict):
    found = whole_run(command, WORSE, **stop, **GATED)

    assert (found.exit_code, found.verdict) == (exit_code, verdict)
    assert [bool(problem.cause) for problem in found.problems] == [True] * (exit_code != 130)
    assert command == "diff" or found.lift.verdict == "INCONCLUSIVE"


def test_a_bug_of_ours_gets_no_exit_code():
    with pytest.raises(KeyError):
        whole_run("diff", {}, stopped_by=KeyError("bug"))


@pytest.mark.parametrize(
    ("attempts", "config", "lift", "why"),
    [
        (BETTER, {}, "PASS", "outcomes are better"),
        (CHEAPER, {}, "PASS", "fewer tokens"),
        ({"A base": [attempt(0, model="one")]}, {}, "PASS", "outcomes are better"),
        ({}, {}, "NO_LIFT", ""),
        ({"A head": [attempt(1, tokens=None)]}, {}, "NO_LIFT", ""),
        ({"A head": [attempt(1, tokens=200)]}, {}, "NO_LIFT", ""),
        ({"A head": [attempt(1, tokens=50)] * 3 + [PASS] * 24}, {}, "NO_LIFT", ""),
        ({"A head": [attempt(1, tokens=50)] * 3 + [attempt(1, tokens=101)] * 24}, {}, "NO_LIFT", ""),
        (EVENS_OUT, {}, "NO_LIFT", ""),
        (BETTER | {"B head": [FAIL]}, {}, "FAIL", "something regresses"),
        (BETTER | {"B base": [FAIL], "B head": [FAIL]}, {}, "FAIL", "misses `min_success`"),
        (WORSE, SHORT, "FAIL", "misses `min_success`"),
        (BETTER, SHORT, "INCONCLUSIVE", "looks better"),
        (CHEAPER, SHORT, "INCONCLUSIVE", "looks better"),
        (EVENS_OUT, SHORT, "INCONCLUSIVE", "The budget ran out"),
        ({}, {"max_attempts": 2}, "INCONCLUSIVE", "The budget ran out"),
        (BETTER | OUTAGE, {}, "INCONCLUSIVE", "'B' could not"),
        (WORSE | OUTAGE, {}, "INCONCLUSIVE", "'B' could not"),
        (
            {"A base": [attempt(0, model="one")], "A head": [attempt(1, model="two")]},
            {},
            "INCONCLUSIVE",
            "Different models",
        ),
    ],
)
def test_the_first_lift_verdict_that_applies_sets_the_exit_code(attempts, config, lift, why):
    ends = {"PASS": (0, "passed"), "INCONCLUSIVE": (2, "not_measured")}

    found = whole_run("lift", attempts, **config)

    assert (found.lift.verdict, found.exit_code, found.verdict) == (lift, *ends.get(lift, (3, "failed")))
    assert why in " ".join([*found.lift.reasons, *(problem.cause for problem in found.problems)])
    assert (found.lift.label, bool(found.lift.failed_gates)) == ("experimental", True)


@pytest.mark.parametrize(
    ("attempts", "exit_code", "verdict"),
    [({}, 0, "passed"), ({"A head": [FAIL], "B head": [FAIL]}, 0, "passed"), (OUTAGE, 2, "not_measured")],
)
def test_calibrating_exits_0_unless_it_could_not_measure(attempts, exit_code, verdict):
    found = whole_run("calibrate", attempts, k=5)

    assert (found.exit_code, found.verdict, found.lift.verdict) == (exit_code, verdict, None)


@pytest.mark.parametrize(
    ("attempts", "exit_code", "state", "measured"),
    [
        ({}, 0, "met", "2/2"),
        ({"B head": [FAIL]}, 3, "missed", "1/2"),
        (OUTAGE, 2, "unmeasured", "1/2"),
        ({"A head": [FAULT], "B head": [FAIL]}, 2, "missed", "0/2"),
    ],
)
def test_held_out_tasks_that_must_pass_show_their_worst_state(attempts, exit_code, state, measured):
    thresholds = {"min_success": 0, "must_pass": ["A", "B"]}

    found = whole_run("diff", attempts, held_out=["A", "B"], thresholds=thresholds)

    floor, bar = found.suites[0].thresholds
    assert (found.exit_code, floor.state) == (exit_code, "met")
    assert (bar.bar, bar.state, bar.measured) == ("held-out tasks", state, measured)


def test_a_task_that_is_not_held_out_keeps_its_own_state():
    found = whole_run("diff", {"B head": [FAIL]}, held_out=["B"], thresholds={"must_pass": ["A", "B"]})

    [suite] = found.suites
    assert [(bar.bar, bar.state) for bar in suite.thresholds] == [("A", "met"), ("held-out tasks", "missed")]
    assert (found.exit_code, [task.name for task in suite.tasks]) == (3, ["A", "Held out: 1 task"])
