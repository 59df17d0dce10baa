"""How near a run's `power` is to the truth: `python -m benchmarks.power_accuracy RATES.json [WORKERS]`.

The file is a list of suites, each with `rates`: for each task, the pass rate of each check.
"""

import json
import random
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.gate_suites import unchanged
from caliper_ci.gate.budget import Budget
from caliper_ci.gate.coins import Rates
from caliper_ci.gate.plays import BROKEN_KEEPS, WORKING_RATE
from caliper_ci.gate.power import estimate_powers
from caliper_ci.jobs.simulate import CoinSuite, Player, Scenario

BUDGETS = (20, 40)
RUNS, TRIALS = 20, 1000


def stated_power(suites: Sequence[Rates], attempts: int, runs: int, workers: int = 1) -> list[float]:
    """What each of some runs of a harmless change says of the first suite."""
    player = Player(Scenario(list(map(unchanged, suites)), attempts, workers=workers), random.Random(0))
    free = [[0.0] * len(rates) for rates in suites]
    powers = [estimate_powers(player.play()[0].suites, free, workers)[0] for _ in range(runs)]
    return [power.within(Budget(attempts)) for power in powers if power]


def true_power(suites: Sequence[Rates], attempts: int, trials: int, workers: int = 1) -> float:
    """How often the gate catches a working task of the first suite, chosen at random, that breaks."""
    rng, rates, caught = random.Random(1), suites[0], 0
    working = [task for task, checks in enumerate(rates) if max(checks) > WORKING_RATE]
    for task in rng.choices(working, k=trials):
        head = [*rates[:task], [rate * BROKEN_KEEPS for rate in rates[task]], *rates[task + 1 :]]
        coins = [CoinSuite(rates, head), *map(unchanged, suites[1:])]
        gate, _ = Player(Scenario(coins, attempts, workers=workers), rng).play()
        caught += gate.suites[0].losses.flagged
    return caught / trials


def main(path: Path, workers: int) -> None:
    print("| Tasks, checks | " + " | ".join(f"{n} attempts: true, stated (range)" for n in BUDGETS) + " |")
    for suite in json.loads(path.read_text()):
        rates, cells = suite["rates"], []
        for attempts in BUDGETS:
            stated = stated_power([rates], attempts, RUNS, workers)
            truth = true_power([rates], attempts, TRIALS, workers)
            cells.append(f"{truth:.0%}, {fmean(stated):.0%} ({min(stated):.0%} to {max(stated):.0%})")
        print(f"| {len(rates)}, {sum(map(len, rates))} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
