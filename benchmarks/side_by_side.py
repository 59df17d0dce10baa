"""Speed and memory beside Caliper's, on a stand-in agent, and beside `claude plugin eval`'s, on the real one.


.venv/bin/python -m benchmarks.side_by_side [start] [cpu] [overlap] [memory] [plugin]

See docs/maintainers/benchmarks.md.
"""

import compileall
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import caliper_eval
from benchmarks.meter import Cost, CpuClock, measure
from caliper_ci.agents import claude_code
from caliper_ci.agents.install import installed_path
from tests.support import plugins
from tests.support.plugin_oracle import DictatedModel, dictated, oracle_environment, plugin_eval_command

ROOT = Path(__file__).parents[1]
OURS = (sys.executable, "-m", "caliper_ci")
THEIRS = (caliper_eval.COMMAND,)
OFFLINE = "--offline"
WORKERS = 4
TASKS = 10
SKILLS = 20
# Each line is a tool result of 100 kB.
FLOOD = 'text=$(printf %0100000d 0); for _ in $(seq {lines}); do call Bash command ls "$text"; done'


class Row(NamedTuple):
    what: str
    figure: float
    against: float
    unit: str
    target: float | None = None
    """The most that the ratio may be."""

    def __str__(self) -> str:
        ratio, digits = self.figure / self.against, 2 if self.unit == "s" else 0
        verdict = f"{self.target:g}: {'met' if ratio <= self.target else 'MISSED'}" if self.target else ""
        figures = " | ".join(f"{value:,.{digits}f} {self.unit}" for value in (self.figure, self.against))
        return f"| {self.what} | {figures} | {ratio:.2f} | {verdict} |"


class Bench:
    """A repository of skills with a config, whose first skill's spec is the one that runs."""

    def __init__(self, folder: Path, clock: CpuClock) -> None:
        self.repo, self.out, self.clock = folder / "repo", folder / "out", clock
        self.env = caliper_eval.environment(folder / "home")
        for made in (self.repo, folder / "home"):
            made.mkdir()
        self.git("init", "--quiet")
        self.write(".gitignore", ".caliper/\n")
        self.write(".caliper-ci.yml", "thresholds: {regressions: fail}\n")
        self.write("package.json", "{}\n")
        for number in range(SKILLS):
            front_matter = f"---\nname: s{number}\ndescription: Does job {number}.\n---\n"
            self.write(f"skills/s{number}/SKILL.md", front_matter + "Do it well.\n")
            self.spec("", skill=number)
        self.commit()

    def write(self, path: str, text: str) -> None:
        (self.repo / path).parent.mkdir(parents=True, exist_ok=True)
        (self.repo / path).write_text(text)

    def spec(self, work: str, tasks: int = TASKS, skill: int = 0) -> None:
        task = {"prompt": f"load s{skill}\n{work}\necho > done", "assert": "open('done')"}
        spec = {"skills": ["./SKILL.md"], "tasks": [{"name": f"t{n}", **task} for n in range(tasks)]}
        self.write(f"skills/s{skill}/s{skill}.eval.yaml", json.dumps(spec))

    def git(self, *arguments: str) -> None:
        author = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
        subprocess.run(["git", *author, *arguments], cwd=self.repo, env=self.env, check=True)

    def commit(self) -> None:
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "A change")

    def cost(self, *argv: object) -> Cost:
        return measure(argv, self.repo, self.env, self.clock)

    def diff(self, *flags: object) -> Cost:
        return self.cost(*OURS, "diff", "--base", "HEAD~", "--head", "HEAD", *flags)

    def run(self, tool: Sequence[object], k: int, *extra: str) -> Cost:
        """A figure counts only if every attempt ran and passed, and ours under bubblewrap."""
        output = self.out.with_suffix(".json")
        flags = ["--k", k, "--workers", WORKERS, "--no-user-customizations", "--output", output]
        flags += ["--sandbox", "local"] if tool is OURS else []
        cost = self.cost(*tool, "run", "skills/s0/s0.eval.yaml", *flags, *extra)
        # A child starts with its parent's peak memory, so a large file must not be read here.
        subprocess.run([sys.executable, "-c", ALL_PASSED, output], check=True)
        for saved in (output, *self.repo.glob(".caliper/results/*/*.json")):
            saved.unlink()
        return cost


ALL_PASSED = """
import json, sys
results = json.load(open(sys.argv[1]))
assert results["run"].get("isolation", "bubblewrap") == "bubblewrap", "Install bubblewrap."
assert all(task["successes"] == results["run"]["k"] for task in results["task_results"]), "An attempt failed."
"""


def interleaved(rounds: int, *commands: Callable[[], Cost]) -> list[Cost]:
    """Each command's medians. They take turns, so that a busy moment is shared out."""
    costs = zip(*([command() for command in commands] for _ in range(rounds)), strict=True)
    return [Cost(*map(statistics.median, zip(*own, strict=True))) for own in costs]


def start(bench: Bench) -> Iterator[Row]:
    bench.write("README.md", "# Skills\n")
    bench.write("src/server.py", "print('hello')\n")
    bench.commit()
    ours, with_files, with_a_setting, planned, theirs = interleaved(
        11,
        bench.diff,
        lambda: bench.diff("--out", bench.out),
        lambda: bench.diff("--out", bench.out, "--regressions", "fail"),
        lambda: bench.diff("--out", bench.out, "--model", "claude-code"),
        lambda: bench.cost(*THEIRS, "--help"),
    )
    yield Row("`diff` with no skill change, against `caliper --help`: wall", ours.wall, theirs.wall, "s", 0.5)
    yield Row("The same: CPU", ours.cpu, theirs.cpu, "s", 0.5)
    yield Row("The same with `--out`: wall", with_files.wall, theirs.wall, "s", 0.5)
    yield Row("The same with a threshold too, which is checked", with_a_setting.wall, theirs.wall, "s")
    yield Row("The same through the planner", planned.wall, theirs.wall, "s")


def cpu(bench: Bench) -> Iterator[Row]:
    bench.spec("")
    ours, unkept, theirs = interleaved(
        11,
        lambda: bench.run(OURS, 10),
        lambda: bench.run(OURS, 10, "--no-keep"),
        lambda: bench.run(THEIRS, 10),
    )
    yield Row("100 asserted attempts, against Caliper: CPU", ours.cpu, theirs.cpu, "s", 1.25)
    yield Row("The same: wall", ours.wall, theirs.wall, "s")
    yield Row("The same with `--no-keep`: CPU", unkept.cpu, theirs.cpu, "s", 1.25)
    many = bench.run(OURS, 100)
    yield Row("1,000 attempts, against our 100: CPU", many.cpu, ours.cpu, "s", 11)
    yield Row("The same: wall", many.wall, ours.wall, "s", 11)


def overlap(bench: Bench) -> Iterator[Row]:
    attempts = 80
    ideal = attempts / WORKERS
    bench.spec("sleep 1")
    run = bench.run(OURS, attempts // TASKS)
    yield Row(
        f"`run`, {attempts} attempts of 1 s, against attempts ÷ workers: wall", run.wall, ideal, "s", 1.1
    )
    bench.commit()
    skill = bench.repo / "skills/s0/SKILL.md"
    skill.write_text(skill.read_text() + "And quickly.\n")
    bench.commit()
    flags = ["--k", attempts // TASKS // 2, "--workers", WORKERS, "--sandbox", "local", "--out", bench.out]
    compared = bench.diff(*flags)
    result = json.loads((bench.out / "result.json").read_text())
    assert (result["attempts"], result["setup"]["isolation"]) == (attempts, "bubblewrap")
    yield Row("The same for `diff` with `k` set", compared.wall, ideal, "s", 1.1)
    control = bench.run(THEIRS, attempts // TASKS)
    yield Row("The same for Caliper, which shows what the machine allows", control.wall, ideal, "s")


def memory(bench: Bench) -> Iterator[Row]:
    bench.spec(FLOOD.format(lines=2000), tasks=1)
    ours, theirs = (bench.run(tool, 1).megabytes for tool in (OURS, THEIRS))
    yield Row("200 MB of output from one attempt, against Caliper: peak memory", ours, theirs, "MB")
    yield Row("The same, against 150 MB", ours, 150, "MB", 1)
    bench.spec(FLOOD.format(lines=20))
    yield Row("200 MB over 100 attempts, against 150 MB", bench.run(OURS, 10).megabytes, 150, "MB", 1)


def plugin(bench: Bench) -> Iterator[Row]:
    """Both tools run the same cases on the pinned Claude Code, against one scripted model."""
    claude = installed_path(claude_code, ROOT / ".tools")
    write = ["Write", {"file_path": "card.txt", "content": "hello"}]
    prompt = dictated(["Skill", {"skill": "demo:greet"}], write, "hello")
    free = [plugins.regex(), plugins.tool_used("Skill"), {"type": "file_exists", "path": "card.txt"}]
    judged = [*free, {"type": "llm", "criteria": 'It says "hello".'}]
    rounds = 4  # 40 attempts, which is about what the default budget buys
    scratch = bench.out.with_name("scratch")
    with DictatedModel() as model:
        bench.env |= oracle_environment(model, scratch) | {"PATH": f"{claude.parent}:/usr/bin:/bin"}
        scratch.mkdir()

        def ours() -> Cost:
            flags = ["--spec", "demo/evals", "--k", rounds, "--workers", 1, "--out", bench.out]
            cost = bench.cost(*OURS, "diff", "--all", "--sandbox", "local", *flags)
            result = json.loads((bench.out / "result.json").read_text())
            assert (result["attempts"], result["suites"][0]["head"]["success"]) == (TASKS * rounds, 1)
            assert result["setup"]["isolation"] == "bubblewrap", "Install bubblewrap."
            return cost

        def theirs() -> Cost:
            flags = ["--runs", rounds, "--allow-tools", "Write"]
            cost = bench.cost(*plugin_eval_command(claude, bench.repo / "demo", scratch, *flags))
            assert json.loads((scratch / "result.json").read_text())["aggregates"]["overallScore"] == 1
            return cost

        for what, graders in (("free graders", free), ("a judge too", judged)):
            files = plugins.plugin()
            for number in range(TASKS):
                files |= plugins.case(f"c{number}", prompt, graders, execution={"allowed_tools": ["Write"]})
            for path, text in plugins.inside("demo", files).items():
                bench.write(path, text)
            bench.commit()
            our_cost, their_cost = interleaved(5, ours, theirs)
            title = f"{TASKS * rounds} attempts with {what}, against `claude plugin eval`: CPU"
            yield Row(title, our_cost.cpu, their_cost.cpu, "s", 1)


PARTS = {part.__name__: part for part in (start, cpu, overlap, memory, plugin)}


def main(arguments: list[str]) -> None:
    names = [name for name in arguments if name != OFFLINE] or list(PARTS)
    if not set(names) <= PARTS.keys():
        sys.exit(__doc__)
    if OFFLINE not in arguments:
        caliper_eval.install()
        # As an installed package is, and as pip left Caliper.
        compileall.compile_dir(ROOT / "caliper_ci", quiet=1)
        offline = ROOT / "scripts/offline"
        os.execv(offline, [offline, sys.executable, "-m", "benchmarks.side_by_side", OFFLINE, *names])
    clock = CpuClock()
    print("| Measure | Figure | Against | Ratio | At most |\n|---|--:|--:|--:|---|", flush=True)
    for name in names:
        with tempfile.TemporaryDirectory(prefix="caliper-ci-benchmark-") as folder:
            for row in PARTS[name](Bench(Path(folder), clock)):
                print(row, flush=True)
    machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    print(f"\n{machine}, load average {os.getloadavg()[1]:.1f}. CPU is {clock.name}.")


if __name__ == "__main__":
    main(sys.argv[1:])
