"""A change runs the tasks that it can move, and those that a threshold needs."""

import json

import pytest
import yaml

from tests.support.repos import (
    CONFIG,
    EVALS,
    SKILL,
    SPEC,
    Executable,
    Link,
    agentic_evals,
    evals,
    skill,
    spec,
    task,
)
from tests.support.results import plan_diff

TRIGGERS = "skills/greet/evals/triggers.json"
WAVE = "skills/wave/SKILL.md"
BOTH_SKILLS = ["./SKILL.md", "../wave/SKILL.md"]
BODY_EDIT = {SKILL: skill(shell="echo hi")}


def case(name, **keys):
    return {"name": name, "prompt": f"Do {name}.", "expectations": ["Fine."], **keys}


def numbered(*prompts):
    return evals(*({"id": n, "prompt": text, "expectations": ["Fine."]} for n, text in enumerate(prompts, 1)))


def triggers(**wanted):
    return json.dumps([{"query": query, "should_trigger": flag} for query, flag in wanted.items()])


PROMPTS = {SKILL: skill(), TRIGGERS: triggers(no=False, yes=True, also=True)}
GREET = PROMPTS | {EVALS: evals(case("a"), case("b"))}
EVERY_TASK = ["a", "b", "no", "yes", "also"]


@pytest.fixture
def plan(repo):
    return lambda base, head, **flags: plan_diff(repo.change(base, head), flags)


@pytest.fixture
def runs(plan):
    def names(base, head, **flags):
        made = plan(base, head, **flags)
        assert made.impact.errors == ()
        return [task.name for planned in made.suites for task in planned.suite.tasks if not task.derived]

    return names


@pytest.mark.parametrize(
    "head",
    [
        BODY_EDIT,
        {SKILL: skill(shell="echo hi", version="2")},
        {"skills/greet/scripts/run.sh": "true"},
        {"skills/greet/references/tone.md": "Cold."},
        {"shared/tone.md": "Cold."},
    ],
)
def test_an_edit_outside_the_front_matter_runs_the_graded_tasks(runs, head):
    shared = {"shared/tone.md": "Warm.", "skills/greet/tone.md": Link("../../shared/tone.md")}

    assert runs(GREET | shared, head) == ["a", "b"]


@pytest.mark.parametrize(
    ("base", "head"),
    [
        ({}, {SKILL: skill(description="Greet anyone.")}),
        ({}, {SKILL: skill(paths="*.md")}),
        ({SKILL: "No front matter."}, {SKILL: skill()}),
        ({SKILL: None}, {SKILL: skill()}),
        ({SKILL: skill(description="")}, {SKILL: skill(description="", shell="true")}),
        ({}, {"skills/greet/agents/openai.yaml": "policy: {allow_implicit_invocation: false}"}),
        ({}, {"skills/greet/inner/SKILL.md": skill("inner")}),
        ({CONFIG: "neighbours: all", WAVE: skill("wave")}, BODY_EDIT | {WAVE: skill("wave", paths="*.md")}),
        ({CONFIG: "neighbours: all", WAVE: skill("wave")}, BODY_EDIT | {WAVE: None}),
        ({CONFIG: "skills: {skills/greet: {watch: [tools]}}"}, {"tools/a.py": ""}),
        ({CONFIG: "skills: {skills/greet: {watch: [tools]}}"}, BODY_EDIT | {"tools/a.py": ""}),
    ],
)
def test_what_may_change_the_choice_of_skill_runs_everything(runs, base, head):
    assert runs(GREET | base, head) == EVERY_TASK


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, ["yes"]),
        ({TRIGGERS: triggers(no=False, never=False)}, ["no"]),
        ({EVALS: evals(case("wants it", should_trigger=True))}, ["wants it"]),
        ({EVALS: evals(case("silent", should_trigger=False))}, ["silent", "yes"]),
        ({EVALS: evals(case("may choose")), CONFIG: "load: auto"}, ["may choose", "yes"]),
        ({"skills/greet/evals/triggers2.json": triggers(more=True)}, ["yes"]),
    ],
)
def test_one_prompt_runs_unless_another_task_has_to_load_the_skill(runs, files, expected):
    assert runs(PROMPTS | files, BODY_EDIT) == expected


def test_each_changed_skill_gets_its_own_prompt(runs):
    wave = {WAVE: skill("wave"), "skills/wave/evals/triggers.json": triggers(waves=True, again=True)}

    assert runs(GREET | wave, BODY_EDIT | {WAVE: skill("wave", "true")}) == ["a", "b", "waves"]


def test_probes_are_left_out_of_a_mixed_spec(runs):
    tasks = task("graded", activates=["greet"], expect="Fine."), task("loads", activates=["greet"])

    assert runs({SKILL: skill(), SPEC: spec(*tasks, task("silent", activates=[]))}, BODY_EDIT) == ["graded"]


@pytest.mark.parametrize("edited", ["greet", "wave"])
def test_a_probe_stays_if_the_edited_body_may_hand_over(runs, edited):
    wanted = {"greet": ["greet"], "wave": ["wave"], "both": ["greet", "wave"], "neither": []}
    tasks = [task(name, activates=skills) for name, skills in wanted.items()]
    base = {SKILL: skill(), WAVE: skill("wave"), SPEC: spec(*tasks, skills=BOTH_SKILLS)}

    assert runs(base, {f"skills/{edited}/SKILL.md": skill(edited, "true")}) == [edited, "both"]


def test_a_probe_stays_if_the_body_may_hand_over_to_a_fetched_skill(runs):
    tasks = [task(name, activates=["greet"]) for name in "ab"]
    skills = ["./SKILL.md", {"repo": "someone/skills", "path": "wave/SKILL.md"}]

    assert runs({SKILL: skill(), SPEC: spec(*tasks, skills=skills)}, BODY_EDIT) == ["a", "b"]


def test_a_probe_stays_if_it_is_handed_the_body_or_a_changed_file(runs):
    cases = [
        {"name": "typed", "prompt": "/greet now", "should_trigger": True},
        {"name": "handed", "prompt": "See it.", "should_trigger": False, "files": ["references/tone.md"]},
        {"name": "plain", "prompt": "Hello.", "should_trigger": False},
    ]
    base = {SKILL: skill(), EVALS: evals(case("a"), *cases), "skills/greet/references/tone.md": "Warm."}

    assert runs(base, {"skills/greet/references/tone.md": "Cold."}) == ["a", "typed", "handed"]


def test_a_change_to_skill_and_evals_runs_what_either_calls_for(runs):
    head = BODY_EDIT | {TRIGGERS: triggers(no=False, yes=True, also=False, new=False)}

    assert runs(GREET, head) == ["a", "b", "also", "new"]


@pytest.mark.parametrize(
    "edit",
    [
        {"prompt": "Do more."},
        {"expectations": ["Better."]},
        {"expected_output": "A greeting."},
        {"should_trigger": True},
        {"files": [{"path": "a.txt", "content": "a"}]},
    ],
)
def test_an_edit_to_a_case_runs_that_case(runs, edit):
    assert runs(GREET, {EVALS: evals(case("a"), case("b", **edit))}) == ["b"]


def test_a_renamed_case_is_one_added_and_one_removed(plan):
    [planned] = plan(GREET, {EVALS: evals(case("a"), case("b") | {"name": "c"})}).suites

    assert [task.name for task in (*planned.suite.tasks, *planned.removed_tasks)] == ["c", "b"]


def test_a_common_assertion_touches_every_case(runs):
    edited = json.loads(GREET[EVALS]) | {"common_assertions": ["Polite."]}

    assert runs(GREET, {EVALS: json.dumps(edited)}) == ["a", "b"]


@pytest.mark.parametrize(
    ("prompts", "expected", "removed"),
    [
        (["A", "New", "B", "C"], ["2"], []),
        (["C", "A", "B", "New"], ["4"], []),
        (["A", "B", "C", "A"], ["4"], []),
        (["B", "C", "New"], ["3"], ["A"]),
        (["A", "Edited", "C"], ["2"], []),
    ],
)
def test_a_renumbered_case_is_neither_touched_nor_removed(plan, prompts, expected, removed):
    [planned] = plan({SKILL: skill(), EVALS: numbered("A", "B", "C")}, {EVALS: numbered(*prompts)}).suites

    assert [task.name for task in planned.suite.tasks] == expected
    assert [task.prompt for task in planned.removed_tasks] == removed


@pytest.mark.parametrize(
    "head",
    [
        {"skills/greet/evals/files/b/1.txt": "other"},
        {"skills/greet/evals/files/b/1.txt": Executable("1")},
        {"skills/greet/evals/files/b/3.txt": "3"},
        {"skills/greet/evals/files/b/2.txt": None},
        {"data/linked.txt": "other"},
    ],
)
def test_a_changed_input_runs_the_cases_that_start_with_it(runs, head):
    base = {
        SKILL: skill(),
        EVALS: evals(case("a", files=["files/a.txt"]), case("b", files=["files/b"])),
        "skills/greet/evals/files/a.txt": "a",
        "skills/greet/evals/files/b/1.txt": "1",
        "skills/greet/evals/files/b/2.txt": "2",
        "skills/greet/evals/files/b/link.txt": Link("../../../../../data/linked.txt"),
        "data/linked.txt": "linked",
    }

    assert runs(base, head) == ["b"]


def test_a_case_file_of_agentic_evals_runs_alone(runs):
    base = agentic_evals() | {SKILL: skill()}
    folder = "targets/greet/cases/core"
    listed = {"suite_id": "core", "cases": [f"{folder}/warm.yaml", f"{folder}/cool.yaml"]}
    cool = base[f"{folder}/warm.yaml"].replace("warm", "cool").replace("Go on", "Stop")

    assert runs(base, {f"{folder}/suite.yaml": yaml.safe_dump(listed), f"{folder}/cool.yaml": cool}) == [
        "cool"
    ]


HOOKED = [
    task("plain"),
    task("copies", setup='cp "$CALIPER_SPEC_DIR/data/a.txt" .'),
    task("globs", setup='cp "$CALIPER_SPEC_DIR"/many/*.txt .'),
    task("scripted", setup='sh "$CALIPER_SPEC_DIR/setup.sh"'),
    task("makes", setup='make -f "$CALIPER_SPEC_DIR/Makefile"'),
    task("asserts", script="check.py"),
    task("resumes", history="history.yaml"),
]
SETTINGS = {
    "skills": ["../skills/greet/SKILL.md"],
    "sandbox": {"extra_path": ["./bin"]},
    "mcp": {"mail": {"command": "python", "args": ["./server/main.py"]}},
}
QA = {
    SKILL: skill(),
    WAVE: skill("wave"),
    "qa/a.eval.yaml": spec(*HOOKED, **SETTINGS),
    "qa/data/a.txt": "a",
    "qa/many/1.txt": "1",
    "qa/many/2.txt": "2",
    "qa/setup.sh": ". ./lib.sh",
    "qa/lib.sh": "true",
    "qa/Makefile": "all:\n\tcp $(CALIPER_SPEC_DIR)/data/a.txt .",
    "qa/check.py": "assert True",
    "qa/history.yaml": "- user: Hello.\n- assistant: Hi.\n",
    "qa/bin/notify": Executable("#!/bin/sh"),
    "qa/server/main.py": "import tools",
    "qa/server/tools.py": "",
}
EVERY_HOOKED = [each["name"] for each in HOOKED]


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ({"qa/data/a.txt": "b"}, ["copies", "scripted", "makes"]),
        ({"qa/many/2.txt": None}, ["globs", "scripted", "makes"]),
        ({"qa/lib.sh": "false"}, ["scripted", "makes"]),
        ({"qa/check.py": "assert 1"}, ["asserts"]),
        ({"qa/history.yaml": "- user: Bye.\n- assistant: Hi.\n"}, ["resumes"]),
        ({"qa/a.eval.yaml": spec(task("plain", cleanup="true"), *HOOKED[1:], **SETTINGS)}, ["plain"]),
        ({"qa/a.eval.yaml": spec(*reversed(HOOKED), **SETTINGS) + "# a comment"}, []),
        ({"qa/bin/notify": Executable("#!/bin/bash")}, EVERY_HOOKED),
        ({"qa/server/tools.py": "pass"}, EVERY_HOOKED),
    ],
)
def test_a_specs_file_runs_the_tasks_that_may_reach_it(runs, head, expected):
    assert runs(QA, head) == expected


@pytest.mark.parametrize(
    "settings",
    [
        {"skills": ["../skills/greet/SKILL.md", "../skills/wave/SKILL.md"]},
        {"sandbox": {"extra_path": ["./bin", "/opt/bin"]}},
        {"sandbox": {"extra_path": ["./bin"], "forbidden_files": ["secret"]}},
        {"mcp": {}},
    ],
)
def test_a_specs_settings_run_all_its_tasks(runs, settings):
    assert runs(QA, {"qa/a.eval.yaml": spec(*HOOKED, **(SETTINGS | settings))}) == EVERY_HOOKED


def test_a_case_that_takes_a_file_from_the_skill_touches_all(runs):
    base = GREET | {"skills/greet/sample.txt": "Hello."}

    assert runs(base, {EVALS: evals(case("a"), case("b", files=["sample.txt"]))}) == ["a", "b"]


def test_a_skill_that_moves_with_its_fixtures_touches_no_case(runs):
    def files(folder, *cases):
        text = evals(case("a", files=["evals/a.txt"]), *cases)
        return {
            f"{folder}/SKILL.md": skill(),
            f"{folder}/evals/evals.json": text,
            f"{folder}/evals/a.txt": "a",
        }

    base = files("skills/greet")

    assert runs(base, dict.fromkeys(base) | files("new/greet", case("b"))) == ["b"]


@pytest.mark.parametrize(
    ("bars", "after_body_edit", "after_evals_edit"),
    [
        ({}, ["a", "b"], ["new"]),
        ({"max_drop": 0.1}, ["a", "b"], ["new"]),
        ({"must_pass": ["a", "quiet"]}, ["a", "b", "quiet"], ["a", "quiet", "new"]),
        ({"min_activation": 0}, ["a", "b", "quiet"], ["b", "quiet", "new"]),
        ({"min_checks": 0.5}, ["a", "b"], ["a", "b", "new"]),
        ({"min_lift": 0.5}, ["a", "b"], ["a", "b", "new"]),
        ({"min_success": 0.5}, ["a", "b"], ["a", "b", "new"]),
    ],
)
@pytest.mark.parametrize("edits_the_body", [True, False])
def test_a_threshold_keeps_its_tasks(runs, bars, edits_the_body, after_body_edit, after_evals_edit):
    tasks = [task("a"), task("b", activates=["greet"], expect="Fine."), task("quiet", activates=[])]
    config = yaml.safe_dump({"skills": {"skills/greet": {"thresholds": bars}}})
    base = {SKILL: skill(), SPEC: spec(*tasks), CONFIG: config}

    if edits_the_body:
        assert runs(base, BODY_EDIT) == after_body_edit
    else:
        assert runs(base, {SPEC: spec(*tasks, task("new", "Wave."))}) == after_evals_edit


def test_min_success_as_a_flag_keeps_a_suite_with_nothing_graded(runs):
    assert runs(GREET, BODY_EDIT, min_success="80%") == EVERY_TASK


def test_another_skills_floor_keeps_nothing(runs):
    config = "skills: {skills/wave: {thresholds: {min_activation: 0.5}}}"

    assert runs(GREET | {CONFIG: config, WAVE: skill("wave")}, BODY_EDIT) == ["a", "b"]


def test_a_removed_task_that_has_the_bases_tasks_runs_alone(plan):
    made = plan(GREET | {CONFIG: "thresholds: {protect_tasks: true}"}, {EVALS: evals(case("a"))})

    [planned] = made.suites
    assert (planned.has_the_bases_tasks, [task.name for task in planned.suite.tasks]) == (True, ["b"])
