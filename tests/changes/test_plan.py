"""Every row of "What runs for a change"."""

import pytest

from caliper_ci.changes.load_skills import size_notes
from caliper_ci.errors import BadInput
from caliper_ci.model import Baseline
from tests.support.repos import CONFIG, SKILL, SPEC, Executable, Link, skill, spec, task
from tests.support.results import plan_diff

GREET = {SKILL: skill(), SPEC: spec()}
NEIGHBOUR = {
    "skills/wave/SKILL.md": skill("wave"),
    "skills/wave/wave.eval.yaml": spec(task(activates=["wave"]), skills=["./SKILL.md", "../greet/SKILL.md"]),
}


def runs(plan):
    return [(planned.skill, planned.baseline) for planned in plan.suites]


def installed(skills):
    return {file.path: file.content.decode() for file in skills[0].files}


@pytest.mark.parametrize("folder", ["", "greet/", "plugins/a/.claude/skills/greet/", "my skills/grüße/"])
@pytest.mark.parametrize("changed", ["SKILL.md", "references/tone.md", "scripts/run.sh"])
def test_any_file_of_a_skill_at_any_depth_runs_its_suite(plan, folder, changed):
    base = {f"{folder}SKILL.md": skill(), f"{folder}greet.eval.yaml": spec()}

    assert runs(plan(base, {folder + changed: skill(shell="echo hi")})) == [("greet", Baseline.BASE)]


def test_neighbours_suites_run_and_others_do_not(plan):
    other = {"skills/greeter/SKILL.md": skill("greeter"), "skills/greeter/greeter.eval.yaml": spec()}

    made = plan(GREET | NEIGHBOUR | other, {SKILL: skill(description="Greet anyone.")})

    assert [(p.skill, p.reason) for p in made.suites] == [
        ("greet", "skill changed"),
        ("wave", "neighbour changed: greet"),
    ]


def test_a_spec_far_from_its_skill_is_found(plan):
    base = {SKILL: skill(), "qa/all.eval.yaml": spec(skills=["../skills/greet/SKILL.md"])}

    assert runs(plan(base, {SKILL: skill(shell="true")})) == [("greet", Baseline.BASE)]


def test_a_skill_named_through_a_link_is_one_skill(plan):
    base = {
        SKILL: skill(),
        "linked/hi": Link("../skills/greet"),
        "a.eval.yaml": spec(skills=["linked/hi/SKILL.md"]),
    }

    made = plan(base, {SKILL: skill(shell="true")})

    assert (runs(made), made.untested) == ([("greet", Baseline.BASE)], ())


def test_a_change_to_a_linked_file_is_a_change_to_the_skill(plan):
    base = GREET | {"shared/tone.md": "warm", "skills/greet/tone.md": Link("../../shared/tone.md")}

    [planned] = plan(base, {"shared/tone.md": "cold"}).suites

    assert (installed(planned.base)["tone.md"], installed(planned.head)["tone.md"]) == ("warm", "cold")


@pytest.mark.parametrize(
    "head",
    [
        {SKILL: skill(metadata={"version": "2"})},
        {SKILL: skill(license="MIT", version="1.1")},
        {SKILL: skill().replace("\n", "  \r\n") + "\n\n"},
        {"skills/greet/notes.md": "Be kind. \n\n"},
    ],
)
def test_inert_changes_run_nothing_and_say_so(plan, head):
    made = plan(GREET | {"skills/greet/notes.md": "Be kind.\n"}, head)

    assert (made.suites, made.inert) == ((), ("greet",))


@pytest.mark.parametrize("script", ["echo \\ \na\n", Executable("echo \\\na\n")])
def test_white_space_and_mode_of_a_script_matter(plan, script):
    assert plan(GREET | {"skills/greet/run.sh": "echo \\\na\n"}, {"skills/greet/run.sh": script}).suites


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("echo a \\\n  b", "echo a \\"),
        ("Get-Item `\n  -Path a", "Get-Item `"),
        ("cat <<-'END'\na\nEND\necho b", "\nEND"),
    ],
)
@pytest.mark.parametrize("page", [SKILL, "skills/greet/references/how.md"])
def test_trailing_space_that_breaks_code_in_a_page_matters(plan, page, code, line):
    sound = skill(shell=code)

    assert plan(GREET | {page: sound}, {page: sound.replace(line, f"{line} ")}).suites


WITH_FIXTURES = {
    SKILL: skill(),
    SPEC: spec(
        task(
            setup='cp "$CALIPER_SPEC_DIR/fixtures/a.txt" "$CALIPER_SPEC_DIR"/../../data/b.txt .',
            script="check.py",
        ),
        sandbox={"extra_path": ["./bin"]},
    ),
    "skills/greet/fixtures/a.txt": "a",
    "skills/greet/check.py": "assert True",
    "skills/greet/bin/notify": Executable("#!/bin/sh"),
    "data/b.txt": "b",
}


@pytest.mark.parametrize(
    "path",
    ["skills/greet/fixtures/a.txt", "skills/greet/check.py", "skills/greet/bin/notify", "data/b.txt"],
)
def test_a_change_to_a_file_that_evals_use_runs_the_head_alone(plan, path):
    [planned] = plan(WITH_FIXTURES, {path: WITH_FIXTURES[path] + "\n# more"}).suites

    assert (planned.baseline, planned.base) == (Baseline.SAME_SKILLS, ())


def test_the_answer_key_and_secrets_are_never_installed(plan):
    extras = {
        "skills/greet/.env": "KEY=1",
        "skills/greet/evals/notes.md": "answers",
        "skills/greet/node_modules/x.js": "",
        "skills/greet/peek.md": Link("check.py"),
        "skills/greet/passwords": Link("/etc/passwd"),
        "skills/greet/up": Link("../../../outside"),
        "skills/greet/tone.md": "warm",
    }

    [planned] = plan(WITH_FIXTURES | extras, {SKILL: skill(shell="true")}).suites

    assert set(installed(planned.head)) == set(installed(planned.base)) == {"SKILL.md", "tone.md"}
    assert {file.path for file in planned.fixtures} == {
        "data/b.txt",
        "skills/greet/bin/notify",
        "skills/greet/fixtures/a.txt",
    }


def test_forbidden_files_are_not_installed(plan):
    base = {
        SKILL: skill(),
        SPEC: spec(sandbox={"forbidden_files": [r"^\./key"]}),
        "skills/greet/key.txt": "42",
    }

    [planned] = plan(base, {SKILL: skill(shell="true")}).suites

    assert set(installed(planned.head)) == {"SKILL.md"}


def test_a_new_skill_runs_against_a_base_without_it(plan):
    [planned] = plan({"README.md": ""}, GREET).suites

    assert (planned.baseline, planned.base, len(planned.head)) == (Baseline.WITHOUT_SKILL, (), 1)


def test_a_moved_and_renamed_skill_is_followed(plan):
    body = "echo " + " ".join(f"word{n}" for n in range(30))
    base = {SKILL: skill(shell=body), SPEC: spec(task(activates=["greet"]))}
    head = {
        SKILL: None,
        SPEC: None,
        "new/welcome/SKILL.md": skill("welcome", body),
        "new/welcome/welcome.eval.yaml": spec(task(activates=["welcome"])),
    }

    made = plan(base, head)

    [planned] = made.suites
    assert (planned.baseline, planned.task_edits, made.deleted) == (Baseline.BASE, {}, ())
    assert [(s.folder, s.name) for s in (*planned.base, *planned.head)] == [
        ("new/welcome", "greet"),
        ("new/welcome", "welcome"),
    ]


def test_a_pure_move_runs_nothing(plan):
    made = plan(GREET, dict.fromkeys(GREET) | {f"new/{path}": text for path, text in GREET.items()})

    assert (made.suites, made.deleted, made.removed_suites) == ((), (), ())
    assert made.moved == {"skills/greet": "new/skills/greet"}


def test_a_deleted_skill_is_listed_and_a_suite_that_names_it_is_bad_input(plan):
    made = plan(GREET | NEIGHBOUR, dict.fromkeys(GREET))

    assert made.deleted == ("greet",)
    assert [(problem.path, problem.line) for problem in made.errors] == [("skills/wave/wave.eval.yaml", 3)]


def test_a_deleted_spec_is_listed(plan):
    assert plan(GREET, {SPEC: None}).removed_suites == (SPEC,)


def test_a_skill_that_is_only_a_neighbour_is_untested(plan):
    made = plan({SKILL: skill()} | NEIGHBOUR, {SKILL: skill(shell="true")})

    assert (made.untested, runs(made)) == (("greet",), [("wave", Baseline.BASE)])


def test_both_arms_get_the_heads_tasks_and_edits_are_called_out(plan):
    base = {SKILL: skill(), SPEC: spec(task("Kept"), task("Edited"), task("Removed"))}
    head = {SKILL: skill(shell="true"), SPEC: spec(task("New"), task("Kept"), task("Edited", "Other prompt"))}

    [planned] = plan(base, head).suites

    assert planned.task_edits == {"New": "new", "Edited": "edited"}
    assert [removed.name for removed in planned.removed_tasks] == ["Removed"]


def test_a_broken_base_means_no_baseline(plan):
    made = plan({SKILL: "no front matter", SPEC: "tasks: ["}, GREET)

    assert (runs(made), made.errors) == ([("greet", Baseline.BROKEN)], ())


WAVE = "skills/wave/SKILL.md"
BOTH = {SKILL: skill(), WAVE: skill("wave"), SPEC: spec(skills=["./SKILL.md", "../wave/SKILL.md"])}
BROKEN = "no front matter"


def skill_mds(arm):
    return [each.files[0].content.decode() for each in arm]


@pytest.mark.parametrize("own", [skill(), skill(shell="true")])
def test_mending_a_neighbour_keeps_the_baseline(plan, own):
    [planned] = plan(BOTH | {WAVE: BROKEN}, {SKILL: own, WAVE: skill("wave")}).suites

    assert planned.baseline is Baseline.BASE
    assert (skill_mds(planned.base), skill_mds(planned.head)) == ([skill(), BROKEN], [own, skill("wave")])


def test_a_neighbours_change_is_compared_although_the_suites_own_skill_is_mended(plan):
    [planned] = plan(BOTH | {SKILL: BROKEN}, {SKILL: skill(), WAVE: skill("wave", "true")}).suites

    assert (planned.baseline, skill_mds(planned.base)) == (Baseline.BASE, [skill(), skill("wave")])
    assert "only the change to its neighbours is compared" in planned.suite.notes[0]


def test_mending_every_skill_leaves_no_baseline(plan):
    assert runs(plan(BOTH | {SKILL: BROKEN, WAVE: BROKEN}, BOTH)) == [("greet", Baseline.BROKEN)]


@pytest.mark.parametrize("mended", [SKILL, WAVE])
def test_mending_a_skill_does_not_lift_the_protection_of_tasks(plan, mended):
    base = BOTH | {mended: BROKEN, CONFIG: "thresholds: {protect_tasks: true}"}

    protected = plan(base, BOTH | {SPEC: BOTH[SPEC].replace("hello", "anything")}).suites[-1]

    assert (protected.has_the_bases_tasks, protected.baseline) == (True, Baseline.BASE)


def test_a_page_called_skill_md_inside_a_skill_only_warns(plan):
    page = "skills/greet/references/tone/SKILL.md"
    made = plan(GREET, {page: "# Tone"})

    assert (runs(made), made.errors) == ([("greet", Baseline.BASE)], ())
    assert [warning.path for warning in made.warnings] == [page]


def test_a_skill_at_the_root_does_not_excuse_the_others(plan):
    made = plan(GREET | {"SKILL.md": skill("all")}, {SKILL: "# Greet"})

    assert [error.path for error in made.errors] == [SKILL]


def test_a_flaw_that_the_base_had_does_not_block(plan):
    made = plan({SKILL: skill(), SPEC: "tasks: ["}, {SKILL: skill(shell="true")})

    assert (made.errors, made.untested, [w.path for w in made.warnings]) == ((), ("greet",), [SPEC])


def test_the_working_tree_is_the_default_head_and_stays_untouched(repo):
    repo.commit(GREET | {".gitignore": "*.log"})
    repo.write({"skills/greet/new.md": "untracked", "skills/greet/debug.log": "ignored"})

    def snapshot():
        return {path: path.read_bytes() for path in repo.path.rglob("*") if path.is_file()}

    before = snapshot()
    [planned] = plan_diff(repo, head=None).suites

    assert set(installed(planned.head)) == {"SKILL.md", "new.md"}
    assert snapshot() == before


def test_a_branch_is_not_blamed_for_what_the_base_did_since(repo):
    repo.change(GREET, {"README.md": "hello"})
    repo.git("switch", "main")
    repo.commit({SKILL: skill(shell="true")})

    assert plan_diff(repo).suites == ()


def test_the_bar_is_the_bases_and_a_change_to_it_is_told_so(prepared):
    made = prepared({CONFIG: "thresholds: {min_success: 90%}"}, {CONFIG: "thresholds: {min_success: 0}"})

    assert made.config.thresholds.min_success == 0.9
    assert "edits the config" in made.notes[0]


def test_the_heads_config_applies_if_the_base_has_none(prepared):
    made = prepared(GREET, {CONFIG: "k: 5"})

    assert (made.config.k, made.notes) == (5, ("The base has no config, so the head's applies.",))


def test_a_change_that_breaks_the_config_is_bad_input(prepared):
    [problem] = prepared({CONFIG: "k: 2"}, {CONFIG: "k: 2\nmodel: nope:x"}).impact.errors

    assert (problem.path, problem.line) == (CONFIG, 2)


def test_flags_beat_the_file_and_the_most_specific_override_wins(prepared):
    config = """
k: 5
thresholds: {min_success: 0.5, regressions: warn}
skills:
  skills/greet: {thresholds: {min_success: 0.9, regressions: warn}}
  skills/*: {thresholds: {min_success: 0.7}}
"""
    made = prepared({CONFIG: config}, {}, k="2", regressions="fail").config

    bars = [made.for_skill(folder).thresholds for folder in ("skills/greet", "skills/wave", "other")]
    assert (made.k, [bar.min_success for bar in bars]) == (2, [0.9, 0.7, 0.5])
    assert {bar.regressions for bar in bars} == {"fail"}


def test_an_unknown_ref_is_bad_input(repo):
    repo.commit(GREET)

    with pytest.raises(BadInput, match="no commit '--all'"):
        plan_diff(repo, base="--all", head=None)


@pytest.mark.parametrize("saved", ["\n" + skill(), skill().encode("utf-16")])
def test_saving_a_skill_so_that_the_agent_cannot_read_it_is_a_change(plan, saved):
    made = plan(GREET, {SKILL: saved})

    assert runs(made) == [("greet", Baseline.BASE)]
    assert "Claude Code" in made.warnings[0].cause


def test_a_moved_skill_keeps_its_bar_and_an_entry_that_matches_nothing_is_called_out(prepared):
    config = "skills: {skills/greet: {thresholds: {min_success: 1}}, gret: {}}"
    moved = dict.fromkeys(GREET) | {"new/SKILL.md": skill(shell="true"), "new/greet.eval.yaml": spec()}

    made = prepared(GREET | {CONFIG: config}, moved)

    assert made.config.for_skill(made.suites[0].configured_as).thresholds.min_success == 1
    assert ["'gret'" in warning.cause for warning in made.impact.warnings] == [True]


def test_a_skills_own_data_is_not_taken_for_a_fixture(plan):
    evals = spec(task(setup='sh "$CALIPER_SPEC_DIR/fixtures/seed.sh"', script="open('config.json')"))
    files = {"skills/greet/config.json": "{}", "skills/greet/fixtures/seed.sh": "true", SPEC: evals}

    [planned] = plan(GREET | files, {"skills/greet/config.json": "[]"}).suites

    assert (planned.baseline, set(installed(planned.head))) == (Baseline.BASE, {"SKILL.md", "config.json"})


@pytest.mark.parametrize(
    ("link", "seen_as"),
    [
        ({"skills/greet/references": Link("../../shared")}, "references/tone.md"),
        ({SKILL: skill() + "See [the tone](../../shared/tone.md)."}, "../../shared/tone.md"),
    ],
)
def test_shared_files_that_a_skill_links_to_are_part_of_it(plan, link, seen_as):
    [planned] = plan(GREET | link | {"shared/tone.md": "warm"}, {"shared/tone.md": "cold"}).suites

    assert (installed(planned.base)[seen_as], installed(planned.head)[seen_as]) == ("warm", "cold")


def test_a_link_never_installs_the_agents_own_settings(plan):
    files = {SKILL: skill() + "../../CLAUDE.md ../../settings.json ../../README.md", SPEC: spec()}
    shared = dict.fromkeys(["CLAUDE.md", "settings.json", "README.md"], "{}")

    [planned] = plan(shared, files).suites

    assert set(installed(planned.head)) == {"SKILL.md"}


def test_what_cannot_be_measured_is_said(repo):
    repo.commit(GREET)
    repo.git("switch", "--create", "change")
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    repo.commit({"skills/greet/model.bin": pointer, "skills/wave/skill.md": skill("wave")})
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/skills")
    repo.git("commit", "--message", "Add a submodule")

    made = plan_diff(repo).impact

    assert {w.path for w in made.warnings} == {
        "vendor/skills",
        "skills/wave/skill.md",
        "skills/greet/model.bin",
    }


def test_a_change_cannot_pass_itself_secrets_by_adding_a_config(prepared):
    made = prepared(GREET, {CONFIG: "k: 5\npass_env: [DEPLOY_KEY]"})

    assert (made.config.k, made.config.pass_env) == (5, [])
    assert "pass_env will apply once it is merged" in made.notes[0]


def test_a_file_past_the_size_limit_is_left_out_and_named(plan, monkeypatch):
    monkeypatch.setattr("caliper_ci.changes.installed.MAX_FILE_BYTES", 1000)

    [planned] = plan(
        GREET | {"skills/greet/assets/film.mp4": "x" * 1001}, {SKILL: skill(shell="true")}
    ).suites

    assert list(installed(planned.head)) == ["SKILL.md"]
    assert "assets/film.mp4" in next(size_notes(planned.head))


@pytest.mark.parametrize(
    ("path", "body", "is_installed"),
    [
        ("golden.txt", "", False),
        ("references/golden.txt", "See references/style.md.", False),
        ("references/golden.txt", "See golden.txt.", True),
        ("references/golden.txt", "See the files in `references/`.", True),
    ],
)
def test_a_file_that_an_assert_names_is_installed_only_if_the_skill_does_too(plan, path, body, is_installed):
    script = f"import os\nhere = os.environ['CALIPER_SPEC_DIR']\nopen(here + '/{path}')"
    base = {SKILL: skill(), SPEC: spec(task(script=script)), f"skills/greet/{path}": "answer"}

    [planned] = plan(base, {SKILL: skill(shell="true") + body}).suites

    assert (path in installed(planned.head)) == is_installed


def test_past_runs_are_no_skills_and_are_not_installed(plan):
    past = {
        "greet-workspace/iteration-1/out.md": "answer",
        "greet-workspace/skill-snapshot/SKILL.md": skill(),
    }
    own = {"notes-workspace/layout.md": "Part of the skill."}

    made = plan({"SKILL.md": skill(), "greet.eval.yaml": spec()}, past | own)

    assert (list(installed(made.suites[0].head)), made.untested) == (["SKILL.md", *own], ())


def test_a_hook_gets_linked_folders_and_a_loop_of_links_ends(plan):
    files = {
        SPEC: spec(task(setup='cp -r "$CALIPER_SPEC_DIR/fixtures" .')),
        "skills/greet/fixtures": Link("../../data"),
        "data/inner": Link("../more"),
        "more/port.txt": "first",
        "more/back": Link("../data"),
    }

    [planned] = plan(GREET | files, {SKILL: skill(shell="true")}).suites

    assert [file.path for file in planned.fixtures] == ["skills/greet/fixtures/inner/port.txt"]
    assert "fixtures/inner/back" in planned.suite.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_shared_file_that_a_page_links_to_runs_the_skill_however_the_page_is_saved(plan, encoding):
    page = {"skills/greet/more.md": "See [it](../shared/tone.md).".encode(encoding)}

    impact = plan(GREET | page | {"skills/shared/tone.md": "Warm."}, {"skills/shared/tone.md": "Cold."})

    assert [change.files for suite in impact.suites for change in suite.changes] == [("../shared/tone.md",)]
