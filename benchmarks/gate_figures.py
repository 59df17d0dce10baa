"""Prints the tables of both gate.md pages: `python -m benchmarks.gate_figures [TRIALS [RATES.json]]`.

The file lists real suites. Each has `rates`, the pass rate of each check of each task, and `broken`, the task
and the check to break. Without it, their rows are left out.
"""

import json
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.gate_suites import EIGHT, HARD_NULLS, THIRTEEN, changed, judged, unchanged
from caliper_ci.gate.budget import UNLIMITED
from caliper_ci.gate.coins import Rates, flip
from caliper_ci.jobs.simulate import CoinSuite, Scenario, Simulation, simulate
from caliper_ci.model import Attempt, Usage
from caliper_ci.verdict.exit_code import decide, still_matter
from caliper_ci.verdict.power import Sight
from caliper_ci.verdict.suite_result import conclude_suite
from tests.support.cli import ROOT
from tests.support.repos import SKILL, SPEC, Repo, skill, spec, task
from tests.support.results import GREET, plan_diff, scripted_measurement

REAL_RATES = ROOT.parent / "shared/gate/real_rates.json"
COLUMNS = "Harmless is red | One task broken: exit 3 | One task halved | One check broken"
THRESHOLDS: list[dict[str, Any]] = [
    {"regressions": "fail"},
    {"max_drop": 0.1},
    {"max_token_increase": 0.25},
    {"min_success": 0.7},
    {"min_success": 0.8},
    {"min_success": 0.9},
    {"must_pass": ["3"]},
    {"must_pass": ["6"]},
]

Cell = Sequence[Scenario] | None
"""A figure is the mean over these."""


def changes_to(base: Rates, cached: Rates | None = None, **options: Any) -> list[Cell]:
    if base is EIGHT:
        heads = [base, changed(base, 0.1), changed(base, 0.5), None]
    else:
        heads = [
            base,
            changed(base, judged(0.1)),
            changed(base, judged(0.5)),
            changed(base, judged(0.05), check=0),
        ]
    return [[Scenario([CoinSuite(base, head, cached)], **options)] if head else None for head in heads]


def real_suites(path: Path, **options: Any) -> list[Cell]:
    suites = json.loads(path.read_text())
    broken = [CoinSuite(s["rates"], changed(s["rates"], 0.05, *s["broken"])) for s in suites]
    harmless = [Scenario([unchanged(suite["rates"])], **options) for suite in suites]
    return [harmless, None, None, [Scenario([suite], **options) for suite in broken]]


def main_table(real: Path) -> dict[str, list[Cell]]:
    rows = {
        "8 tasks, 40 attempts": changes_to(EIGHT, max_attempts=40),
        "13 tasks of 5 checks, 40 attempts": changes_to(THIRTEEN, max_attempts=40),
    }
    if real.exists():
        rows["Eight real suites, 40 attempts"] = real_suites(real, max_attempts=40)
    return rows | {
        "8 tasks, no limit": changes_to(EIGHT),
        "13 tasks of 5 checks, no limit": changes_to(THIRTEEN),
    }


def other_settings() -> dict[str, list[Cell]]:
    return {
        "8 tasks, 40 attempts, 4 workers": changes_to(EIGHT, max_attempts=40, workers=4),
        "13×5, 40 attempts, 4 workers": changes_to(THIRTEEN, max_attempts=40, workers=4),
        "13×5, 40 attempts, 16 workers": changes_to(THIRTEEN, max_attempts=40, workers=16),
        "13×5, 20 attempts": changes_to(THIRTEEN, max_attempts=20),
        "13×5, 40 attempts, `k: 3`": changes_to(THIRTEEN, max_attempts=40, k=3),
        "8 tasks, no limit, `k: 3`": changes_to(EIGHT, k=3),
        "8 tasks, no limit, cached base": changes_to(EIGHT, cached=EIGHT),
    }


def weak_spots() -> dict[str, list[Cell]]:
    slipped, flaky, many = [[rate - 0.25] for [rate] in EIGHT], [[0.7]] * 13, [[0.9]] * 40
    changes = {
        "8 tasks all fall 25 points": (EIGHT, slipped),
        "One check of 13×5 is halved": (THIRTEEN, changed(THIRTEEN, judged(0.5), check=0)),
        "One of 13 tasks at .7 breaks": (flaky, changed(flaky, 0.07)),
        "One of 40 tasks at .9 breaks": (many, changed(many, 0.09)),
    }
    return {
        name: [[Scenario([CoinSuite(base, head)], budget)] for budget in (40, 200)]
        for name, (base, head) in changes.items()
    }


def hard_nulls() -> dict[str, list[Cell]]:
    return {
        f"{words}, {workers} at once": [
            [Scenario([suite], budget, workers=workers, **options)] for suite, options in HARD_NULLS.values()
        ]
        for budget, words in ((40, "40 attempts"), (200, "200 attempts"), (UNLIMITED, "No limit"))
        for workers in (1, 4)
    }


def measure(cell: Cell, trials: int) -> Simulation | None:
    if cell is None:
        return None
    found = [simulate(scenario, trials=max(trials // len(cell), 1)) for scenario in cell]
    means = (
        fmean(getattr(each, name) for each in found) for name in ("flag_rate", "red_rate", "mean_attempts")
    )
    return Simulation(*means, trials)


def in_words(found: Simulation | None, *, is_harmless: bool) -> str:
    if found is None:
        return ""
    return f"{found.red_rate:.1%} in {found.mean_attempts:.0f}" if is_harmless else f"{found.flag_rate:.0%}"


def print_table(header: str, rows: dict[str, list[Cell]], trials: int, harmless_columns: int) -> None:
    print(f"\n| {header} |\n|---|{'--:|' * header.count('|')}")
    with ProcessPoolExecutor() as pool:
        pending = {
            name: [pool.submit(measure, cell, trials) for cell in cells] for name, cells in rows.items()
        }
        for name, cells in pending.items():
            words = [
                in_words(cell.result(), is_harmless=n < harmless_columns) for n, cell in enumerate(cells)
            ]
            print(f"| {name} | {' | '.join(words)} |", flush=True)


def threshold_odds(flags: dict[str, Any], trials: int) -> str:
    """An unchanged suite of 8 tasks in 40 attempts. Its tokens vary by a log-normal factor with sigma 0.5."""
    rng, evals = random.Random(0), spec(*(task(str(number)) for number in range(len(EIGHT))))
    with tempfile.TemporaryDirectory() as folder:
        repo = Repo(Path(folder)).change({SKILL: skill(), SPEC: evals}, {SKILL: skill(shell="true")})
        plan = plan_diff(repo, flags | {"max_attempts": 40})

    def outcome(name: str, arm: str) -> Attempt:
        usage = Usage(int(30_000 * rng.lognormvariate(0, 0.5)), 0)
        return replace(flip(EIGHT[int(name)], rng), usage=usage, loaded=GREET)

    codes: Counter[int] = Counter()
    for _ in range(trials):
        measurement = scripted_measurement(plan, outcome)
        suite, problems, unsettled = conclude_suite(measurement.suites[0], measurement, Sight())
        codes[decide([suite], [*problems, *still_matter(unsettled, [suite])]).exit_code] += 1
    return f"| {flags} | {codes[3] / trials:.1%} | {codes[2] / trials:.1%} |"


def main(trials: int, real: Path) -> None:
    print_table(f"Suite and budget | {COLUMNS}", main_table(real), trials, harmless_columns=1)
    print_table(f"Suite and settings | {COLUMNS}", other_settings(), trials // 2, harmless_columns=1)
    print_table("Exit 3 when | 40 attempts | 200 attempts", weak_spots(), trials // 2, harmless_columns=0)
    print_table(f"Red, in attempts | {' | '.join(HARD_NULLS)}", hard_nulls(), trials // 2, len(HARD_NULLS))
    print("\n| Threshold | Exit 3 | Exit 2 |\n|---|--:|--:|")
    with ProcessPoolExecutor() as pool:
        print(*pool.map(threshold_odds, THRESHOLDS, [trials // 2] * len(THRESHOLDS)), sep="\n")


if __name__ == "__main__":
    main(
        int(sys.argv[1]) if len(sys.argv) > 1 else 4000,
        Path(sys.argv[2]) if len(sys.argv) > 2 else REAL_RATES,
    )
