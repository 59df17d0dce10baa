"""Which changes run a suite, and a regression from end to end."""

import pytest

from tests.support.repos import CONFIG, GATED, SKILL, skill
from tests.support.vally import SUITE, grader, stimulus, suite

WAVE = "skills/wave/SKILL.md"
FIXTURE = "shared/app/src/deep/main.py"
PROJECT = """\
paths: {evals: qa, evalFilenames: [suite.yaml]}
environments:
  both:
    skills: [../../skills/greet, ../../skills/wave]
    files: [{src: ../../shared/app, dest: .}]
"""
FAR = "qa/greet/suite.yaml"
BASE = {
    SKILL: skill(),
    WAVE: skill("wave"),
    "skills/bow/SKILL.md": skill("bow"),
    FIXTURE: "1",
    ".vally.yaml": PROJECT,
    FAR: suite(environment="both"),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("head", "runs"),
    [
        ({SKILL: skill(shell="echo hi")}, True),
        ({WAVE: skill("wave", "echo hi")}, True),
        ({FIXTURE: "2"}, True),
        ({FAR: suite(stimulus(prompt="Hi"), environment="both")}, True),
        ({".vally.yaml": PROJECT + "    commands: [git init]\n"}, True),
        ({".vally.yaml": PROJECT.replace(", ../../skills/wave", "")}, True),
        ({"skills/bow/SKILL.md": skill("bow", "echo hi")}, False),
        ({"README.md": "New"}, False),
    ],
)
def test_a_change_to_anything_that_the_suite_uses_runs_it(repo, cli, head, runs):
    repo.change(BASE, head)

    planned = cli("plan", "--repo", repo.path, "--base", "main")

    assert (planned.code, FAR in planned.stdout) == (0, runs)


def test_the_suite_and_its_answers_are_not_installed(plan):
    written = stimulus(
        golden_patch={"path": "fix.diff"}, environment={"files": [{"src": "in.csv", "dest": "a"}]}
    )
    names = ("fix.diff", "in.csv", ".vally.yaml", "eval.params.yaml", "notes.md")
    base = {SKILL: skill(), "skills/greet/eval.yaml": suite(written)}

    [affected] = plan(
        base | {f"skills/greet/{name}": "" for name in names}, {SKILL: skill(shell="hi")}
    ).suites

    assert [file.path for file in affected.head[0].files] == ["SKILL.md", "notes.md"]


@pytest.mark.slow
def test_an_agent_without_a_required_tool_skips_the_stimulus(repo, cli):
    delegates = stimulus(grader("tool-calls", required=["^task$"]), name="delegates")
    repo.change({SKILL: skill(), SUITE: suite(stimulus(), delegates)}, {SKILL: skill(shell="echo hi")})

    planned = cli("plan", "--repo", repo.path, "--base", "main", "--model", "pi:m")

    assert (
        "'delegates' is skipped: pi cannot be given Copilot's tool `task`" in planned.stdout + planned.stderr
    )


@pytest.mark.usefixtures("model")
def test_a_lost_criterion_is_a_regression_although_the_score_still_passes(repo, diff):
    environment = {"files": [{"src": "names.csv", "dest": "in.csv"}], "commands": ["cp in.csv made.csv"]}
    written = stimulus(
        grader("skill-invocation", required=["greet"]),
        grader("output-contains", substring="VISITOR-7 from-env"),
        grader("run-command", command="test -f made.csv"),
        grader("prompt"),
        rubric=['The card is signed "the-team".'],
        environment=environment | {"env": {"WHERE": "from-env"}},
    )
    greeting = 'echo "$(cat made.csv) $WHERE"'
    base = {
        SKILL: skill(shell=f"{greeting}; printf '%s-team' the > card.txt"),
        SUITE: suite(written, scoring={"threshold": 0.7}),
        "evals/greet/names.csv": "visitor-7",
        CONFIG: GATED,
    }
    repo.change(base, {SKILL: skill(shell=greeting)})

    run = diff()

    task = run.tasks["greets"]
    assert (run.code, task["status"], task["head"]["passed"]) == (3, "regressed", task["head"]["usable"])
    assert "checks passed 100% → 75%" in run.comment
    assert 'fails “The card is signed "the-team".”' in run.comment


@pytest.mark.usefixtures("model")
def test_the_suites_timeout_ends_an_attempt(repo, diff):
    base = {SKILL: skill(), SUITE: suite(defaults={"timeout": "1ms"}), CONFIG: "k: 1\nmax_attempts: 2\n"}
    repo.change(base, {SKILL: skill(shell="echo hi")})

    assert [attempt["outcome"] for attempt in diff().transcripts("head")] == ["timeout"]
