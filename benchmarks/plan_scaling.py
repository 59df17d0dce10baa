"""How the CPU time of `plan` grows when the repository has ten times the skills.

    python -m benchmarks.plan_scaling [WORD]

It measures the whole command, and the same command within this process, which leaves out start-up. Git's
time counts in both. It exits 1 if the whole command grows by more than a case's limit. WORD picks cases.
"""

import contextlib
import io
import json
import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from caliper_ci.cli.comparisons import plan
from tests.support.repos import CONFIG, Repo, evals, skill, spec, task

ROUNDS = 3
PROSE = "Read the request, check the facts, and answer in plain words.\n" * 60
VOCABULARY = [f"word{number}" for number in range(300)]

Files = dict[str, str | None]


def caliper_spec(name: str) -> Files:
    return {f"{name}.eval.yaml": spec(*(task(f"{name} {number}") for number in range(5)))}


def evals_json(name: str) -> Files:
    cases = ({"id": number, "prompt": f"Use {name}.", "expectations": ["Is warm"]} for number in range(5))
    return {"evals/evals.json": evals(*cases)}


def boilerplate(number: int) -> str:
    return PROSE


def similar_text(number: int) -> str:
    """Half boilerplate, and half words that every other skill uses too, in an order of its own."""
    return PROSE[: len(PROSE) // 2] + " ".join(random.Random(number).choices(VOCABULARY, k=300))


@dataclass(frozen=True)
class Case:
    name: str
    skills: int
    """The size of the smaller repository."""
    change: Callable[["Case", int], tuple[Files, int]]
    """Returns the files that the change writes, and the number of suites that it should plan."""
    eval_files: Callable[[str], Files] = evals_json
    body: Callable[[int], str] = boilerplate
    config: str = ""
    max_ratio: int = 10

    def skill_files(self, number: int, prefix: str = "topic", **front_matter: str) -> Files:
        name = f"{prefix}-{number:04}"
        own = {
            "SKILL.md": skill(name, **front_matter) + self.body(number),
            "references/notes.md": name + PROSE,
        }
        return {f"skills/{name}/{path}": text for path, text in (own | self.eval_files(name)).items()}


def no_skill(case: Case, skills: int) -> tuple[Files, int]:
    return {"README.md": "Changed.", "src/tool.py": "print()"}, 0


def one_body(case: Case, skills: int) -> tuple[Files, int]:
    return case.skill_files(7, shell="echo changed"), 1


def one_description(case: Case, skills: int) -> tuple[Files, int]:
    return case.skill_files(7, description="Changed."), skills


def every_body(case: Case, skills: int) -> tuple[Files, int]:
    files: Files = {}
    for number in range(skills):
        files |= case.skill_files(number, shell="echo changed")
    return files, skills


def every_name(case: Case, skills: int) -> tuple[Files, int]:
    files: Files = {}
    for number in range(skills):
        files |= dict.fromkeys(case.skill_files(number)) | case.skill_files(number, prefix="subject")
    return files, skills


ALL = "neighbours: all"
CASES = [
    Case("Caliper specs: no skill edited", 200, no_skill, caliper_spec, max_ratio=3),
    Case("Caliper specs: one body edited", 200, one_body, caliper_spec, max_ratio=3),
    Case("Caliper specs: every body edited", 50, every_body, caliper_spec),
    Case("evals.json: no skill edited", 200, no_skill, max_ratio=3),
    Case("evals.json: one body edited", 200, one_body, max_ratio=3),
    Case("All neighbours: one body edited", 50, one_body, config=ALL),
    Case("All neighbours: one description edited", 50, one_description, config=ALL),
    Case("All neighbours: every body edited", 50, every_body, config=ALL),
    Case("Every skill renamed: similar bodies", 15, every_name, body=similar_text),
    Case("Every skill renamed: identical bodies", 15, every_name),
]


def generate(path: Path, case: Case, skills: int) -> int:
    """Makes a repository with the case's change on a branch, and returns the number of suites to plan."""
    files: Files = {"README.md": "Skills.", CONFIG: case.config}
    for number in range(skills):
        files |= case.skill_files(number)
    change, suites = case.change(case, skills)
    repo = Repo(path)
    repo.git("config", "gc.auto", "0")
    repo.change(files, change)
    repo.git("gc")  # a checkout's objects are packed
    return suites


def whole_command(arguments: list[str]) -> str:
    command = [sys.executable, "-m", "caliper_ci", "plan", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def in_process(arguments: list[str]) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        plan.main(arguments, standalone_mode=False)
    return output.getvalue()


def cpu_so_far() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def cpu_seconds(run: Callable[[list[str]], str], repo: Path, suites: int) -> float:
    start = cpu_so_far()
    output = run(["--json", "--repo", str(repo), "--base", "main", "--head", "change"])
    seconds = cpu_so_far() - start
    if [suite["baseline"] for suite in json.loads(output)["suites"]] != ["base"] * suites:
        sys.exit(f"The plan is wrong:\n{output}")
    return seconds


def best_times(run: Callable[[list[str]], str], repos: dict[Path, int]) -> list[float]:
    """The repositories alternate, and the best round counts, so that other load hits them alike."""
    rounds = [[cpu_seconds(run, repo, suites) for repo, suites in repos.items()] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def main(word: str = "") -> int:
    too_slow = False
    print("| Case | Skills | Whole command | Ratio | Without start-up | Ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    for case in (case for case in CASES if word in case.name):
        row = f"| {case.name} | {case.skills} → {10 * case.skills:,} |"
        with tempfile.TemporaryDirectory() as scratch:
            paths = {Path(scratch, str(size)): size for size in (case.skills, 10 * case.skills)}
            repos = {path: generate(path, case, size) for path, size in paths.items()}
            for run in (whole_command, in_process):
                small, large = best_times(run, repos)
                row += f" {small:.2f} → {large:.2f} s | {large / small:.1f} |"
                too_slow |= run is whole_command and large > case.max_ratio * small
        print(row, flush=True)
    return int(too_slow)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
