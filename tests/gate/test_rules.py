"""Each rule of the gate closes a hole. These run with parallel workers and uneven durations."""

import itertools
import random
from dataclasses import replace

import pytest

from caliper_ci.faults import FaultKind
from caliper_ci.gate.budget import Budget
from caliper_ci.gate.gate import Gate
from caliper_ci.model import Attempt, Check, CheckKind, CheckResult, Outcome, Task, Trigger
from caliper_ci.verdict.counts import sampled_rates, tally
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

    assert any_of_twenty(flag_rate(300, unchanged, tasks(4))) > 0.1
    assert any_of_twenty(flag_rate(1000, unchanged, tasks(4), share=1 / 20)) <= 0.05


class CountsAsPairsFinish(Gate):
    def record(self, draw, attempts):
        draw.number = self._counted
        super().record(draw, attempts)


def test_pairs_count_in_launch_order():
    def failures_finish_first(rng):
        # The head is no worse, but it fails quickly where the base fails slowly.
        def flip(task, arm):
            return passing(seconds=5) if rng.random() < 0.5 else failing(seconds=1 if arm == "head" else 600)

        return flip

    options = {"suite_tasks": tasks(8), "workers": 32, "k": 3}

    assert flag_rate(300, failures_finish_first, gate_type=CountsAsPairsFinish, **options) > 0.15
    assert flag_rate(300, failures_finish_first, **options) <= 0.05


def test_pairs_come_in_random_order_so_that_drift_hits_both_arms():
    def second_of_a_pair_fails(rng):
        outcomes = itertools.cycle([passing(), failing()])
        return lambda task, arm: next(outcomes)

    assert flag_rate(100, second_of_a_pair_fails, tasks(4), k=3) <= 0.1  # in a fixed order, every run


def test_a_skill_that_now_loops_is_a_regression():
    gate = run_gate(tasks(2), coins(random.Random(0), [1, 1], [1, 0], failure=TIMEOUT))

    assert statuses(gate) == ["unchanged", "regressed"]


def test_a_task_that_always_times_out_is_unmeasured_and_soon_left_alone():
    gate = run_gate(tasks(1), lambda task, arm: TIMEOUT)

    assert (statuses(gate), gate.spend.attempts) == (["unmeasured"], 7)


def test_fail_fast_drops_a_fruitless_task():
    assert run_gate(tasks(1), lambda task, arm: TIMEOUT, k=10, workers=1, fail_fast=2).spend.attempts == 4


def test_a_void_pair_is_run_again_and_never_scored():
    head = itertools.chain([voided(), voided()], itertools.repeat(passing()))

    gate = run_gate(tasks(1), lambda task, arm: next(head) if arm == "head" else passing(), k=3)

    counts = tally(gate.logs[0], "head", gate.logs[0].attempts("head"))
    assert (statuses(gate), counts.passed, counts.usable, counts.unusable) == (["unchanged"], 3, 3, 2)


@pytest.mark.parametrize(("k", "failing_arm"), [(3, "head"), (None, "base")])
def test_one_pass_among_many_faults_is_unmeasured(k, failing_arm):
    faults = itertools.chain([passing()] * (k is not None), itertools.repeat(voided(FaultKind.HOOK)))

    gate = run_gate(tasks(1), lambda task, arm: next(faults) if arm == failing_arm else passing(), k=k)

    assert statuses(gate) == ["unmeasured"]


@pytest.mark.parametrize(("faults", "status"), [(1, "unchanged"), (2, "unmeasured")])
def test_one_judge_that_fails_to_answer_does_not_lose_a_task_its_only_slot(faults, status):
    attempts = itertools.chain([voided(FaultKind.JUDGE)] * faults, itertools.repeat(passing()))

    assert statuses(run_gate(tasks(1), lambda task, arm: next(attempts), workers=1)) == [status]


def test_a_head_that_crashes_alone_is_run_beside_a_base_and_blamed():
    gate = run_gate(
        tasks(13), lambda task, arm: voided(FaultKind.CLI) if arm == "head" else passing(), workers=16
    )

    assert (gate.losses.flagged, gate.spend.stopped_by) == (True, None)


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


def counts(gate):
    return [(len(log.attempts("base")), len(log.attempts("head"))) for log in gate.logs]


@pytest.mark.parametrize("workers", [1, 4, 16])
@pytest.mark.parametrize(("k", "each"), [(None, (1, 2)), (1, (1, 1)), (3, (3, 3)), (120, (120, 120))])
def test_a_harmless_change_takes_three_attempts_a_task_or_k_on_each_arm(k, each, workers):
    assert counts(run_gate(tasks(3), lambda task, arm: passing(), k=k, workers=workers)) == [each] * 3


@pytest.mark.parametrize(("attempts", "most_for_the_others"), [(200, 3), (20, 1)])
def test_k_pairs_give_way_to_a_suspect_only_on_a_short_budget(attempts, most_for_the_others):
    flip = coins(random.Random(0), [1] * 6, [0] + [1] * 5)

    gate = run_gate(tasks(6), flip, k=3, workers=1, budget=Budget(attempts))

    assert (gate.losses.flagged, counts(gate)[0]) == (True, (6, 6))
    assert max(heads for _, heads in counts(gate)[1:]) == most_for_the_others


def test_every_head_is_looked_at_before_any_base():
    gate = run_gate(tasks(13), lambda task, arm: passing(), workers=1)

    assert [job.arm for _, _, job in gate.pool.starts] == ["head"] * 26 + ["base"] * 13


@pytest.mark.parametrize("attempts", [26, 30, 39])
def test_a_short_budget_gives_every_task_its_delta_before_any_a_second_head(attempts):
    gate = run_gate(tasks(13), lambda task, arm: passing(), budget=Budget(attempts))

    assert [bases for bases, _ in counts(gate)] == [1] * 13


def test_a_task_that_fails_on_both_arms_soon_stops_costing_attempts():
    gate = run_gate(tasks(5), lambda task, arm: failing())

    assert gate.spend.attempts <= 5 * 8


def test_a_broad_drop_blames_a_task_only_on_its_own_evidence():
    gates = [run_gate(tasks(20), coins(random.Random(n), [1] * 20, [0.7] * 20), seed=n) for n in range(20)]

    assert all(gate.losses.flagged for gate in gates)
    for gate in gates:
        for log, status in zip(gate.logs, statuses(gate), strict=True):
            losses = sum(not pair["head"].passed for pair in log.fresh_pairs)
            assert (status == "regressed") == (losses >= 5)


def test_a_red_run_names_a_second_broken_task_and_gives_the_others_their_deltas():
    gate = run_gate(tasks(3), coins(random.Random(0), [1, 1, 1], [0, 1, 0]))

    assert statuses(gate) == ["regressed", "unchanged", "regressed"]
    assert [task.delta for task in suite_result_of(gate).tasks] == [-1, 0, -1]


def test_a_head_that_fails_everything_is_not_confirmed_task_by_task():
    gate = run_gate(tasks(13), coins(random.Random(0), [1] * 13, [0] * 13), workers=1)

    assert (statuses(gate).count("regressed"), gate.spend.attempts <= 3 * 11 + 10 * 2) == (3, True)


@pytest.mark.parametrize(
    ("options", "status", "attempts"),
    [({}, "unconfirmed", (3, 2)), ({"confirm_gains": True, "k": 3, "workers": 1}, "improved", (5, 5))],
)
def test_a_gain_gets_three_bases_and_is_unconfirmed_unless_it_is_tested(options, status, attempts):
    gate = run_gate(tasks(1), coins(random.Random(0), [0], [1]), **options)

    assert (statuses(gate), counts(gate)) == ([status], [attempts])


@pytest.mark.parametrize("k", [None, 3])
def test_a_model_that_got_worse_behind_its_name_is_not_blamed_on_the_change(k):
    gate = run_gate(tasks(8), lambda task, arm: failing(), cached=[passing()] * 3, k=k)

    assert not gate.losses.flagged
    assert all(log.fresh_pairs for log in gate.logs)


@pytest.mark.parametrize("k", [None, 3])
def test_a_stale_bad_baseline_does_not_hide_a_regression(k):
    gate = run_gate(tasks(1), coins(random.Random(0), [1], [0]), cached=[failing()] * 3, k=k)

    assert statuses(gate) == ["regressed"]


def test_a_suites_rate_leaves_out_the_attempts_that_bad_news_called_for():
    rates = []
    for seed in range(300):
        gate = run_gate(tasks(4), coins(random.Random(seed), [1] * 4, [0.7] * 4), k=3, budget=Budget(16))
        rates.append(sampled_rates(gate.logs, "head", "").success)

    assert sum(rates) / len(rates) == pytest.approx(0.7, abs=0.04)


def test_throttling_backs_off_lowers_concurrency_and_repeats_only_the_refused_attempt():
    refusals = iter([replace(voided(FaultKind.THROTTLED), seconds=1)] * 6)

    gate = run_gate(tasks(4), lambda task, arm: next(refusals, passing()), k=3)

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
def test_money_and_time_go_to_a_suspect_before_the_rounds(budget, limit):
    gate = run_gate(
        tasks(100), lambda task, arm: passing() if arm == "base" else failing(), k=3, budget=budget
    )

    assert gate.spend.limit_reached == limit
    assert gate.spend.dollars <= 2.1
    assert "regressed" in statuses(gate)


def test_a_throttled_judge_lowers_concurrency_and_repeats_no_attempt():
    first = iter([passing(judge_throttled=True, seconds=1)])

    gate = run_gate(tasks(4), lambda task, arm: next(first, passing()), k=3)

    assert [width for _, width, _ in gate.pool.starts[4:6]] == [2, 2]
    assert gate.spend.attempts == 24


def test_a_head_that_missed_one_check_gets_its_second_look_before_others_get_deltas():
    def attempt(task, arm):
        checks = [CheckResult("a", arm == "base" or task > 0), *[CheckResult("b", True)] * 4]
        return (passing if checks[0].passed else failing)(checks=tuple(checks))

    assert run_gate(tasks(25, checks=(CHECK,) * 5), attempt, budget=Budget(40)).losses.flagged
