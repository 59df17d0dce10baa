"""What a change runs, for formats that name neither their skill nor its neighbours."""

import json

import pytest

from caliper_ci.jobs.job import Job
from caliper_ci.jobs.no_skill_changed import result_if_no_skill_changed
from caliper_ci.model import Baseline
from caliper_ci.prepare.request import Request, TwoCommits
from tests.support.repos import CONFIG, EVALS, SKILL, agentic_evals, evals, skill
from tests.support.results import plan_diff

GREET = {SKILL: skill(), EVALS: evals()}
EDIT = {SKILL: skill(shell="echo hi")}
WAVE = {"skills/wave/SKILL.md": skill("wave")}
FIXTURE = "skills/greet/evals/files/a.csv"
WITH_FILE = {"id": 2, "prompt": "Read a.csv", "files": ["evals/files/a.csv"], "expectations": ["Reads it"]}


@pytest.fixture
def plan(repo):
    return lambda base, head: plan_diff(repo.change(base, head)).impact


def tasks(plan):
    return [(task.name, task.is_probe) for planned in plan.suites for task in planned.suite.tasks]


def test_a_body_change_runs_the_cases_and_a_front_matter_change_adds_probes(repo, plan):
    assert tasks(plan(GREET, EDIT)) == [("1", False)]

    repo.commit({SKILL: skill(description="Other.")})
    assert tasks(plan_diff(repo, head=None).impact) == [("1", False), ("Loads for: 1", True)]


@pytest.mark.parametrize(
    ("config", "edit", "expected"),
    [
        ("neighbours: [wave]", {"description": "Greet."}, [("Loads for: 1", True)]),
        ("neighbours: all", {"shell": "true"}, []),
        ("neighbours: none", {"description": "Greet."}, []),
    ],
)
def test_only_a_neighbours_description_reruns_cases_and_for_activation_alone(plan, config, edit, expected):
    made = plan(GREET | WAVE | {CONFIG: config}, {"skills/wave/SKILL.md": skill("wave", **edit)})

    assert (tasks(made), made.untested) == (expected, ("wave",))


@pytest.mark.parametrize(
    ("base", "head"),
    [
        ({EVALS: evals(WITH_FILE), FIXTURE: "1"}, {FIXTURE: "2"}),
        ({EVALS: evals(WITH_FILE | {"files": ["data/a.csv"]}), "data/a.csv": "1"}, {"data/a.csv": "2"}),
        ({CONFIG: "skills: {skills/greet: {watch: [src/*.py]}}"}, {"src/tool.py": ""}),
    ],
)
def test_a_fixture_or_watched_path_runs_the_head_alone(plan, base, head):
    assert [planned.baseline for planned in plan(GREET | base, head).suites] == [Baseline.SAME_SKILLS]


def test_a_version_bump_in_evals_json_runs_nothing(plan):
    assert plan(GREET, {EVALS: json.dumps(json.loads(evals()) | {"version": "2"})}).suites == ()


def test_a_flaw_blocks_only_the_change_that_brings_it(repo, plan):
    made = plan({SKILL: skill(), EVALS: evals(WITH_FILE)}, EDIT)
    assert (made.errors, len(made.skipped), made.untested) == ((), 1, ("greet",))

    whole = repo.commit({FIXTURE: "1"})
    repo.commit({FIXTURE: None})
    [problem] = plan_diff(repo, base=whole, head=None).impact.errors
    assert "evals/files/a.csv" in problem.cause


def test_mock_skills_and_ignored_folders_are_not_skills(plan):
    mock = {"skills/greet/evals/mock/SKILL.md": "broken", "skills/greet/evals/mock/evals/evals.json": "{"}

    made = plan(GREET | {CONFIG: "ignore: [vendor]"}, mock | {"vendor/x/SKILL.md": "broken"})

    assert (made.suites, made.untested, made.errors) == ((), (), ())


def test_another_tools_file_is_listed_and_kept_from_the_agent(plan):
    made = plan(GREET | {"skills/greet/eval.yaml": "scenarios: [{name: a}]"}, EDIT)

    assert made.other_tools == {"skills/greet/eval.yaml": "dotnet"}
    assert [file.path for file in made.suites[0].head[0].files] == ["SKILL.md"]


def test_evals_left_behind_by_a_deleted_skill_are_bad_input(plan):
    base = {SKILL: skill(), "evals/greet/evals.json": evals(), "a/SKILL.md": skill("a")} | WAVE

    assert [problem.path for problem in plan(base, {SKILL: None}).errors] == ["evals/greet/evals.json"]


@pytest.mark.parametrize(("ids", "errors"), [([3], 0), ([2, 3], 1)])
def test_a_renumbered_flaw_is_not_new_and_one_more_is(plan, ids, errors):
    head = {EVALS: evals(*(WITH_FILE | {"id": number} for number in ids))}

    assert len(plan({SKILL: skill(), EVALS: evals(WITH_FILE)}, head).errors) == errors


@pytest.mark.parametrize(
    ("files", "config", "changed"),
    [
        (["data/app"], "", "data/app/src/lib/a.js"),
        (["../wave/samples/"], "", "skills/wave/samples/a.js"),
        ([], "start_folder: '*/templates/{scaffold}'", "skills/wave/templates/web/src/a.js"),
    ],
)
def test_a_fixture_far_from_its_eval_file_runs_it(plan, files, config, changed):
    base = {EVALS: evals(WITH_FILE | {"files": files, "scaffold": "web"}), CONFIG: config, changed: "1"}

    assert [planned.reason for planned in plan(GREET | WAVE | base, {changed: "2"}).suites] == [
        "evals changed"
    ]


def test_a_new_description_reruns_another_skills_cases_that_expect_it(plan):
    base = GREET | WAVE | {EVALS: evals({"prompt": "Wave", "expected_skill": "wave"})}

    made = plan(base, {"skills/wave/SKILL.md": skill("wave", description="Other.")})

    assert [planned.reason for planned in made.suites] == ["neighbour changed: wave"]


@pytest.mark.parametrize(("manifest", "suites"), [('{"version": "2"}', 0), ('{"version": "2", "a": 1}', 1)])
def test_a_version_bump_in_a_manifest_runs_nothing(plan, manifest, suites):
    path = ".claude-plugin/plugin.json"
    base = {"SKILL.md": skill(), "evals/evals.json": evals(), path: '{"version": "1"}'}

    assert len(plan(base, {path: manifest}).suites) == suites


def test_a_linked_file_that_is_out_of_reach_is_called_out(plan):
    base = {"a/skills/greet/SKILL.md": skill() + "See ../../../shared/tone.md.", "shared/tone.md": "warm"}

    assert [problem.path for problem in plan(base, {"shared/tone.md": "cold"}).warnings] == ["shared/tone.md"]


def test_a_change_far_from_any_skill_parses_no_eval_file(plan, monkeypatch):
    parsed = []
    monkeypatch.setattr("caliper_ci.changes.catalog.read_eval_file", lambda path, _: parsed.append(path))
    base = {EVALS: evals(WITH_FILE | {"prompt": "Look in src"}), CONFIG: "start_folder: templates/web"}

    assert (plan(GREET | base, {"src/tool.py": ""}).suites, parsed) == ((), [])


@pytest.mark.parametrize(
    ("link", "changed", "warns"),
    [
        ("../../shared/", "shared/deep/tone.md", True),
        ("../wave/", "skills/wave/references/tone.md", False),
    ],
)
def test_other_files_that_a_skill_uses_and_does_not_get(plan, repo, link, changed, warns):
    made = plan(GREET | WAVE | {SKILL: skill() + f"See {link}", changed: "Warm."}, {changed: "Cold."})

    assert [w.path for w in made.warnings if "greet points to" in w.cause] == [changed] * warns
    assert result_if_no_skill_changed(Job(Request(TwoCommits(repo.path, "main", "change")))) is None


def test_an_agentic_evals_case_outside_its_targets_folder_runs_when_edited(plan):
    files, elsewhere = agentic_evals(), "common/warm.yaml"
    suite = {"targets/greet/cases/core/suite.yaml": f"{{suite_id: core, cases: [{elsewhere}]}}"}
    case = files.pop("targets/greet/cases/core/warm.yaml")

    made = plan(
        {SKILL: skill(), elsewhere: case} | files | suite, {elsewhere: case.replace("Go on", "Begin")}
    )

    assert [task.prompt for planned in made.suites for task in planned.suite.tasks] == ["Begin."]


@pytest.mark.parametrize(("folder", "unknown"), [("skills/wave", ("Waves",)), ("skills/greet", ())])
def test_must_pass_is_not_met_by_a_skill_that_has_no_evals(plan, folder, unknown):
    config = {CONFIG: f"skills: {{{folder}: {{thresholds: {{must_pass: [Waves]}}}}}}"}

    assert (
        plan(GREET | WAVE | config, {"skills/wave/SKILL.md": skill("wave", "true")}).unknown_tasks == unknown
    )
