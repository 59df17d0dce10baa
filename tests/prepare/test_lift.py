"""What a lift run reads, and what it refuses."""

import pytest

from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import OneSkill, Request
from caliper_ci.store.out_folder import OutFolder
from tests.support.repos import CONFIG, EVALS, SKILL, SPEC, evals, skill, spec, write_files

GREET = {SKILL: skill(), SPEC: spec()}
BESIDE_WAVE = {
    SKILL: skill(),
    SPEC: spec(skills=["./SKILL.md", "../wave/SKILL.md"]),
    "skills/wave/SKILL.md": skill("wave"),
}


def plan_folder(folder):
    return prepare(Request(OneSkill(folder)))


def contents(skills):
    return {skill.name: {file.path: file.content.decode() for file in skill.files} for skill in skills}


@pytest.mark.parametrize("config", [{}, {CONFIG: "k: 7"}])
def test_outside_git_the_neighbours_stay_and_the_evals_are_withheld(tmp_path, config):
    write_files(tmp_path / "plain", BESIDE_WAVE | config)

    plan = plan_folder(tmp_path / "plain/skills/greet")

    [planned] = plan.suites
    assert contents(planned.base) == {"wave": {"SKILL.md": skill("wave")}}
    assert contents(planned.head) == {"greet": {"SKILL.md": skill()}} | contents(planned.base)
    assert plan.config.k == (7 if config else 3)


def test_the_hash_covers_every_file_wherever_the_folder_is(plan_lift, tmp_path):
    write_files(tmp_path / "plain", GREET)
    edits = [GREET, {SKILL: skill() + " "}, {SPEC: spec() + "# note"}, {"skills/greet/LICENSE": "MIT"}]

    hashes = [plan_lift(files).origin.lift.subject.hash for files in edits]

    assert len(set(hashes)) == 4
    assert plan_folder(tmp_path / "plain/skills/greet").origin.lift.subject.hash == hashes[0]


def test_an_output_folder_inside_the_skill_is_no_part_of_it(tmp_path):
    folder = tmp_path / "plain/skills/greet"
    write_files(tmp_path / "plain", GREET)
    before = plan_folder(folder)

    (OutFolder(folder / "out").path / "comment.md").write_text("The answers.")

    after = plan_folder(folder)
    assert (after.origin.lift, after.suites[0].head) == (before.origin.lift, before.suites[0].head)


def test_a_skill_that_git_ignores_is_read_from_disk(plan_lift):
    assert plan_lift(GREET | {".gitignore": "skills\n"}).suites


def test_an_older_version_is_the_baseline_of_uncommitted_edits(repo, plan_lift):
    commit = repo.commit({"old/greet/SKILL.md": skill(shell="old")})

    plan = plan_lift(GREET | {"old/greet/SKILL.md": None}, baseline="main")

    [planned] = plan.suites
    assert (plan.origin.base, contents(planned.base)) == (commit, {"greet": {"SKILL.md": skill(shell="old")}})


def test_the_checklist_has_nothing_of_the_skill_but_how_it_is_offered(plan_lift):
    files = {
        SKILL: skill(license="MIT"),
        "skills/greet/notes.md": "x",
        CONFIG: "checklist: c.md",
        "c.md": "Care.",
    }

    [planned] = plan_lift(GREET | files).suites

    expected = "---\nname: greet\ndescription: Greet a visitor warmly.\n---\n\nCare."
    assert contents(planned.skills_of("checklist")) == {"greet": {"SKILL.md": expected}}


def test_cases_are_tagged_and_calibrating_probes_each_that_names_its_skill(plan_lift):
    case = {"id": 1, "prompt": "Salue.", "expectations": ["Fine."], "category": "edge", "lang": "fr"}

    [planned] = plan_lift({SKILL: skill(), EVALS: evals(case)}, calibrate=True).suites

    tasks = [(task.kind, task.language, task.is_probe) for task in planned.suite.tasks]
    assert tasks == [("edge", "fr", False), ("edge", "fr", True)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "flags", "code", "cause"),
    [
        ({}, [], 1, "has no SKILL.md"),
        ({SKILL: skill()}, [], 2, "greet has no evals"),
        ({SKILL: skill(), SPEC: "tasks: ["}, [], 1, "YAML"),
        (GREET, ["--checklist", "gone.md"], 1, "'gone.md' is missing"),
        (GREET, ["--baseline", "nowhere"], 1, "no commit 'nowhere'"),
        (GREET, [], 2, "ANTHROPIC_API_KEY"),
    ],
)
def test_json_has_a_verdict_whatever_the_exit(repo, cli, files, flags, code, cause):
    repo.write(files)

    run = cli("lift", "skills/greet", "--json", *flags, cwd=repo.path)

    assert (run.code, run.json["verdict"]) == (code, "INCONCLUSIVE")
    assert cause in str(run.json["problems"][0])
