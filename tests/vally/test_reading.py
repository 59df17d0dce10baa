"""How a suite is found, bound and read, and what is named."""

import csv

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from caliper_ci.jobs.validate import validate
from caliper_ci.model import Input, Trigger
from caliper_ci.specs.places import may_be_eval_file
from tests.specs.test_loose_formats import GREET, context_of
from tests.support.cli import ROOT
from tests.support.repos import skill
from tests.support.vally import SUITE, grader, read, stimulus, suite, task_of

WAVE = "skills/wave"
TWO = {f"{WAVE}/SKILL.md": skill("wave")}
ELSEWHERE = "evals/all/eval.yaml"
HELLO = grader("output-contains", substring="hello")
CORPUS = ROOT.parent / "shared/corpus-plugins"


def line_with(text, words):
    return next(number for number, line in enumerate(text.splitlines(), 1) if words in line)


@pytest.mark.parametrize(
    ("path", "text", "skills"),
    [
        (f"{GREET}/eval.yml", suite(), [GREET]),
        ("tests/plugin/wave/eval.vally.yaml", suite(), [WAVE]),
        (ELSEWHERE, suite(environment={"skills": ["../../skills/wave"]}), [WAVE]),
        (ELSEWHERE, suite(agent_environment={"skills": ["../../skills"]}), [GREET, WAVE]),
        (ELSEWHERE, suite(stimulus(environment="waving")), [WAVE]),
        (ELSEWHERE, suite(tags={"skill": "wave"}), [WAVE]),
        (ELSEWHERE, suite(stimulus(grader("skill-invocation", required=["wave"]))), [WAVE]),
        (SUITE, suite(stimulus(grader("skill-invocation", disallowed=["wave"]))), [GREET, WAVE]),
        (SUITE, suite(environment={"skills": ["../../skills/wave", "../../skills/greet/"]}), [GREET, WAVE]),
    ],
)
def test_a_suite_finds_its_skills(path, text, skills):
    project = {".vally.yaml": "environments: {waving: {skills: [../../skills/wave]}}"}

    reading = read(text, path, TWO | project)

    assert (reading.format, reading.tasks, list(reading.suite.skills)) == ("vally", 1, skills)


def test_stimuli_with_other_skills_are_suites_of_their_own():
    stimuli = [stimulus(name=n, environment={"skills": [f"../../skills/{n}"]}) for n in ("greet", "wave")]

    reading = read(suite(*stimuli, stimulus(name="nobody's")), ELSEWHERE, TWO)

    assert [(part.path, part.suite.skills) for part in reading.parts] == [
        (f"{ELSEWHERE}#greet", (GREET,)),
        (f"{ELSEWHERE}#wave", (WAVE,)),
    ]
    assert (reading.tasks, [skip.name for skip in reading.suite.skipped]) == (3, ["nobody's"])


@pytest.mark.parametrize(
    ("settings", "is_found"),
    [
        ("paths: {evals: qa/, evalFilenames: ['*.spec.yaml']}", True),
        ("suites: {all: {evals: ['qa/**/*.yaml']}}", True),
        ("paths: {evals: [qa]}", False),
        ("paths: [unclosed", False),
    ],
)
def test_the_project_file_can_name_a_suite(settings, is_found):
    assert may_be_eval_file("qa/greet/a.spec.yaml", context_of({".vally.yaml": settings})) == is_found


def test_other_files_are_not_taken_for_a_suite():
    assert read("scenarios: [{name: a, prompt: b}]").format == "dotnet"
    assert read("{name: a, skill: greet, tasks: [t/*.yaml], graders: []}").format == "waza"
    assert read("stimuli: [{image: a.png, seconds: 2}]", f"{GREET}/experiment.yaml") is None


def test_the_environments_of_the_file_and_of_the_stimulus_add_up():
    shared = {"files": [{"src": "app", "dest": "."}], "commands": ["cd x"], "env": {"A": 1, "B": "b"}}
    own = {"files": [{"src": "a.csv", "dest": "in/b.csv"}], "commands": ["pwd"], "env": {"B": "c"}}
    text = suite(
        stimulus(turns=["One", "Two"], environment=own), environment=shared, config={"timeout": "2m40s"}
    )

    [task] = read(text, files={"evals/greet/app/src/m.py": "", "evals/greet/a.csv": ""}).suite.tasks

    assert task.inputs == (
        Input("src/m.py", "evals/greet/app/src/m.py"),
        Input("in/b.csv", "evals/greet/a.csv"),
    )
    assert (task.prompt, task.follow_ups, task.names, task.timeout) == ("One", ("Two",), None, 160)
    assert (task.setup, task.env) == ("sh -c 'cd x' &&\nsh -c pwd", (("A", "1"), ("B", "c")))


def test_a_stimulus_that_only_asks_which_skills_load_is_a_probe():
    silent = Trigger(frozenset(), frozenset({GREET}))

    probe = task_of(grader("skill-invocation", disallowed=["greet"]))

    assert (probe.is_probe, probe.trigger) == (True, silent)
    assert task_of(constraints={"reject_skills": ["*"]}).trigger == silent
    assert task_of(expect_activation=False).trigger == silent


def test_a_prompt_grader_judges_the_rubric_or_else_its_instructions():
    with_rubric = task_of(grader("prompt", prompt="Be strict."), HELLO, rubric=["Warm", "Short"])
    alone = task_of(grader("prompt", prompt="Rate its warmth.", scoring="scale_1_10", threshold=0.77))

    assert [(check.name, check.weight) for check in with_rubric.checks[:2]] == [("Warm", 0.5), ("Short", 0.5)]
    assert with_rubric.reference == "Be strict."
    assert "at least 8 on a scale of 1 to 10" in alone.checks[0].operands[0]


def test_parameters_are_filled_in():
    files = {".vally.yaml": "params: {A: one, B: no}", "evals/greet/eval.params.yaml": "params: {B: two}"}
    text = suite(stimulus(prompt="${A} ${B=x} ${C=three} $${HOME}"), defaults={"model": "${MODEL}"})

    assert read(text, files=files).suite.tasks[0].prompt == "one two three ${HOME}"


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (stimulus(HELLO, grader("panel")), "panel"),
        (stimulus(HELLO, {"type": "completed", "scope": "parent"}), "completed"),
        (stimulus(HELLO, grader("output-matches", pattern="a", ignore_case=True)), "output-matches"),
        (stimulus(HELLO, grader("tool-calls", required=[{"name": "bash", "at_step": 1}])), "tool-calls"),
        (stimulus(HELLO, grader("tool-calls", parallel=["bash", "view"])), "tool-calls"),
        (stimulus(HELLO, grader("tool-calls", required=["jira-open"])), "tool-calls"),
        (
            stimulus(HELLO, grader("run-command", command="t"), grading_environment={"files": []}),
            "run-command",
        ),
        (stimulus(rubric=["Warm"]), "rubric"),
        (stimulus(invariants=["short"]), "invariants"),
    ],
)
def test_what_is_not_graded_is_named_at_its_line_and_keeps_the_stimulus_from_passing(written, words):
    text = suite(written)

    found = read(text).suite

    [problem] = found.unused
    assert (problem.line, words in problem.cause) == (line_with(text, words), True)
    assert (len(found.tasks[0].checks), len(found.tasks[0].lost_checks)) == (1, 1)


def test_what_grades_nothing_is_named_or_listed_and_costs_no_pass():
    written = stimulus(HELLO, grader("pairwise"), tags={"stop": '[{"a": 1}]'}, constraints={"max_turns": 3})

    reading = read(suite(written, defaults={"executor": "ours", "runs": 2}))

    named = [problem.cause.removesuffix(" is not used.") for problem in reading.suite.unused]
    assert named == ["The executor `ours`", "The grader `pairwise`", "The tag `stop`"]
    assert (reading.ignored_keys, reading.suite.tasks[0].lost_checks) == (("max_turns", "runs", "tags"), ())


@pytest.mark.parametrize(
    ("written", "words", "is_flaw"),
    [
        (stimulus(prompt=""), "no prompt", True),
        (stimulus() | {"graders": []}, "nothing to grade", True),
        (stimulus(grader("output-matches", pattern="(")), "JavaScript", True),
        (stimulus(grader("output-contains")), "`substring` needs a text", True),
        (stimulus(grader("file-exists", path="{a,b}" * 20)), "too large", True),
        (stimulus(grader("completed", turn=1)), "`turn`", True),
        (stimulus(grader("skill-invocation", required=["gone"])), "'gone'", True),
        (stimulus(environment="unknown"), "'unknown'", True),
        (stimulus(environment={"skills": ["../gone"]}), "'../gone'", True),
        (stimulus(environment={"files": [{"src": "gone", "dest": "a"}]}), "'gone'", True),
        (stimulus(environment={"files": [{"src": "eval.yaml", "dest": "../a"}]}), "`dest`", True),
        (stimulus(grader("program", program="x")), "`program`", False),
        (stimulus(grader("skill-invocation", disallowed=["gone"])), "not installed", False),
        (stimulus(environment={"git": {"type": "clone"}}), "`git`", False),
        (stimulus(environment={"mcpServers": {"jira": {"command": "x"}}}), "jira", False),
        (stimulus(simulation={"tool_overrides": {"bash": "ok"}}), "`simulation`", False),
        (stimulus(prompt="Greet ${WHO}"), "`WHO`", False),
    ],
)
def test_a_stimulus_that_cannot_run_is_skipped_and_the_rest_runs(written, words, is_flaw):
    text = suite(stimulus(name="fine"), written)

    found = read(text).suite

    [skip] = found.skipped
    assert (words in skip.why, skip.is_flaw, len(found.tasks)) == (True, is_flaw, 1)
    assert skip.problem.line == line_with(text, "name: greets")


def test_a_server_that_the_config_gives_lets_the_stimulus_run():
    text = suite(stimulus(grader("tool-calls", required=["open"])), environment={"mcpServers": {"jira": {}}})

    [task] = read(text, files={"mocks/jira/open.md": "Done"}, mocks="mocks").suite.tasks

    assert (len(task.checks), task.lost_checks) == (1, ())


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("name: a\nstimuli:\n  - name: [b\n", 3),
        ("name: a\nstimuli:\n", 2),
        (suite(defaults={"timeout": 300}), 3),
        (suite(scoring={"threshold": 80}), 3),
    ],
)
def test_a_flaw_of_the_whole_file_is_an_error_at_its_line(text, line):
    reading = read(text)

    assert (reading.format, [problem.line for problem in reading.errors]) == ("vally", [line])


OF_A_STIMULUS = ("name", "prompt", "turns", "graders", "rubric", "tags", "constraints", "golden_patch")
OF_AN_ENVIRONMENT = ("environment", "skills", "files", "src", "dest", "env")
OF_A_GRADER = ("type", "config", "required", "args", "path", "pattern", "turn", "max")
OTHERS = ("skill", "expect_tools", "weights", "timeout")
KEYS = st.sampled_from([*OF_A_STIMULUS, *OF_AN_ENVIRONMENT, *OF_A_GRADER, *OTHERS])
LEAVES = st.sampled_from([None, True, 0, -1.5, "", "/", "greet", "prompt", "tool-calls", "skill-invocation"])
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3)
)
KINDS = st.sampled_from(
    ["prompt", "tool-calls", "skill-invocation", "file-matches", "run-command", "wall-time"]
)


@pytest.mark.slow
@given(st.dictionaries(KEYS, VALUES, max_size=2), KINDS, VALUES, st.dictionaries(KEYS, VALUES, max_size=1))
def test_no_shape_raises_and_every_stimulus_is_accounted_for(keys, kind, config, top):
    written = stimulus({"type": kind, "config": config}) | keys

    reading = read(yaml.safe_dump({**top, "stimuli": [written]}))

    assert reading.errors or len(reading.suite.tasks) + len(reading.suite.skipped) == 1


@pytest.mark.slow
@pytest.mark.skipif(not CORPUS.exists(), reason="the corpus is not beside this clone")
def test_real_suites_are_read_with_their_counts():
    rows = csv.DictReader((CORPUS / "index.tsv").read_text().splitlines(), delimiter="\t")
    expected = {row["path"]: int(row["tasks"]) for row in rows if row["format"] == "vally"}

    found = {path: next(iter(validate([CORPUS / path]))) for path in expected}

    assert {path: each.tasks for path, each in found.items() if each.format == "vally"} == expected != {}
