"""An unchanged pull request, many times, through the real agent and a scripted model that slips.

`scripts/offline .venv/bin/python -m benchmarks.gate_on_a_flaky_model [RUNS]`
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from caliper_ci.rehearsal.server import RehearsalServer
from tests.support.cli import COMMAND, ROOT
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, Repo, skill, spec, task

FLAKINESS = 0.25


def main(runs: int) -> None:
    tasks = [task(name, script="open('done')") for name in "ABC"]
    working = skill(shell="touch done")
    red = lower = attempts = 0
    with tempfile.TemporaryDirectory() as folder:
        base = {SKILL: working, SPEC: spec(*tasks), CONFIG: GATED}
        repo, out = (
            Repo(Path(folder, "repo")).change(base, {SKILL: working + "Be kind."}),
            Path(folder, "out"),
        )
        for seed in range(runs):
            with RehearsalServer(flakiness=FLAKINESS, seed=seed) as model:
                env = model.environment(os.environ) | {"CALIPER_CI_AGENTS": str(ROOT / ".tools")}
                arguments = ["diff", "--base", "main", "--repo", repo.path, "--out", out]
                red += subprocess.run([*COMMAND, *arguments], env=env, capture_output=True).returncode != 0
            result = json.loads((out / "result.json").read_text())
            lower += result["suites"][0]["delta"] < 0
            attempts += result["attempts"]
    print(f"{red} of {runs} runs were red; the head scored lower in {lower}.")
    print(f"A run took {attempts / runs:.0f} attempts on average.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 40)
