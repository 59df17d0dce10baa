"""Each rule of the gate closes a hole. These run with parallel workers and uneven durations."""

import itertools
import random
from dataclasses import replace

import pytest

from caliper_ci.faults import FaultKind
from caliper_ci.gate.budget import Budget
from caliper_ci.gate.suite_gate import MAX_CONFIRMING_PAIRS, SuiteGate
from caliper_ci.jobs.simulate import CachedBase
from caliper_ci.model import Attempt, Check, CheckKind, CheckResult, Outcome, Task, Trigger
from caliper_ci.verdict.counts import screening_rates, tally
from tests.support.results import failing, passing, suite_result_of, voided
from tests.support.virtual_time import run_gate

CHECK = Check("expect", CheckKind.JUDGED, ("",))
TIMEOUT = Attempt(Outcome.TIMEOUT, seconds=600, loaded=("skills/greet",))


def tasks(count, **fields):
    return [Task(str(n), "", **({"checks": (CHECK,)} | fields)) for n in range(count)]


def coins(rng, base, head, failure=None):
    def flip(task, arm):
        passes = rng.random() < (base if arm == "base" else head)[task]
        return (
            passing(seconds=rng.uniform(5, 60)) if passes else failure or failing(seconds=rng.uniform(5, 60))
        )

    return flip


def statuses(gate):
    return [task.status for task in suite_result_of(gate).tasks]


def flag_rate(trials, make_flip, suite_tasks, **options):
    gates = (
        run_gate(suite_tasks, make_flip(random.Random(f"flip {n}")), seed=n, **options) for n in range(trials)
    )
    return sum(gate.losses.flagged for gate in gates) / trials


def test_suites_share_the_chance_of_a_false_alarm():
    def unchanged(rng):
        return coins(rng, [0.5] * 4, [0.5] * 4)

    def any_of_twenty(rate):
        return 1 - (1 - rate) ** 20

    assert any_of_twenty(flag_rate(600, unchanged, tasks(4))) > 0.2
    assert any_of_twenty(flag_rate(600, unchanged, tasks(4), suites=20)) <= 0.05


class CountsAsPairsFinish(SuiteGate):
    def record(self, pair, attempts):
        super().record(pair._replace(number=self._counted), attempts)


def test_pairs_count_in_launch_order():
    def failures_finish_first(rng):
        # The head is no worse, but it fails quickly where the base fails slowly.
        def flip(task, arm):
            return passing(seconds=5) if rng.random() < 0.5 else failing(seconds=1 if arm == "head" else 600)

        return flip

    options = {"suite_tasks": tasks(8), "workers": 32}

    assert flag_rate(300, failures_finish_first, gate_type=CountsAsPairsFinish, **options) > 0.15
    assert flag_rate(300, failures_finish_first, **options) <= 0.05


def test_pairs_come_in_random_order_so_that_drift_hits_both_arms():
    def second_of_a_pair_fails(rng):
        outcomes = itertools.cycle([passing(), failing()])
        return lambda task, arm: next(outcomes)

    assert flag_rate(200, second_of_a_pair_fails, tasks(4)) <= 0.05


def test_a_skill_that_now_loops_is_a_regression():
    gate = run_gate(tasks(2), coins(random.Random(0), [1, 1], [1, 0], failure=TIMEOUT))

    assert statuses(gate) == ["unchanged", "regressed"]


def test_a_task_that_always_times_out_is_unmeasured_and_not_retried():
    gate = run_gate(tasks(1), lambda task, arm: TIMEOUT)

    assert (statuses(gate), gate.spend.attempts) == (["unmeasured"], 6)


def test_fail_fast_drops_a_fruitless_task():
    assert run_gate(tasks(1), lambda task, arm: TIMEOUT, k=10, workers=1, fail_fast=2).spend.attempts == 4


def test_a_void_pair_is_run_again_and_never_scored():
    head = itertools.chain([voided(), voided()], itertools.repeat(passing()))

    gate = run_gate(tasks(1), lambda task, arm: next(head) if arm == "head" else passing())

    counts = tally(gate.logs[0], "head", gate.logs[0].pairs)
    assert (statuses(gate), counts.passed, counts.usable, counts.unusable) == (["unchanged"], 3, 3, 2)


def test_one_pass_among_many_faults_is_unmeasured():
    head = itertools.chain([passing()], itertools.repeat(voided(FaultKind.HOOK)))

    assert statuses(run_gate(tasks(1), lambda task, arm: next(head) if arm == "head" else passing())) == [
        "unmeasured"
    ]


@pytest.mark.parametrize("metric", ["checks", "activation"])
def test_a_fall_that_success_cannot_show_is_caught(metric):
    def attempt(task, arm):
        kept = arm == "base"
        checks = (CheckResult("a", False), CheckResult("b", kept or metric != "checks"))
        return failing(checks=checks, activation_passed=kept or metric != "activation")

    gate = run_gate(
        tasks(1, checks=(CHECK, CHECK), trigger=Trigger(frozenset(["skills/greet"]), frozenset())), attempt
    )

    assert statuses(gate) == ["regressed"]


def test_a_broad_drop_blames_a_task_only_on_its_own_evidence():
    gates = [run_gate(tasks(20), coins(random.Random(n), [1] * 20, [0.7] * 20), seed=n) for n in range(20)]

    assert all(gate.losses.flagged for gate in gates)
    for gate in gates:
        for log, status in zip(gate.logs, statuses(gate), strict=True):
            losses = sum(not pair["head"].passed for pair in log.confirming)
            assert (status == "regressed") == (losses >= 5)
            assert len(log.confirming) <= MAX_CONFIRMING_PAIRS


def test_confirming_goes_on_after_a_flag():
    gate = run_gate(tasks(3), coins(random.Random(0), [1, 1, 1], [0, 1, 0]))

    assert (statuses(gate), gate.spend.attempts) == (["regressed", "unchanged", "regressed"], 18 + 2 * 10)


@pytest.mark.parametrize(
    ("confirm_gains", "status", "attempts"), [(False, "unconfirmed", 6), (True, "improved", 16)]
)
def test_a_gain_is_unconfirmed_unless_it_is_tested(confirm_gains, status, attempts):
    gate = run_gate(tasks(1), coins(random.Random(0), [0], [1]), confirm_gains=confirm_gains)

    assert (statuses(gate), gate.spend.attempts) == ([status], attempts)


def test_a_model_that_got_worse_behind_its_name_is_not_blamed_on_the_change():
    gate = run_gate(tasks(8), lambda task, arm: failing(), memory=CachedBase(lambda task, arm: passing()))

    assert not gate.losses.flagged
    assert all(log.confirming for log in gate.logs)


def test_a_stale_bad_baseline_does_not_hide_a_regression():
    gate = run_gate(
        tasks(1), coins(random.Random(0), [1], [0]), memory=CachedBase(lambda task, arm: failing())
    )

    assert statuses(gate) == ["regressed"]


def test_a_suites_rate_comes_from_screening_alone_and_weighs_tasks_equally():
    head = itertools.chain([passing()], itertools.repeat(failing()))

    gate = run_gate(tasks(2), lambda task, arm: next(head) if (task, arm) == (0, "head") else passing())

    assert screening_rates(gate, "head", "").success == pytest.approx((1 / 3 + 1) / 2, abs=1e-5)


def test_throttling_backs_off_lowers_concurrency_and_repeats_only_the_refused_attempt():
    refusals = iter([replace(voided(FaultKind.THROTTLED), seconds=1)] * 6)

    gate = run_gate(tasks(4), lambda task, arm: next(refusals, passing()))

    times, widths, _ = zip(*gate.pool.starts[:8], strict=True)
    assert (times, widths) == ((0, 0, 0, 0, 3, 3, 8, 28), (1, 2, 3, 4, 1, 2, 1, 1))
    assert (gate.spend.attempts, statuses(gate)) == (24, ["unchanged"] * 4)
    assert gate.pool.starts[-1][1] > 1


@pytest.mark.parametrize(
    ("kind", "most_starts"),
    [(FaultKind.KEY, 4), (FaultKind.SPENDING_CAP, 4), (FaultKind.THROTTLED, 10), (FaultKind.JUDGE, 13)],
)
def test_a_hopeless_run_stops_early(kind, most_starts):
    gate = run_gate(tasks(50), lambda task, arm: voided(kind))

    assert (gate.spend.stopped_by.kind, len(gate.pool.starts) <= most_starts) == (kind, True)


@pytest.mark.parametrize(
    ("budget", "limit"), [(Budget(dollars=2), "max_cost"), (Budget(seconds=500), "max_minutes")]
)
def test_money_and_time_also_keep_a_part_for_confirming(budget, limit):
    gate = run_gate(tasks(100), lambda task, arm: passing() if arm == "base" else failing(), budget=budget)

    assert gate.spend.limit_reached == limit
    assert gate.spend.dollars <= 2.1
    assert "regressed" in statuses(gate)


def test_a_throttled_judge_lowers_concurrency_and_repeats_no_attempt():
    first = iter([passing(judge_throttled=True, seconds=1)])

    gate = run_gate(tasks(4), lambda task, arm: next(first, passing()))

    assert [width for _, width, _ in gate.pool.starts[4:6]] == [2, 2]
    assert gate.spend.attempts == 24
