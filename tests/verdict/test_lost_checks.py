"""Tasks that lost a check, checks that weigh differently, and the parts of eval files that nothing used."""

from dataclasses import replace

import pytest

from caliper_ci.errors import ExitCode, Problem
from caliper_ci.report.comment import render_comment
from caliper_ci.report.headline import headline
from caliper_ci.report.junit import render_junit
from caliper_ci.report.terminal import render_terminal
from caliper_ci.results.result import Status, ThresholdState
from tests.verdict.build import FAIL, LOSS, TIE, attempt, finished, measure, pair, task

LOST = {"lost_checks": ("`gates`",)}


def states(suite):
    return {bar.name: bar.state for bar in suite.thresholds}


def test_a_task_that_lost_a_check_neither_passes_nor_turns_the_change_red():
    bars = {"regressions": "fail", "min_success": 1.0, "min_checks": 1.0, "must_pass": ["A"]}
    suite = measure(task([TIE] * 6, **LOST), bars=bars)
    result = finished(suite)

    [only] = suite.tasks
    assert (only.status, only.head.passed, only.head.incomplete) == (Status.INCOMPLETE, 0, 6)
    assert suite.head.success is None
    assert states(suite) == {
        "regressions": ThresholdState.MET,
        **dict.fromkeys(["min_success", "min_checks", "must_pass"], ThresholdState.WARNED),
    }
    assert result.exit_code is ExitCode.OK
    assert headline(result).symbol == "⚪"
    assert "not counted as passed, since some checks could not be graded: A (`gates`)" in render_comment(
        result
    )
    assert render_junit(result).count("<skipped") == 4


def test_it_still_regresses_on_the_checks_that_it_has():
    suite = measure(task([LOSS] * 3, [LOSS] * 9, **LOST), bars={"regressions": "fail"})

    assert (suite.tasks[0].status, suite.tasks[0].delta, suite.delta) == (Status.REGRESSED, -1, -1)
    assert finished(suite).exit_code is ExitCode.BAR_MISSED


@pytest.mark.parametrize(
    ("bar", "state"), [(0.3, ThresholdState.MET), (0.6, ThresholdState.WARNED), (0.7, ThresholdState.MISSED)]
)
def test_a_floor_is_decided_only_if_the_lost_checks_could_not_change_it(bar, state):
    tasks = task([TIE], **LOST), task([TIE], name="B"), task([pair(FAIL, FAIL)], name="C")

    assert states(measure(*tasks, bars={"min_success": bar}))["min_success"] is state


def test_the_checks_rate_is_the_passed_share_of_the_weight():
    weighted = task([pair(attempt(1, 1), attempt(1, 0))], checks=2)
    heavy, light = weighted.task.checks
    weighted.task = replace(weighted.task, checks=(replace(heavy, weight=9), light))

    suite = measure(weighted, bars={"min_checks": 0.9}, checks_first=True)

    assert (suite.head.checks, suite.tasks[0].checks_delta) == (0.9, -0.1)
    assert states(suite)["min_checks"] is ThresholdState.MET
    assert "1/2 (90% by weight)" in render_comment(finished(suite))


def test_unused_parts_are_shown_as_text_with_their_lines():
    unused = Problem("`gates` <b>@octocat</b> was not used.", "Rename it.", "evals.json", 7)
    result = finished(measure(task([TIE])), unused=(unused,))

    comment = render_comment(result)

    assert "`evals.json:7`: `gates` &lt;b&gt;@\u2060octocat" in comment
    assert "unused: evals.json:7" in render_terminal(result, 100, colour=False)
