"""Prints the tables of docs/gate.md: `python -m benchmarks.gate_figures [TRIALS]`."""

import random
import sys
from collections.abc import Callable
from dataclasses import replace
from math import comb

from caliper_ci.config import Config, Thresholds
from caliper_ci.gate.budget import Budget, Demand, plan_screening
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.gate.trends import tokens
from caliper_ci.jobs.simulate import Coins, simulate
from caliper_ci.measure.scheduler import Scheduler
from caliper_ci.model import BASE, HEAD, Attempt, Usage
from caliper_ci.runner.pools import InlinePool, Job
from caliper_ci.verdict.counts import screening_rates

SUITE = [1, 1, 1, 0.95, 0.95, 0.9, 0.8, 0.6]
SWEEPS = [(0, 0.9), (46, 0.0), (46, 0.45), (1, 0.0)]
"""How many of 46 skills change, and to what rate."""
Passes = list[tuple[int, int]]


def changes(base: list[float], drop: float = 0.25) -> list[list[float]]:
    one_task = [[*base[:3], rate, *base[4:]] for rate in (0.1, 0.5)]
    return [base, *one_task, [rate - drop for rate in base]]


def fisher(base: int, head: int, k: int) -> float:
    total = base + head
    return sum(comb(k, n) * comb(k, total - n) for n in range(base, min(k, total) + 1)) / comb(2 * k, total)


SIMPLER_RULES: dict[str, tuple[int, Callable[[Passes], bool]]] = {
    "Any task lower, k=3 (`caliper compare`)": (3, lambda tasks: any(head < base for base, head in tasks)),
    "Mean drops over 10 points, k=3": (3, lambda tasks: sum(b - h for b, h in tasks) / 3 / len(tasks) > 0.1),
    "Fisher per task, Bonferroni, k=10": (
        10,
        lambda ts: any(fisher(b, h, 10) <= 0.05 / len(ts) for b, h in ts),
    ),
}


def row(name: str, cells: list[tuple[float, float]]) -> None:
    print(f"| {name} | " + " | ".join(f"{rate:.1%} / {attempts:.0f}" for rate, attempts in cells) + " |")


def simpler_rule(k: int, flags: Callable[[Passes], bool], coins: Coins, trials: int) -> tuple[float, float]:
    flip, tasks = coins.flipper(random.Random(0)), range(len(coins.base_rates))

    def passes(task: int, arm: str) -> int:
        return sum(flip(task, arm).passed for _ in range(k))

    flagged = sum(flags([(passes(task, BASE), passes(task, HEAD)) for task in tasks]) for _ in range(trials))
    return flagged / trials, 2 * k * len(tasks)


def simpler_rules(suites: list[Coins], trials: int) -> None:
    for name, (k, flags) in SIMPLER_RULES.items():
        row(name, [simpler_rule(k, flags, coins, trials) for coins in suites])


def our_rule(name: str, base: list[float], trials: int, coins: Coins | None = None, **options: int) -> None:
    suites = [replace(coins or Coins([], []), base_rates=base, head_rates=head) for head in changes(base)]
    found = [simulate(each, trials=trials, **options) for each in suites]  # type: ignore[arg-type]
    row(name, [(each.flag_rate, each.mean_attempts) for each in found])


def sweep(broken_skills: int, head_rate: float, trials: int) -> tuple[float, float, float]:
    """46 skills of 18 tasks at .9, within the default budget."""
    rng, most = random.Random(0), Config().max_attempts
    heads = [head_rate if index < broken_skills else 0.9 for index in range(46)]
    suites = [Coins([0.9] * 18, [head] * 18) for head in heads]
    flips, tasks = [suite.flipper(rng) for suite in suites], suites[0].tasks()
    flagged = unsettled = attempts = 0
    for _ in range(trials):
        slots = plan_screening([Demand(18)] * 46, 3, most, rng).slots
        gates = [SuiteGate(tasks, each, rng, suites=46) for each in slots]
        pool = InlinePool(lambda job: flips[job.gate](job.pair.task, job.arm))
        attempts += Scheduler(gates, pool, budget=Budget(most)).run().attempts
        caught = any(gate.losses.flagged for gate in gates)
        flagged += caught
        unsettled += not caught and any(gate.open_suspects() for gate in gates)
    return flagged / trials, unsettled / trials, attempts / trials


def threshold_odds(trials: int) -> None:
    """An unchanged suite, whose tokens vary by a log-normal factor with sigma 0.5."""
    rng, coins = random.Random(0), Coins(SUITE, SUITE)
    flip, bars = coins.flipper(rng), Thresholds(max_drop=0.1, max_token_increase=0.25)

    def run(job: Job) -> Attempt:
        return replace(flip(job.pair.task, job.arm), usage=Usage(int(30_000 * rng.lognormvariate(0, 0.5)), 0))

    missed: dict[str, int] = {}
    for _ in range(trials):
        [slots] = plan_screening([Demand(len(SUITE))], 3, 200, rng).slots
        gate = SuiteGate(coins.tasks(), slots, rng, cost_limits={tokens: bars.max_token_increase or 0})
        Scheduler([gate], InlinePool(run)).run()
        base, head = (screening_rates(gate, arm, "").success or 0 for arm in (BASE, HEAD))
        trend = gate.trends[tokens]
        outcomes = {
            "`regressions: fail`": gate.losses.flagged,
            "`max_drop: 0.1`": gate.losses.flagged and base - head > (bars.max_drop or 0),
            "`max_token_increase: 0.25`, or `max_wall_increase`": trend.suspect is not None
            and trend.confirmed,
            **{f"`min_success: {bar}`, or another floor": head < bar - 1e-6 for bar in (0.7, 0.8, 0.9)},
            **{
                f"`must_pass`, on a task at {SUITE[task]}": not all(
                    p[HEAD].passed for p in gate.logs[task].screening
                )
                for task in (3, 6)
            },
        }
        missed = {name: missed.get(name, 0) + outcome for name, outcome in outcomes.items()}
    for name, count in missed.items():
        print(f"| {name} | {count / trials:.1%} |")


def main(trials: int) -> None:
    simpler_rules([Coins(SUITE, head) for head in changes(SUITE)], trials)
    our_rule("**This gate**", SUITE, trials)
    our_rule("With a cached base", SUITE, trials, cached_base=True)
    our_rule("As one of 20 suites", SUITE, trials, suites=20)
    our_rule("Among 40 tasks", SUITE * 5, trials // 5)
    print()
    real = Coins([0.95] * 13, [], checks=5, judge_error=0.05)
    simpler_rules([replace(real, head_rates=head) for head in changes([0.95] * 13)], trials // 5)
    our_rule("**This gate**", [0.95] * 13, trials // 5, real)
    print()
    simpler_rules(
        [Coins([0.9] * 828, [rate] * 18 * n + [0.9] * 18 * (46 - n)) for n, rate in SWEEPS], trials // 50
    )
    cells = [sweep(broken, rate, trials // 10) for broken, rate in SWEEPS]
    row("**This gate**", [(flagged, attempts) for flagged, _, attempts in cells])
    print(
        "| It also exits 2, unsettled | " + " | ".join(f"{unsettled:.1%}" for _, unsettled, _ in cells) + " |"
    )
    print()
    threshold_odds(trials)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
