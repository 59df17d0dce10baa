"""The whole product at the default budget, through the real agent and a scripted model that slips.

`scripts/offline .venv/bin/python -m benchmarks.gate_on_a_flaky_model [RUNS]`

Each of 13 tasks fails one time in ten, and an attempt costs $0.25 by the key proxy's meter.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import fmean

from tests.support.cli import COMMAND, ROOT
from tests.support.paid_model import PaidModel, each_attempt_costs
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, Repo, skill, spec, task

FLAKINESS = 0.1
DOLLARS_AN_ATTEMPT = 0.25
NAMES = [f"t{number}" for number in range(13)]


def making(names: list[str]) -> str:
    return skill(shell=f"touch {' '.join(names)}")


def run_diff(head: str, model: PaidModel) -> dict:
    base = {SKILL: making(NAMES), SPEC: spec(*(task(name, script=f"open('{name}')") for name in NAMES))}
    with tempfile.TemporaryDirectory() as folder:
        repo, out = (
            Repo(Path(folder, "repo")).change(base | {CONFIG: GATED}, {SKILL: head}),
            Path(folder, "out"),
        )
        env = model.environment(os.environ) | {"CALIPER_CI_AGENTS": str(ROOT / ".tools")}
        arguments = ["diff", "--base", "main", "--repo", repo.path, "--out", out]
        subprocess.run([*COMMAND, *arguments], env=env, capture_output=True)
        return json.loads((out / "result.json").read_text())


def main(runs: int) -> None:
    changes = {
        "Harmless": [f"{making(NAMES)}Be kind, take {run}." for run in range(runs)],
        "One task broken": [
            making([name for name in NAMES if name != NAMES[run % 13]]) for run in range(runs)
        ],
    }
    with PaidModel(each_attempt_costs(DOLLARS_AN_ATTEMPT)) as model:
        model.flakiness = FLAKINESS
        for name, heads in changes.items():
            results = [run_diff(head, model) for head in heads]
            codes = dict(Counter(result["exit_code"] for result in results))
            costs = [result["cost"] for result in results]
            powers = [result["suites"][0]["power"] for result in results]
            print(
                f"{name}: exit codes {codes}; ${fmean(costs):.2f} a run, at most ${max(costs):.2f}; ", end=""
            )
            print(f"power from {min(powers):.0%} to {max(powers):.0%}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
