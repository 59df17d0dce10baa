"""The table of thresholds in docs/configuration.md, from pairs of attempts to each one's state."""

import pytest

from tests.verdict.build import (
    FAIL,
    HIT,
    LOSS,
    MISS,
    PASS,
    TIE,
    VOID,
    WIN,
    attempt,
    measure,
    pair,
    probe,
    task,
)

BROKEN = task([LOSS] * 3, then=[LOSS] * 24)
LOADS = probe([pair(HIT, HIT)], name="P")
COSTS = {"max_token_increase": "tokens", "max_wall_increase": "seconds"}


def only(name, bar, *tasks, **options):
    [found] = measure(*tasks, bars={name: bar}, **options).thresholds
    assert (found.name, found.bar) == (name, bar)
    if found.state in ("unmeasured", "not_applicable"):
        assert found.note
    return found


def costing(name, head, base=100):
    return pair(attempt(1, **{COSTS[name]: base}), attempt(1, **{COSTS[name]: head}))


def test_no_threshold_is_checked_unless_declared():
    assert measure(BROKEN).thresholds == measure(LOADS).thresholds == ()


@pytest.mark.parametrize(
    ("mode", "tasks", "state", "measured"),
    [
        ("fail", [task([TIE])], "met", "none confirmed"),
        ("fail", [task([LOSS] * 3, then=[TIE] * 24)], "met", "none confirmed"),
        ("fail", [task([TIE]), task([VOID])], "met", "none confirmed"),
        ("fail", [BROKEN, task([TIE]), task([TIE])], "missed", "1 regressed"),
        ("fail", [task([LOSS])] * 7, "missed", "the suite dropped"),
        ("warn", [BROKEN], "warned", "1 regressed"),
        ("fail", [task([VOID])], "unmeasured", None),
    ],
)
def test_regressions(mode, tasks, state, measured):
    found = only("regressions", mode, *tasks)

    assert (found.state, found.measured) == (state, measured)


@pytest.mark.parametrize(
    ("name", "three_in_four", "options"),
    [
        ("min_success", task([TIE, TIE, WIN, LOSS]), {}),
        ("min_success", task([TIE, TIE, WIN, LOSS]), {"baseline": "same_skills"}),
        ("min_checks", task([pair(PASS, attempt(1, 1, 1, 0))], checks=4), {}),
        ("min_activation", probe([pair(HIT, HIT)] * 3 + [pair(HIT, MISS)]), {}),
        ("min_lift", task([WIN, WIN, WIN, TIE]), {"baseline": "without_skill"}),
        ("min_lift", task([TIE | {"none": a} for a in (FAIL, FAIL, FAIL, PASS)]), {"controls": ["none"]}),
    ],
)
@pytest.mark.parametrize(("bar", "state"), [(0, "met"), (0.75, "met"), (0.7501, "missed")])
def test_a_floor_is_missed_only_below_its_bar(name, three_in_four, options, bar, state):
    found = only(name, bar, three_in_four, task([], name="sampled out"), **options)

    assert (found.state, found.measured) == (state, 0.75)


def test_rounding_does_not_miss_a_floor():
    assert only("min_success", 1 / 3, task([TIE, LOSS, LOSS])).state == "met"


@pytest.mark.parametrize(
    ("name", "bar", "tasks", "options", "why"),
    [
        ("min_success", 0.5, [probe([pair(HIT, MISS)], derived=True)], {}, "no task tests it"),
        ("min_checks", 0.5, [LOADS], {}, "no task tests it"),
        ("min_activation", 0.5, [task([TIE])], {}, "no task tests it"),
        ("min_activation", 0.5, [task([TIE]), probe([pair(HIT, MISS)], derived=True)], {}, "no task"),
        ("min_lift", 0.5, [task([TIE])], {}, "no task tests it"),
        ("min_lift", 0.5, [LOADS], {"baseline": "without_skill"}, "no task tests it"),
        ("max_token_increase", 0.5, [LOADS], {}, "probes"),
        ("max_wall_increase", 0.5, [LOADS], {}, "probes"),
        ("regressions", "fail", [task([LOSS])], {"baseline": "same_skills"}, "ran alone"),
        ("max_drop", 0.5, [task([LOSS])], {"baseline": "same_skills"}, "ran alone"),
        ("max_token_increase", 0.5, [task([TIE])], {"baseline": "broken"}, "ran alone"),
    ],
)
def test_a_threshold_that_does_not_concern_the_suite_is_not_applicable(name, bar, tasks, options, why):
    found = only(name, bar, *tasks, **options)

    assert (found.state, found.measured) == ("not_applicable", None)
    assert why in found.note


@pytest.mark.parametrize(
    ("name", "tasks"),
    [
        ("min_success", [task([VOID])]),
        ("min_success", [task([VOID]), LOADS]),
        ("min_checks", [task([None])]),
        ("min_activation", [task([TIE]), probe([VOID])]),
        ("min_activation", [task([TIE]), probe([])]),
        ("min_success", [task([])]),
        ("min_lift", [task([VOID])]),
        ("max_drop", [task([VOID])]),
        ("max_token_increase", [task([costing("max_token_increase", None)])]),
        ("max_token_increase", [task([costing("max_token_increase", 100, base=None)])]),
        ("max_wall_increase", [task([VOID])]),
    ],
)
def test_a_threshold_with_no_figure_is_unmeasured(name, tasks):
    found = only(name, 0, *tasks, baseline="without_skill")

    assert (found.state, found.measured) == ("unmeasured", None)


@pytest.mark.parametrize(
    ("bar", "then", "state", "note"),
    [
        (0.75, [LOSS] * 24, "met", ""),
        (0.75, [], "met", ""),
        (0.7499, [LOSS] * 24, "missed", ""),
        (0, [LOSS] * 24, "missed", ""),
        (0.7499, [TIE] * 24, "met", "fresh pairs did not confirm it"),
        (0.7499, [], "unmeasured", "the run ended before it was confirmed"),
    ],
)
def test_max_drop_is_missed_only_past_its_bar_and_confirmed(bar, then, state, note):
    found = only("max_drop", bar, task([LOSS, LOSS, LOSS, TIE], then))

    assert (found.state, found.measured, found.note) == (state, 0.75, note)


def test_rounding_does_not_miss_a_ceiling():
    assert only("max_drop", 2 / 3, task([LOSS, LOSS, TIE], then=[LOSS] * 24)).state == "met"


@pytest.mark.parametrize(("planned", "drop"), [([TIE], "0.0"), ([WIN], "-1.0")])
def test_a_head_that_is_no_worse_meets_a_max_drop_of_zero(planned, drop):
    found = only("max_drop", 0, task(planned))

    assert (found.state, str(found.measured)) == ("met", drop)


@pytest.mark.parametrize("name", COSTS)
@pytest.mark.parametrize(
    ("bar", "then", "state"),
    [
        pytest.param(0.25, [125] * 24, "met", id="at the bar"),
        pytest.param(0.2499, [125] * 4, "missed", id="confirmed"),
        pytest.param(0, [101] * 4, "missed", id="any growth confirms"),
        pytest.param(0.2499, [125] * 3, "unmeasured", id="one pair short"),
        pytest.param(0.2499, [], "unmeasured", id="no fresh pair"),
        pytest.param(0.1, [99], "unmeasured", id="cheaper once"),
        pytest.param(0.2, [99], "met", id="cheaper once, and so back under the bar"),
        pytest.param(0.1, [99, 99], "met", id="cheaper twice"),
        pytest.param(0.01, [100] * 23, "unmeasured", id="one pair left"),
        pytest.param(0.01, [100] * 24, "met", id="no pair left"),
    ],
)
def test_a_cost_is_missed_only_past_its_bar_and_confirmed(name, bar, then, state):
    found = only(name, bar, task([costing(name, 125)] * 3, [costing(name, head) for head in then]))

    heads = [125] * 3 + (then if bar < 0.25 else [])
    assert (found.state, found.measured) == (state, round(sum(heads) / len(heads) / 100 - 1, 4))


@pytest.mark.parametrize(
    ("suites", "planned", "needed"), [(1, 1, 5), (1, 2, 5), (1, 6, 1), (1, 7, 0), (2, 3, 5), (20, 3, 9)]
)
def test_how_many_dearer_pairs_confirm_a_cost(suites, planned, needed):
    dearer = costing("max_token_increase", 200)

    def state(pairs):
        return only("max_token_increase", 0, task([dearer] * planned, [dearer] * pairs), suites=suites).state

    assert [state(pairs) for pairs in range(needed + 1)] == ["unmeasured"] * needed + ["missed"]


@pytest.mark.parametrize(("head", "base"), [(None, 100), (100, None)])
def test_a_pair_with_no_token_count_is_no_evidence(head, base):
    name = "max_token_increase"

    assert only(name, 0, task([costing(name, 200)], [costing(name, head, base)] * 9)).state == "unmeasured"


@pytest.mark.parametrize(("bar", "pairs"), [(0.25, 3), (0.2499, 7)])
def test_fresh_pairs_are_spent_only_on_a_cost_past_its_bar(bar, pairs):
    dearer = costing("max_token_increase", 125)

    [found] = measure(task([dearer] * 3, [dearer] * 24), bars={"max_token_increase": bar}).tasks

    assert found.head.usable == pairs


def test_the_task_that_grew_most_in_tokens_is_the_one_confirmed():
    name = "max_token_increase"
    largest, doubled, grew_most = costing(name, 900, 900), costing(name, 20, 10), costing(name, 300, 200)

    found = only(name, 0, task([largest]), task([doubled]), task([grew_most], [grew_most] * 24))

    assert found.state == "missed"


def test_pairs_that_confirm_another_task_do_not_clear_a_cost():
    name, cheap_loss = "max_token_increase", pair(PASS, attempt(0, tokens=99))

    found = only(name, 0, task([costing(name, 200)]), task([cheap_loss], [cheap_loss] * 3))

    assert found.state == "unmeasured"


@pytest.mark.parametrize(
    ("planned", "then", "state", "measured"),
    [
        ([TIE, WIN], [], "met", "2/2"),
        ([TIE, TIE, LOSS], [TIE] * 24, "missed", "2/3"),
        ([TIE, TIE, VOID], [], "met", "2/2"),
        ([VOID], [], "unmeasured", None),
        ([], [], "unmeasured", None),
    ],
)
@pytest.mark.parametrize("called", ["A", "7"])
def test_must_pass_needs_every_planned_attempt_of_the_head(called, planned, then, state, measured):
    tasks = task(planned, then, id="7"), task([pair(FAIL, FAIL)], name="B")

    [found] = measure(*tasks, bars={"must_pass": [called]}).thresholds

    assert (found.name, found.bar, found.state, found.measured) == ("must_pass", "A", state, measured)
    assert bool(found.note) == (state == "unmeasured")


def test_each_declared_threshold_gets_a_state_of_its_own():
    bars = {"regressions": "fail", "min_success": 1, "max_wall_increase": 0, "must_pass": ["A", "B"]}

    found = measure(task([]), task([pair(FAIL, FAIL)], name="B"), bars=bars).thresholds

    assert [bar.state for bar in found] == ["met", "missed", "met", "unmeasured", "missed"]
