"""What an attempt costs in the docker sandbox, beside bubblewrap, and how soon a cancelled run exits.

    python -m benchmarks.docker_cost

It needs bubblewrap, and an engine that has the image `caliper-ci`. The tests' engine has, once they have run:

    scripts/offline .venv/bin/python -m tests.support.engine .venv/bin/python -m benchmarks.docker_cost

The agent is a script that answers at once, and each attempt has a Python assert. The cost of an attempt is
the difference between a long and a short `diff`, with one worker. CPU counts our process and its descendants,
so for docker it leaves out the engine and the containers.
"""

import os
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.meter import CpuClock
from tests.support.cli import COMMAND, Run
from tests.support.isolations import running, unique_nap, use_stand_in, wait_until
from tests.support.repos import SKILL, SPEC, Repo, skill, spec, task

SANDBOXES = {"bubblewrap": "local", "docker": "docker"}
SHORT, LONG = 2, {"bubblewrap": 102, "docker": 22}
ROUNDS = 3
CPU = CpuClock()
WORKERS_TO_CANCEL = 4
INSTANT_AGENT = """#!/bin/sh
call='{"type":"tool_use","id":"1","name":"Skill","input":{"skill":"greet"}}'
echo '{"type":"assistant","message":{"content":['"$call"']}}'
echo '{"type":"result","result":"hello"}'
"""


def start_diff(
    folder: Path, isolation: str, agent: str, attempts: int, workers: int
) -> subprocess.Popen[bytes]:
    base = {SKILL: skill(), SPEC: spec(task(script="assert True"))}
    repo = Repo(folder / "repo").change(base, {SKILL: skill(shell="echo hi")})
    env = {name: os.environ[name] for name in ("DOCKER_HOST", "HOME") if name in os.environ}
    env["PATH"] = str(folder / "agent") + os.pathsep + os.defpath
    use_stand_in(env, folder / "agent", agent)
    flags = [
        "--repo",
        repo.path,
        "--base",
        "main",
        "--sandbox",
        SANDBOXES[isolation],
        "--out",
        folder / "out",
    ]
    flags += ["--k", attempts // 2, "--workers", workers, "--max-attempts", 1000]
    quiet = subprocess.DEVNULL
    return subprocess.Popen([*COMMAND, "diff", *map(str, flags)], env=env, stdout=quiet, stderr=quiet)


def cost(isolation: str, attempts: int) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    with tempfile.TemporaryDirectory() as folder:
        process = start_diff(Path(folder), isolation, INSTANT_AGENT, attempts, workers=1)
        started, before = time.monotonic(), CPU.seconds()
        process.wait()
        spent = time.monotonic() - started, CPU.seconds() - before
        result = Run(process.returncode, "", "", Path(folder, "out")).result
    if (result["exit_code"], result["attempts"], result["setup"]["isolation"]) != (0, attempts, isolation):
        raise SystemExit(f"No clean run under {isolation}: {result['problems'] or result['setup']}")
    return spent


def per_attempt(isolation: str) -> list[float]:
    short, long = cost(isolation, SHORT), cost(isolation, LONG[isolation])
    return [(more - less) / (LONG[isolation] - SHORT) for less, more in zip(short, long, strict=True)]


def seconds_to_cancel(isolation: str) -> float:
    nap = unique_nap()
    with tempfile.TemporaryDirectory() as folder:
        agent = f"#!/bin/sh\ntrap '' TERM; sleep {nap}"
        with start_diff(Path(folder), isolation, agent, WORKERS_TO_CANCEL, WORKERS_TO_CANCEL) as process:
            wait_until(lambda: len(running(nap)) == WORKERS_TO_CANCEL)
            process.send_signal(signal.SIGTERM)
            started = time.monotonic()
        return time.monotonic() - started


def main() -> None:
    rounds = [
        {name: [*per_attempt(name), seconds_to_cancel(name)] for name in SANDBOXES} for _ in range(ROUNDS)
    ]
    medians = {
        name: [statistics.median(one[name][i] for one in rounds) for i in range(3)] for name in SANDBOXES
    }
    for name, (clock, cpu, cancel) in medians.items():
        print(
            f"{name}: {clock * 1000:.0f} ms an attempt, {cpu * 1000:.0f} ms CPU; cancelled in {cancel:.1f} s"
        )
    print(f"docker takes {medians['docker'][0] / medians['bubblewrap'][0]:.0f} times as long.")


if __name__ == "__main__":
    main()
