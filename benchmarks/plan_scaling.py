"""How `plan` grows with the repository, for a pull request that edits one skill and for one that edits none.

    python -m benchmarks.plan_scaling

It times the whole command, git included. It exits 1 if ten times the skills take over three times as long.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.support.repos import Repo, evals, skill, spec, task

SMALL, LARGE = 200, 2000
MAX_RATIO = 3
ROUNDS = 5
PROSE = "Read the request, check the facts, and answer in plain words.\n" * 60

EVAL_FILES: dict[str, Callable[[str], dict[str, str]]] = {
    "Caliper specs": lambda name: {f"{name}.eval.yaml": spec(*(task(f"{name} {n}") for n in range(5)))},
    "evals.json": lambda name: {
        "evals/evals.json": evals(
            *({"id": n, "prompt": f"Use {name}.", "expectations": ["Is warm"]} for n in range(5))
        )
    },
}
CHANGES = {
    "one-skill": {"skills/topic-0007/SKILL.md": skill("topic-0007", "echo changed") + PROSE},
    "no-skill": {"README.md": "Changed.", "src/tool.py": "print()"},
}


class Seconds(NamedTuple):
    wall: float
    cpu: float


def generate(path: Path, skills: int, eval_files: Callable[[str], dict[str, str]]) -> Path:
    """A repository with a branch for each of the changes."""
    repo, files = Repo(path), {"README.md": "Skills."}
    for name in (f"topic-{number:04}" for number in range(skills)):
        own = {"SKILL.md": skill(name) + PROSE, "references/notes.md": name + PROSE, **eval_files(name)}
        files |= {f"skills/{name}/{inner}": text for inner, text in own.items()}
    repo.git("config", "gc.auto", "0")
    repo.commit(files)
    for branch, change in CHANGES.items():
        repo.git("switch", "--create", branch, "main")
        repo.commit(change)
    repo.git("gc")  # a checkout's objects are packed
    return path


def time_plan(repo: Path, branch: str) -> Seconds:
    def now() -> Seconds:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return Seconds(time.perf_counter(), usage.ru_utime + usage.ru_stime)

    command = [sys.executable, "-m", "caliper_ci", "plan", "--json", "--repo", str(repo), "--base", "main"]
    start = now()
    output = subprocess.run([*command, "--head", branch], capture_output=True, text=True, check=True).stdout
    end = now()
    if output.count('"spec"') != (branch == "one-skill"):
        sys.exit(f"The plan for {branch} is wrong:\n{output}")
    return Seconds(end.wall - start.wall, end.cpu - start.cpu)


def best_times(repos: list[Path], branch: str) -> list[Seconds]:
    """The repositories alternate, and the best round counts, so that other load hits them alike."""
    rounds = [[time_plan(repo, branch) for repo in repos] for _ in range(ROUNDS)]
    return [
        Seconds(min(run.wall for run in runs), min(run.cpu for run in runs))
        for runs in zip(*rounds, strict=True)
    ]


def main() -> int:
    worst = 0.0
    print(f"| Evals | Change | {SMALL} skills | {LARGE:,} skills | Ratio | CPU ratio |")
    print("|---|---|--:|--:|--:|--:|")
    for name, eval_files in EVAL_FILES.items():
        with tempfile.TemporaryDirectory() as scratch:
            repos = [generate(Path(scratch, str(size)), size, eval_files) for size in (SMALL, LARGE)]
            for branch in CHANGES:
                small, large = best_times(repos, branch)
                wall, cpu = large.wall / small.wall, large.cpu / small.cpu
                worst = max(worst, wall, cpu)
                times = f"{small.wall:.2f} s | {large.wall:.2f} s"
                print(f"| {name} | {branch} | {times} | {wall:.1f} | {cpu:.1f} |")
    return int(worst > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main())
