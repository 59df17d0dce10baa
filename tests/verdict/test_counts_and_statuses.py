"""The figures that thresholds are held against, and each task's status."""

import pytest

from caliper_ci.model import PastTurn
from tests.verdict.build import (
    FAIL,
    FAULT,
    HIT,
    LOSS,
    MISS,
    PASS,
    TIE,
    TIMEOUT,
    UNWANTED,
    VOID,
    WANTED,
    WIN,
    attempt,
    measure,
    pair,
    probe,
    task,
)

UNLOADED = attempt(1, loads=False)
NEVER_LOADS = [pair(UNLOADED, UNLOADED)]


@pytest.mark.parametrize(
    ("scripted", "options", "status"),
    [
        (task([TIE]), {}, "unchanged"),
        (task([LOSS, WIN]), {}, "unchanged"),
        (task([LOSS]), {"baseline": "same_skills"}, "unchanged"),
        (task([LOSS] * 3, [LOSS]), {}, "unconfirmed"),
        (task([LOSS] * 3, [LOSS] * 2), {}, "regressed"),
        (task([LOSS] * 3, [LOSS] * 5), {"suites": 20}, "unconfirmed"),
        (task([WIN] * 3, [WIN] * 5), {}, "unconfirmed"),
        (task([WIN] * 3, [WIN]), {"confirm_gains": True}, "unconfirmed"),
        (task([WIN] * 3, [WIN] * 5), {"confirm_gains": True}, "improved"),
        (task([WIN] * 3, [WIN] * 5), {"confirm_gains": True, "suites": 20}, "unconfirmed"),
        (task([pair(PASS, TIMEOUT)] * 3, [pair(PASS, TIMEOUT)] * 5), {}, "regressed"),
        (task([TIE, TIE, VOID]), {}, "unchanged"),
        (task([pair(PASS, UNLOADED)]), {}, "unchanged"),
        (task(NEVER_LOADS), {"skills": ()}, "unchanged"),
        (task(NEVER_LOADS), {"proves_lift": True}, "unchanged"),
        (task(NEVER_LOADS, trigger=UNWANTED), {}, "unchanged"),
        (task(NEVER_LOADS, history=(PastTurn(True, "/greet"),)), {}, "unchanged"),
        (probe([pair(MISS, MISS)]), {}, "unchanged"),
    ],
)
def test_a_measured_tasks_status(scripted, options, status):
    [found] = measure(scripted, **options).tasks

    assert (found.status, found.note) == (status, "")


@pytest.mark.parametrize(
    ("planned", "baseline", "why"),
    [
        ([TIE, VOID], "base", "no answer"),
        ([None], "base", "stopped before"),
        ([pair(TIMEOUT, TIMEOUT)], "base", "timed out"),
        (NEVER_LOADS, "base", "no attempt loaded a skill"),
        ([TIE], "broken", "no baseline"),
    ],
)
def test_an_unmeasured_task_says_why(planned, baseline, why):
    [found] = measure(task(planned), baseline=baseline).tasks

    assert found.status == "unmeasured"
    assert why in found.note


def test_a_tally_counts_timeouts_as_failures_and_leaves_out_void_pairs():
    cached = attempt(1, tokens=300, seconds=50, cached=True)

    [found] = measure(task([pair(cached, TIMEOUT), TIE, pair(FAIL, FAIL), VOID], then=[TIE])).tasks

    counts = [(t.passed, t.usable, t.unusable, t.timeouts, t.cached) for t in (found.base, found.head)]
    assert counts == [(3, 4, 0, 0, 1), (2, 4, 1, 1, 0)]
    assert [(t.tokens, t.seconds) for t in (found.base, found.head)] == [(150, 20), (100, 7.5)]
    assert (found.delta, found.token_increase, found.wall_increase) == (-0.25, 0, 0)


def test_each_check_is_counted_apart_and_a_timeout_passes_none():
    planned = [pair(attempt(1, 1, 1), attempt(0, 1, 1)), pair(attempt(1, 0, 1), TIMEOUT)]

    [found] = measure(task(planned, checks=3)).tasks

    assert [(c.base.passed, c.head.passed, c.head.total) for c in found.checks] == [
        (2, 0, 2),
        (1, 1, 2),
        (2, 1, 2),
    ]
    assert (found.head.checks.passed, found.head.checks.total, found.checks_delta) == (2, 6, -0.5)


@pytest.mark.parametrize(
    ("base", "head", "checks_first", "metric"),
    [
        ((1, 1, True), (1, 1, True), False, "success"),
        ((1, 1, True), (1, 1, True), True, "checks"),
        ((1, 1, True), (1, 0, True), False, "success"),
        ((1, 1, True), (1, 0, True), True, "checks"),
        ((1, 1, True), (0, 0, False), False, "success"),
        ((1, 0, False), (0, 0, True), False, "checks"),
        ((1, 0, True), (0, 0, False), True, "activation"),
        ((0, 0, False), (1, 0, True), False, "activation"),
    ],
)
def test_a_task_shows_its_worst_fall_or_else_its_largest_rise(base, head, checks_first, metric):
    arms = [attempt(*checks, activation=activation) for *checks, activation in (base, head)]

    [found] = measure(task([pair(*arms)], checks=2, trigger=WANTED), checks_first=checks_first).tasks

    assert (found.metric, found.activation_delta) == (metric, head[-1] - base[-1])


def test_a_task_has_no_figure_for_what_it_does_not_test():
    graded, loading = measure(task([TIE]), probe([pair(HIT, HIT)])).tasks

    assert (graded.head.activation, loading.head.checks) == (None, None)


def test_only_a_suspect_has_evidence_of_its_own():
    found = measure(task([LOSS] * 2), task([TIE]))

    assert [t.evidence for t in found.tasks] == [3.61, None]


@pytest.mark.parametrize(
    ("tasks", "success", "checks", "activation"),
    [
        pytest.param([task([TIE] * 3), task([LOSS])], 0.5, 0.5, None, id="each task counts once"),
        pytest.param([task([TIE, LOSS], [LOSS] * 9)], 0.5, 0.5, None, id="planned alone"),
        pytest.param([task([TIE]), task([pair(FAULT, FAIL)])], 1, 1, None, id="no void pair"),
        pytest.param([task([TIE]), probe([pair(HIT, MISS)])], 1, 1, 0, id="a probe is for activation"),
        pytest.param([probe([pair(HIT, HIT), pair(HIT, MISS)])], 0.5, None, 0.5, id="probes alone"),
        pytest.param([task([TIE]), probe([pair(HIT, MISS)], derived=True)], 1, 1, None, id="our own probe"),
        pytest.param([probe([pair(HIT, HIT)], derived=True)], 1, None, 1, id="our own probes alone"),
    ],
)
def test_a_suites_rates(tasks, success, checks, activation):
    head = measure(*tasks).head

    assert (head.success, head.checks, head.activation) == (success, checks, activation)


@pytest.mark.parametrize(
    ("wanted", "unwanted", "precision", "recall"),
    [([HIT, MISS, MISS, MISS], [HIT, MISS], 0.5, 0.25), ([MISS], [MISS], None, 0), ([], [HIT], 0, None)],
)
def test_precision_and_recall_are_of_tasks_that_state_a_trigger(wanted, unwanted, precision, recall):
    should, should_not = ([pair(HIT, head) for head in heads] for heads in (wanted, unwanted))

    head = measure(probe(should), probe(should_not, UNWANTED), task([TIE])).head

    assert (head.precision, head.recall) == (precision, recall)


def test_lift_is_a_mean_over_the_graded_tasks_that_ran():
    tasks = task([WIN] * 3), task([TIE, LOSS]), task([VOID]), probe([pair(MISS, HIT)])

    assert measure(*tasks, baseline="without_skill").lift == 0.25


def test_growth_in_tokens_counts_each_task_once_and_only_pairs_with_both_counts():
    uncounted = pair(attempt(1, tokens=None), attempt(1, tokens=9000))

    found = measure(task([TIE] * 3), task([pair(PASS, attempt(1, tokens=200)), uncounted]), task([uncounted]))

    assert found.token_increase == 0.5
