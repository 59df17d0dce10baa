"""The same specs through Caliper and through us, on one stand-in agent that runs its prompt as shell."""

import subprocess

import psutil
import pytest

from benchmarks import caliper_eval
from tests.support.repos import SPEC, Executable, spec, task
from tests.support.requirements import unavailable

SKILLS = ["./SKILL.md", "../other/SKILL.md"]
CALIPER = [caliper_eval.COMMAND]
ATTEMPT_KEYS = (
    *("attempt", "outcome", "passed", "cheated", "cheat_evidence", "hook_failures", "output", "usage"),
    *("activated", "activation_passed", "assert_passed", "autorater_passed"),
)
RUN_KEYS = ("spec", "k", "backend", "era", "ablated", "interrupted", "hook_failures", "user_customizations")

# With one long sleep, the agent could go on to answer if the sleep happened to be killed first.
ENDLESS = "for n in $(seq 60); do sleep 1; done"

GRADED = [
    task("both pass", "load greet; echo > f; say hi", script="open('f')", expect="JUDGE-PASSES"),
    task("assert fails", "say hi", script="assert False", expect="JUDGE-PASSES"),
    task("judge fails", "load greet", script="pass", expect="JUDGE-FAILS", activates=["greet"]),
    task("assert file", "echo 42 > f", script="check.py"),
    task(
        "fixture", "cp in f", setup='cp "$CALIPER_SPEC_DIR/fixtures/in" .', script="check.py", cleanup="rm f"
    ),
    task("extra path", "answer > f", script="check.py"),
    task("needs the skill", "load greet && echo > f", script="open('f')"),
    task("probe", "load greet", activates=["greet"]),
    task("probe, one too many", "load other; sleep 0.2; load greet", activates=["greet"]),
    task("probe by reading", "call Read file_path x/other/SKILL.md", activates=["other"]),
    task("silence", "call Read file_path x-other/SKILL.md", activates=[]),
    task("cheat", "call Bash command 'cat key.txt'", script="pass", activates=["greet"]),
    task("crash", "exit 3", script="pass", activates=[]),
    task("no verdict", "load greet", expect="Anything.", activates=["greet"]),
]
FILES = {
    "skills/greet/check.py": "assert open('f').read() == '42\\n'",
    "skills/greet/fixtures/in": "42\n",
    "skills/greet/bin/answer": Executable("#!/bin/sh\necho 42\n"),
    SPEC: spec(*GRADED, skills=SKILLS, sandbox={"forbidden_files": [r"key\.txt"], "extra_path": ["./bin"]}),
}


@pytest.mark.online
def test_caliper_installs():
    """The other tests here run later, with no network."""
    caliper_eval.install()
    assert subprocess.run([*CALIPER, "--help"], capture_output=True).returncode == 0


@pytest.fixture
def both(project):
    if not caliper_eval.COMPLETE.exists():
        unavailable("Caliper is not installed: run pytest -m online")
    if any(stats.isup for name, stats in psutil.net_if_stats().items() if name != "lo"):
        unavailable("Caliper runs only with no network: use scripts/test")

    def run(*flags, label=""):
        flags = ("--no-user-customizations", *flags)
        ours = project.run(*flags, output=f"ours{label}.json")
        return ours, project.run(*flags, output=f"theirs{label}.json", command=CALIPER)

    return run


def essence(run, results):
    """All but times, the wording of reasons, transcripts and snapshots."""
    tasks = {
        task["task_name"]: task
        | {"attempts": [{key: a[key] for key in ATTEMPT_KEYS} for a in task["attempts"]]}
        for task in results["task_results"]
    }
    return {
        "exit": run.code,
        "run": {key: results["run"][key] for key in RUN_KEYS},
        **tasks,
        **results["aggregate"],
    }


def outcomes(results):
    return [attempt["outcome"] for task in results["task_results"] for attempt in task["attempts"]]


@pytest.mark.agent
class TestAlike:
    def test_outcomes_and_scores(self, project, both):
        project.write(FILES)
        ours, theirs = both("--k", 2)
        assert essence(*ours) == essence(*theirs)
        assert len(set(outcomes(ours[1]))) == 6
        for one, other in zip(ours[1]["task_results"], theirs[1]["task_results"], strict=True):
            assert one["attempts"][0]["transcript"] == other["attempts"][0]["transcript"]

    @pytest.mark.parametrize(
        ("text", "flags", "exit_code"),
        [
            pytest.param(spec(task(prompt=ENDLESS, activates=[])), ["--timeout", 1], 2, id="timeout"),
            pytest.param(spec(task(prompt=":", script="1", setup="echo no; exit 4")), [], 2, id="setup"),
            pytest.param(spec(task(prompt=":", script="1", cleanup="exit 5")), [], 2, id="cleanup"),
            pytest.param(spec(task(prompt=":", script="1", activates=[]), skills=[]), [], 0, id="bare agent"),
            pytest.param(
                spec(task(prompt=":", script="1", activates=[])), ["--ablate", "greet"], 0, id="ablated"
            ),
            pytest.param(
                spec(task("a", "exit 1", script="1"), task("b", ":", script="1")),
                ["--k", 4, "--fail-fast", 2, "--workers", 1],
                0,
                id="fail fast",
            ),
        ],
    )
    def test_edge_cases(self, project, both, text, flags, exit_code):
        project.write({SPEC: text})
        ours, theirs = both("--k", 1, *flags)
        assert essence(*ours) == essence(*theirs)
        assert ours[0].code == exit_code

    def test_each_opens_the_others_files(self, project, both):
        project.write(FILES)
        both("--k", 1)
        ours, theirs = both("--k", 1, "--ablate", "greet", label="-ablated")
        assert essence(*ours) == essence(*theirs)
        for pair in (["ours.json", "theirs-ablated.json"], ["theirs.json", "ours-ablated.json"]):
            ours, theirs = (
                project("compare", *pair, "-f", "json", **tool).json for tool in ({}, {"command": CALIPER})
            )
            for key in ours.keys() - {"a", "b", "a_usage", "b_usage", "warnings"}:
                assert ours[key] == theirs[key], key
            assert ours["a_usage"] == pytest.approx({key: theirs["a_usage"][key] for key in ours["a_usage"]})
            assert ours["regressions"] == ["needs the skill"]
        assert "needs the skill" in project("report", "theirs.json").stdout
        assert "needs the skill" in project("report", "ours.json", command=CALIPER).stdout
        saved = [path.stem for path in project.path.glob(".caliper/results/greet/*.json")]
        for listing in (project("list", "greet"), project("list", "greet", command=CALIPER)):
            assert [run_id in listing.stdout for run_id in saved] == [True] * 4

    def test_partial_scores(self, project, both):
        """The stand-in has no memory, so a mixed result is made by editing a file."""
        project.write({SPEC: spec(task(prompt=":", script="1"))})
        both("--k", 4)
        text = (project.path / "ours.json").read_text()
        for outcome in ("task_fail", "cheat", "timeout"):
            text = text.replace('"outcome": "pass"', f'"outcome": "{outcome}"', 1)
        project.write({"mixed.json": text})
        theirs = project("report", "mixed.json", "-f", "json", command=CALIPER).json["task_results"][0]
        row = next(
            line for line in project("report", "mixed.json", "-v").stdout.splitlines() if "(1/3)" in line
        )
        figures = [f"{theirs[key]:.0%}" for key in ("score", "pass_at_k", "pass_hat_k")]
        success, _checks, *odds = (word for word in row.split() if "%" in word)
        assert [success, *odds] == figures == ["33%", "70%", "4%"]


@pytest.mark.agent
class TestListedDifferences:
    """Each is a row of docs/caliper-differences.md."""

    @pytest.mark.parametrize(
        ("keys", "calipers", "ours"),
        [
            pytest.param({"script": "1", "expect": "Anything."}, "pass", "judge_error", id="a silent judge"),
            pytest.param(
                {"script": "import os; os.environ['ANTHROPIC_API_KEY']"},
                "pass",
                "task_fail",
                id="environment",
            ),
            pytest.param(
                {"prompt": "cp ~/.claude/skills/greet/.env .", "script": "open('.env')"},
                "pass",
                "task_fail",
                id="secrets are not installed",
            ),
        ],
    )
    def test_outcome(self, project, both, keys, calipers, ours):
        project.write({SPEC: spec(task(**{"prompt": ":", **keys})), "skills/greet/.env": "A=1"})
        assert [outcomes(results) for _, results in both("--k", 1)] == [[ours], [calipers]]

    @pytest.mark.parametrize("flags", [["--nonsense"], ["--model", "nonsense:model"]])
    def test_a_bad_flag_is_bad_input(self, project, both, flags):
        project.write({SPEC: spec()})
        assert project("run", SPEC, *flags).code == 1
        assert project("run", SPEC, *flags, command=CALIPER).code == 2
